#include "ops/reduce/held.hpp"

#include <limits>

#include "support/function_ref.hpp"

namespace cubist::ops::reduction {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Gives what an element adds to each total, and may change the element that is held.
using Term = FunctionRef<Values(AnyVec&)>;

Values itself(AnyVec& x) { return {x}; }

Values masked(const Vec<bool>& counts, const Values& terms, const Reducer& reducer) {
  return choose(counts, terms, Values(terms.size(), reducer.identity()[0]));
}

template <class Held>
Values moments(Held& held, const Normalization& how) {
  const Reducer adding{Kind::Sum, how.reducer.type};
  const AnyVec count = held.count();
  // Dividing the sum would put a branch after the loads. The remainder corrects the reciprocal's rounding.
  const AnyVec share = 1 / max(count, 1);
  const AnyVec sum = held.total(adding, itself)[0];
  const AnyVec mean = fma(fma(sum * share, -count, sum), share, sum * share);
  const Values about = held.total(adding, [&](AnyVec& x) {
    const AnyVec deviation = x - mean;
    return how.refines_mean ? Values{deviation * deviation, deviation} : Values{deviation * deviation};
  });
  if (!how.refines_mean) return {count, mean, about[0]};
  const AnyVec error = about[1] * share;
  return {count, mean + error, max(about[0] - error * about[1], 0)};
}

template <class Held>
Values exponentials(Held& held, const Reducer& reducer) {
  // An exact exponential takes a NaN into the sum, so the greatest need not keep it, and is then cheaper.
  const Reducer greater{.kind = reducer.rough ? Kind::Max : Kind::Custom,
                        .type = reducer.type,
                        .custom = [](const AnyVec& a, const AnyVec& b) { return select(a > b, a, b); },
                        .constant = cast(-infinity, reducer.type)};
  const AnyVec greatest = held.total(greater, itself)[0];
  // One part of a line may be all -infinity.
  const AnyVec shift = select(greatest == -infinity, 0, greatest);
  const Values sum = held.total({Kind::Sum, reducer.type}, [&](AnyVec& x) {
    const AnyVec power = reducer.exponential(x - shift);
    if (reducer.kind == Kind::Softmax) x = power;
    return Values{power};
  });
  return {greatest, sum[0]};
}

/// The state of the elements that `held` has. Two passes over them cost less than combining a state for each. A
/// softmax leaves exp(x - m) in place of each x, for the greatest m among them.
template <class Held>
Values summarize(Held& held, const Normalization& how) {
  if (how.reducer.has_exponentials()) return exponentials(held, how.reducer);
  if (how.reducer.has_count()) return moments(held, how);
  return held.total({Kind::Sum, how.reducer.type}, [](AnyVec& x) { return Values{x * x}; });
}

/// What the kernels share.
struct Operands {
  const Reader& in;
  const Reader& factors;
  const Writer& out;
  const Lines& lines;
  const Normalization& how;

  /// The output for elements that are held as `summarize` left them, given the reducer's results for their lines.
  AnyVec finished(const AnyVec& held, const Offsets& at, const Values& results) const {
    if (how.reducer.kind == Kind::Softmax) return held * results[1];
    const Values each = factors.compute(factors.load(at, held.width()), held.width());
    return how.affine(how.reducer.normalized(held, results[0], results[1]), each);
  }
};

/// A member's share of each item of its team's batch. It is held as vectors with a component for each line, so that all
/// lines take each step together. Line by line, a driver would put off the later ones' loads to save registers.
class InRegisters {
public:
  InRegisters(const Operands& operands, std::span<const Stretch> batch)
      : operands_(operands), batch_(batch), tiling_(operands.lines.tiling()), lines_(tiling_.width / tiling_.step()) {
    for (unsigned row = 0; row < tiling_.depth + (tiling_.peels() ? 1 : 0); ++row) {
      Row& pieces = rows_.emplace_back();
      for (const Stretch& stretch : batch) pieces.pieces.push_back(load(stretch, row));
    }
    for (Row& row : rows_) {
      const Values values = generate(batch.size(), [&](std::size_t item) {
        const Piece& piece = row.pieces[item];
        return cast(operands.in.compute(piece.loaded, piece.width)[0], operands.how.reducer.type);
      });
      for (unsigned first = 0; first < values[0].width(); first += lines_) {
        row.held.push_back(of_each_item([&](std::size_t item) { return extract(values[item], first, lines_); }));
      }
    }
  }

  AnyVec count() const {
    return of_each_item([&](std::size_t item) { return cast(batch_[item].count, operands_.how.reducer.type); });
  }

  Values total(const Reducer& reducer, Term term) {
    std::vector<Values> totals;
    for (Row& row : rows_) {
      std::vector<Values> terms;
      for (AnyVec& x : row.held) terms.push_back(term(x));
      const AnyVec counts = of_each_item([&](std::size_t item) { return AnyVec(row.pieces[item].is_inside); });
      totals.push_back(masked(cast<bool>(counts), reducer.combine_all(terms), reducer));
    }
    return reducer.meet(reducer.combine_all(totals), operands_.lines.teams());
  }

  void store(const Values& results) const {
    for (const Row& row : rows_) {
      for (std::size_t item = 0; item < batch_.size(); ++item) {
        const Piece& piece = row.pieces[item];
        const AnyVec held = concat(of_item(row.held, item));
        const AnyVec output = cast(operands_.finished(held, piece.at, of_item(results, item)), operands_.out.type());
        if_ (batch_[item].exists & piece.is_inside) operands_.out.write(piece.at, output);
      }
    }
  }

private:
  struct Piece {
    Offsets at;
    Bool is_inside;
    unsigned width;
    Values loaded;
  };
  /// One load of each item.
  struct Row {
    std::vector<Piece> pieces;
    Values held;
  };

  /// A piece that is past the line's end repeats the last. The row after the vectors has the single elements.
  Piece load(const Stretch& stretch, unsigned row) const {
    const Reader& in = operands_.in;
    const Lines& lines = operands_.lines;
    const Index position = stretch.first + (lines.member() + row * tiling_.members) * tiling_.step();
    const Index last = stretch.end - tiling_.step();
    Piece piece = row < tiling_.whole_depth ? Piece{lines.at(stretch, position), true, tiling_.width}
                  : row < tiling_.depth ? Piece{lines.at(stretch, min(position, last)), position <= last, tiling_.width}
                                        : Piece{lines.at(stretch, stretch.single), stretch.has_single, 1};
    if (operands_.how.in_place) {
      // A repeat must not read what its owner writes.
      piece.loaded =
          generate(in.leaf_count(), [&](std::size_t i) { return splat(cast(0, in.type_of(i)), piece.width); });
      if_ (stretch.exists & piece.is_inside) assign(piece.loaded, in.load(piece.at, piece.width));
    } else {
      piece.loaded = in.load(piece.at, piece.width);
    }
    return piece;
  }

  /// The vector of all lines, from a value for each item or for each of its lines.
  AnyVec of_each_item(FunctionRef<AnyVec(std::size_t)> value) const {
    return concat(generate(batch_.size(), [&](std::size_t item) { return widened(value(item), lines_); }));
  }
  Values of_item(const Values& values, std::size_t item) const {
    return generate(values.size(), [&](std::size_t i) { return extract(values[i], item * lines_, lines_); });
  }

  const Operands& operands_;
  std::span<const Stretch> batch_;
  const Tiling& tiling_;
  unsigned lines_;  ///< Of an item.
  std::vector<Row> rows_;
};

class InArray {
public:
  InArray(const Operands& operands, const Stretch& stretch)
      : operands_(operands),
        stretch_(stretch),
        tiling_(operands.lines.tiling()),
        array_(local(operands.how.reducer.type, operands.how.rereads ? 1 : tiling_.depth, tiling_.width)),
        last_((stretch.end - 1) / tiling_.step()),
        last_position_(stretch.end - tiling_.step()) {}

  AnyVec count() const { return cast(stretch_.count, array_.type()); }

  Values total(const Reducer& reducer, Term term) {
    const Values last = term(element(last_, last_position_));
    const Index repeated = last_ * tiling_.step() - last_position_;
    Values sum = tiling_.overlaps_along() ? masked(components_from(repeated, tiling_.width), last, reducer) : last;
    for (const Index slot : range(last_)) assign(sum, reducer.combine(sum, term(element(slot, slot * tiling_.step()))));
    is_loaded_ = true;
    return reducer.fold(sum, tiling_.step());
  }

  void store(const Values& results) const {
    const auto put = [&](const Index& slot, const Index& position) {
      const Offsets at = operands_.lines.at(stretch_, position);
      operands_.lines.write(operands_.out, stretch_, at, operands_.finished(element(slot, position), at, results));
    };
    for (const Index slot : range(last_)) put(slot, slot * tiling_.step());
    put(last_, last_position_);
  }

private:
  AnyVec& element(const Index& slot, const Index& position) const {
    const bool rereads = operands_.how.rereads;
    AnyVec& held = rereads ? array_[0] : unchecked([&]() -> AnyVec& { return array_[slot]; });
    if (rereads || !is_loaded_) held = operands_.in.read(operands_.lines.at(stretch_, position), array_.type());
    return held;
  }

  const Operands& operands_;
  const Stretch& stretch_;
  const Tiling& tiling_;
  Slice<AnyVec> array_;
  Index last_;
  Index last_position_;
  bool is_loaded_ = false;
};

void normalize_lines(const Reader& in, const Reader& factors, const Writer& out, const Lines& lines,
                     const Normalization& how) {
  if_ (lines.is_spare()) return;
  const Operands operands{in, factors, out, lines, how};
  std::vector<Stretch> batch;
  batch.reserve(lines.tiling().batch);
  for (unsigned i = 0; i < lines.tiling().batch; ++i) batch.push_back(lines.stretch(lines.item(i), 0));
  InRegisters held(operands, batch);
  held.store(how.reducer.results(summarize(held, how)));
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
  const Operands operands{in, factors, out, lines, how};
  U32 part = own;
  U32 patience = device_properties().is_gpu ? 256 : 1;
  while_ (true) {
    const Stretch stretch = lines.stretch(lines.tile(), part);
    InRegisters held(operands, {&stretch, 1});
    const Values state = summarize(held, how);
    const Values line = exchange(board, lines, how.reducer, part, state, patience);
    const U32 missing = cast<unsigned>(line.back()[0]);
    if_ ((missing == lines.parts()) & (part == own)) {
      Values results = how.reducer.results(line);
      if (how.reducer.kind == Kind::Softmax) results[1] *= how.reducer.exponential(state[0] - line[0]);
      held.store(results);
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
  const Operands operands{in, factors, out, lines, how};
  InArray held(operands, stretch);
  held.store(how.reducer.results(summarize(held, how)));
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
