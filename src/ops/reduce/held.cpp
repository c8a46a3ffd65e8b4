#include "ops/reduce/held.hpp"

#include <limits>

#include "support/function_ref.hpp"

namespace cubist::ops::reduction {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Gives what an element adds to a total, and may change the element that is held.
using Term = FunctionRef<AnyVec(AnyVec&)>;

/// The state of the elements that `held` has. Exact passes over them cost less than combining a state for each. A
/// softmax leaves exp(x - m) in place of each x, for the greatest m among them.
template <class Held>
Values summarize(Held& held, const Normalization& how, const Index& elements) {
  const Reducer& reducer = how.reducer;
  const Reducer adding{Kind::Sum, reducer.type};
  const auto itself = [](AnyVec& x) -> AnyVec { return x; };
  if (reducer.kind == Kind::RmsNorm) return {held.total(adding, [](AnyVec& x) { return x * x; })};
  if (reducer.kind == Kind::LayerNorm) {
    const AnyVec count = cast(elements, reducer.type);
    // A division would branch. The remainder corrects the reciprocal's rounding.
    const AnyVec share = 1 / max(count, 1);
    const AnyVec sum = held.total(adding, itself);
    AnyVec mean = fma(fma(sum * share, -count, sum), share, sum * share);
    if (how.refines_mean) mean += held.total(adding, [&](AnyVec& x) { return x - mean; }) * share;
    return {count, mean, held.total(adding, [&](AnyVec& x) { return (x - mean) * (x - mean); })};
  }
  // An exact exponential takes a NaN into the sum, so the greatest need not keep it, and is then cheaper.
  const Reducer greater{.kind = reducer.rough ? Kind::Max : Kind::Custom,
                        .type = reducer.type,
                        .custom = [](const AnyVec& a, const AnyVec& b) { return select(a > b, a, b); },
                        .constant = cast(-infinity, reducer.type)};
  const AnyVec greatest = held.total(greater, itself);
  // One part of a line may be all -infinity.
  const AnyVec shift = select(greatest == -infinity, 0, greatest);
  return {greatest, held.total(adding, [&](AnyVec& x) {
            const AnyVec power = reducer.exponential(x - shift);
            if (reducer.kind == Kind::Softmax) x = power;
            return power;
          })};
}

/// Turns held elements into results.
class Finish {
public:
  /// From the line's state, and that of the part that is held if it is only a part.
  Finish(const Normalization& how, const Reader& factors, const Values& line, const Values* part = nullptr)
      : how_(how), factors_(factors), results_(how.reducer.results(line)) {
    if (part && how.reducer.kind == Kind::Softmax) results_[1] *= how.reducer.exponential((*part)[0] - line[0]);
  }

  AnyVec operator()(const AnyVec& held, const Offsets& at) const {
    if (how_.reducer.kind == Kind::Softmax) return held * results_[1];
    const Values factors = factors_.compute(factors_.load(at, held.width()), held.width());
    return how_.affine(how_.reducer.normalized(held, results_[0], results_[1]), factors);
  }

private:
  const Normalization& how_;
  const Reader& factors_;
  Values results_;
};

class InRegisters {
public:
  /// Starts the loads.
  InRegisters(const Reader& in, const Lines& lines, const Stretch& stretch, const Normalization& how)
      : in_(in), lines_(lines), count_(stretch.count), exists_(stretch.exists) {
    const auto load = [&](const Index& position, const Bool& inside, unsigned width) {
      Piece& piece = pieces_.emplace_back(lines.at(stretch, position), inside, width);
      if (!how.in_place) return void(piece.values = in.load(piece.at, width));
      // A unit that only stands in for a piece must not read what its owner writes.
      piece.values = generate(in.leaf_count(), [&](std::size_t i) { return splat(cast(0, in.type_of(i)), width); });
      if_ (exists_ & inside) assign(piece.values, in.load(piece.at, width));
    };
    const Tiling& tiling = lines.tiling();
    const Index own = stretch.first + lines.member() * tiling.step();
    for (unsigned i = 0; i < tiling.depth; ++i) {
      const Index position = own + i * tiling.members * tiling.step();
      if (i < tiling.whole_depth) {
        load(position, true, tiling.width);
      } else {
        load(min(position, stretch.end - tiling.step()), position < stretch.end, tiling.width);
      }
    }
    if (tiling.peels()) load(stretch.single, stretch.has_single, 1);
  }

  Values summarize(const Normalization& how) {
    for (Piece& piece : pieces_)
      piece.values = Values{cast(in_.compute(piece.values, piece.width)[0], how.reducer.type)};
    return reduction::summarize(*this, how, count_);
  }

  AnyVec total(const Reducer& reducer, Term term) {
    std::vector<Values> totals;
    for (Piece& piece : pieces_) {
      const Values own = reducer.fold({term(piece.values[0])}, lines_.tiling().across ? 1 : piece.width);
      totals.push_back(choose(piece.is_inside, own, reducer.identity()));
    }
    return reducer.meet(reducer.combine_all(totals), lines_.teams())[0];
  }

  void store(const Writer& out, const Finish& finish) const {
    for (const Piece& piece : pieces_) {
      const AnyVec result = cast(finish(piece.values[0], piece.at), out.type());
      if_ (exists_ & piece.is_inside) out.write(piece.at, result);
    }
  }

private:
  struct Piece {
    Offsets at;
    Bool is_inside;
    unsigned width;
    Values values;  ///< What was loaded, and later the one vector that is held.
  };

  const Reader& in_;
  const Lines& lines_;

  Index count_;
  Bool exists_;
  std::vector<Piece> pieces_;
};

class InArray {
public:
  InArray(const Reader& in, const Lines& lines, const Stretch& stretch, DType type)
      : in_(in),
        lines_(lines),
        stretch_(stretch),
        array_(local(type, lines.tiling().depth, in.width())),
        last_((stretch.end - 1) / lines.tiling().step()) {}

  AnyVec total(const Reducer& reducer, Term term) {
    const Tiling& tiling = lines_.tiling();
    const auto take = [&](const Index& slot, const Index& position) {
      AnyVec& held = element(slot);
      if (!is_loaded_) held = in_.read(lines_.at(stretch_, position), array_.type());
      return Values{term(held)};
    };
    const Values last = take(last_, last_position());
    Values sum = tiling.overlaps_along() ? choose(components_from(last_ * tiling.width - last_position(), tiling.width),
                                                  last, reducer.identity())
                                         : last;
    for (const Index slot : range(last_)) assign(sum, reducer.combine(sum, take(slot, slot * tiling.step())));
    is_loaded_ = true;
    return reducer.fold(sum, tiling.step())[0];
  }

  void store(const Writer& out, const Finish& finish) const {
    const auto put = [&](const Index& slot, const Index& position) {
      const Offsets at = lines_.at(stretch_, position);
      lines_.write(out, stretch_, at, finish(element(slot), at));
    };
    for (const Index slot : range(last_)) put(slot, slot * lines_.tiling().step());
    put(last_, last_position());
  }

private:
  AnyVec& element(const Index& slot) const {
    const auto no_bounds_checks = unchecked();
    return array_[slot];
  }
  Index last_position() const { return stretch_.end - lines_.tiling().step(); }

  const Reader& in_;
  const Lines& lines_;
  const Stretch& stretch_;
  Slice<AnyVec> array_;
  Index last_;
  bool is_loaded_ = false;
};

void normalize_lines(const Reader& in, const Reader& factors, const Writer& out, const Lines& lines,
                     const Normalization& how) {
  if_ (lines.is_spare()) return;
  std::vector<InRegisters> batch;
  for (unsigned i = 0; i < lines.tiling().batch; ++i)
    batch.emplace_back(in, lines, lines.stretch(lines.item(i), 0), how);
  // Finishing a line has branches, which the others' loads should not wait behind.
  std::vector<Values> states;
  for (InRegisters& held : batch) states.push_back(held.summarize(how));
  for (std::size_t i = 0; i < batch.size(); ++i) batch[i].store(out, Finish(how, factors, states[i]));
}

/// Posts one part's state on the line's `board`, and gives the line's state and after it the first part that is still
/// missing. A word of the board is 0 until it is posted, and stands alone, so relaxed atomics will do.
Values exchange(const Slice<unsigned>& board, const Lines& lines, const Reducer& reducer, const U32& part,
                const Values& state, const U32& patience) {
  const auto size = static_cast<unsigned>(state.size());
  Values seen = reducer.identity();
  U32 missing = lines.parts();
  if_ (unit_pos() == part) {
    for (unsigned i = 0; i < size; ++i)
      atomic_store(board, part * size + i, max(~reinterpret<unsigned>(state[i][0]), 1));
    assign(seen, state);
  } else if_ (unit_pos() < lines.parts()) {
    missing = unit_pos();
    U32 tries = 0;
    while_ (tries++ < patience) {
      Bool is_posted = true;
      for (unsigned i = 0; i < size; ++i) {
        const U32 word = atomic_load(board, unit_pos() * size + i);
        is_posted &= word != 0;
        seen[i] = reinterpret<float>(~word);
      }
      if_ (is_posted) {
        missing = lines.parts();
        break;
      }
    }
  }
  seen.emplace_back(missing);
  const auto combine = [&](const Values& a, const Values& b) {
    Values both = reducer.combine(a, b);
    both.push_back(min(a.back(), b.back()));
    return both;
  };
  return detail::reduce_teams(seen, combine, lines.teams(), Location::here());
}

/// A cube waits for the line's other parts only for a while, since nothing promises that their cubes have started.
/// Then it works out their states itself, with the same bits, and loads its own part again.
void normalize_parts(const Reader& in, const Reader& factors, const Writer& out, const Lines& lines,
                     const Normalization& how, const Slice<unsigned>& boards) {
  if_ (lines.is_spare()) return;
  const Slice<unsigned> board = boards.slice(lines.tile() * lines.parts() * how.reducer.state_size());
  const U32 own = cast<unsigned>(lines.part());
  U32 part = own;
  U32 patience = device_properties().is_gpu ? 256 : 1;
  while_ (true) {
    InRegisters held(in, lines, lines.stretch(lines.tile(), part), how);
    const Values state = held.summarize(how);
    const Values line = exchange(board, lines, how.reducer, part, state, patience);
    const U32 missing = cast<unsigned>(line.back()[0]);
    if_ ((missing == lines.parts()) & (part == own)) {
      held.store(out, Finish(how, factors, line, &state));
      return;
    }
    part = select(missing == lines.parts(), own, missing);
    patience = 1;
  }
}

void normalize_line(const Reader& in, const Reader& factors, const Writer& out, const Lines& lines,
                    const Normalization& how) {
  if_ (lines.is_spare()) return;
  const Stretch stretch = lines.stretch(lines.item(0), 0);
  InArray held(in, lines, stretch, how.reducer.type);
  held.store(out, Finish(how, factors, summarize(held, how, stretch.count)));
}

}  // namespace

AnyVec Affine::operator()(const AnyVec& x, std::span<const AnyVec> factors) const {
  if (!has_weight && !has_bias) return x;
  const AnyVec last = cast(factors.back(), x.type());
  if (has_weight && has_bias) return fma(x, cast(factors[0], x.type()), last);
  return has_weight ? x * last : x + last;
}

void normalize_in_registers(const Queue& queue, const Work& work, const Tiling& tiling, std::int64_t parts,
                            const Normalization& how, const Reader& in, const Reader& factors, const Writer& out) {
  const Lines lines(work, tiling, parts);
  const std::int64_t cubes = work.tiles(tiling) * parts;
  const Grid grid = grid_of(queue.device(), cubes, tiling.members * tiling.teams);
  if (parts == 1) return launch<normalize_lines>(queue, grid, in, factors, out, lines, how);
  const Buffer<unsigned> boards = queue.zeros<unsigned>(cubes * how.reducer.state_size());
  launch<normalize_parts>(queue, grid, in, factors, out, lines, how, boards);
}

void normalize_in_array(const Queue& queue, const Work& work, const Tiling& tiling, const Normalization& how,
                        const Reader& in, const Reader& factors, const Writer& out) {
  launch<normalize_line>(queue, grid_of(queue.device(), work.tiles(tiling), 1), in, factors, out, {work, tiling, 1},
                         how);
}

}  // namespace cubist::ops::reduction
