// Attention with no matrix unit. A team is a few lanes of a plane, which divide the columns of a few rows among them,
// and keep their queries and sums in registers. With many rows, each team of a cube has its own, and all read keys that
// they stage in shared memory. With few, all teams have the same rows, and each streams its own keys. On a CPU, a cube
// is one team of one unit.
#include <bit>

#include <cubist/ops/cube_reduce.hpp>

#include "ops/attention/splits.hpp"

namespace cubist::ops::attending {
namespace {

struct TeamShape {
  unsigned members;  ///< A power of two.
  unsigned piece;    ///< The neighbouring columns that a member has.
  unsigned lanes;    ///< The partial sums of a dot product in one member: 1, or `piece`.
  unsigned rows;     ///< Of a team.
  unsigned keys;     ///< That a team takes at once: a power of two.
  unsigned staged;   ///< The keys in shared memory; 0 if the teams divide the keys.
};

/// Which of a row's columns each member of a team has.
struct Columns {
  Columns(const TeamShape& shape, unsigned size)
      : members(shape.members),
        piece(shape.piece),
        pieces(static_cast<unsigned>(ceil_div(size, std::int64_t{members} * piece))),
        overhang(padded() != size) {}

  unsigned width() const { return pieces * piece; }
  unsigned padded() const { return members * width(); }
  U32 first(unsigned number) const { return (unit_pos() % members + number * members) * piece; }
  bool may_overhang(unsigned number) const { return overhang && number + 1 == pieces; }

  AnyVec read(const Rows<const Any>& rows, const Index& row, unsigned number) const {
    return load(rows, row, first(number), piece, may_overhang(number));
  }

  unsigned members, piece, pieces;
  bool overhang;
};

/// Some keys or values in shared memory, as f32.
class Stage {
public:
  Stage(const Rows<const Any>& rows, const Part& part, const TeamShape& shape)
      : rows_(rows),
        columns_(shape, rows.size()),
        pitch_(columns_.padded() / columns_.piece),
        count_(shape.staged * pitch_),
        start_(rows.start(part.batch, part.key_head)),
        pieces_(shared<Vec<float>>(count_, columns_.piece)) {}

  /// The unit's share of the next stage. Rows past the end repeat the last.
  std::vector<AnyVec> fetch(const I32& first_key, const I32& end_key) const {
    return each(static_cast<unsigned>(ceil_div(count_, cube_dim())), [&](unsigned trip) {
      const U32 at = unit_pos() + trip * cube_dim();
      const I32 key = first_key + cast<int>(at / pitch_);
      const Index row = rows_.row(start_, min(key, end_key - 1));
      return load(rows_, row, at % pitch_ * columns_.piece, columns_.piece, columns_.overhang);
    });
  }

  void fill(const std::vector<AnyVec>& fetched) const {
    for (unsigned trip = 0; trip < fetched.size(); ++trip) {
      const U32 at = unit_pos() + trip * cube_dim();
      if_ (at < count_) pieces_[at] = cast<float>(fetched[trip]);
    }
  }

  Vec<float> read(const U32& key, unsigned piece) const {
    const auto no_bounds_checks = unchecked();
    const U32 member = unit_pos() % columns_.members;
    return pieces_[key * pitch_ + member + piece * columns_.members];
  }

private:
  const Rows<const Any>& rows_;
  Columns columns_;
  unsigned pitch_, count_;
  Index start_;
  Slice<Vec<float>> pieces_;
};

/// One unit's work.
class Member {
public:
  Member(const Problem& problem, const TeamShape& shape, const Splits& splits)
      : problem_(problem),
        shape_(shape),
        splits_(splits),
        part_(splits.part(problem)),
        key_columns_(shape, problem.keys.size()),
        value_columns_(shape, problem.values.size()),
        teams_(cube_dim() / shape.members),
        team_(unit_pos() / shape.members),
        states_(each(shape.rows,
                     [&](unsigned i) { return started(shape.staged > 0 ? team_ * shape.rows + i : U32(i)); })) {}

  void read_staged_keys() {
    const Stage keys(problem_.keys, part_, shape_), values(problem_.values, part_, shape_);
    for (auto first : range(part_.first_key, part_.end_key, static_cast<int>(shape_.staged))) {
      const auto fetched_keys = keys.fetch(first, part_.end_key), fetched_values = values.fetch(first, part_.end_key);
      sync_cube();
      keys.fill(fetched_keys);
      values.fill(fetched_values);
      sync_cube();
      const U32 count = cast<unsigned>(min(part_.end_key - first, shape_.staged));
      for (auto at : range(0U, count, shape_.keys).never_unroll()) {
        step(
            counting(first + cast<int>(at), shape_.keys),
            [&](unsigned i, unsigned piece) { return keys.read(at + i, piece); },
            [&](unsigned i, unsigned piece) { return values.read(at + i, piece); });
      }
    }
  }

  void stream_keys() {
    const Index key_start = problem_.keys.start(part_.batch, part_.key_head);
    const Index value_start = problem_.values.start(part_.batch, part_.key_head);
    for (auto first : range(part_.first_key, part_.end_key, static_cast<int>(teams_ * shape_.keys)).never_unroll()) {
      const I32 own = first + cast<int>(team_);
      const auto reader = [&](const Columns& columns, const Rows<const Any>& rows, const Index& start) {
        return [&](unsigned i, unsigned piece) {
          const I32 key = own + i * teams_;
          return columns.read(rows, rows.row(start, min(key, part_.end_key - 1)), piece);
        };
      };
      const auto key = reader(key_columns_, problem_.keys, key_start);
      const auto value = reader(value_columns_, problem_.values, value_start);
      const Vec<int> numbers = counting(own, shape_.keys, static_cast<int>(teams_));
      if (cube_dim() == 1) {
        step(numbers, key, value);
      } else {
        // A GPU must start all its loads before it waits for the first.
        const auto loaded = [&](const Columns& columns, auto read) {
          const unsigned pieces = columns.pieces;
          return [pieces, all = each(shape_.keys * pieces, [&](unsigned i) { return read(i / pieces, i % pieces); })](
                     unsigned i, unsigned piece) { return all[i * pieces + piece]; };
        };
        const auto keys = loaded(key_columns_, key);
        step(numbers, keys, loaded(value_columns_, value));
      }
    }
    if (teams_ > 1) join_teams();
  }

  void finish() const {
    if (shape_.staged == 0) {
      if_ (team_ != 0) exit_unit();
    }
    for (const State& state : states_) {
      if_ (state.row.exists) {
        const F32 factor = splits_.factor(state.total);
        for (unsigned i = 0; i < value_columns_.pieces; ++i) {
          const Vec<float> piece = state.sums[i] * factor;
          splits_.write(problem_, part_, state.row, value_columns_.first(i), piece, value_columns_.may_overhang(i));
        }
        if_ (unit_pos() % shape_.members == 0)
          splits_.write_softmax(problem_, part_, state.row, state.peak, state.total);
      }
    }
  }

private:
  struct State {
    Row row;
    I32 key_limit;
    std::vector<Vec<float>> query, sums;  ///< In pieces.
    F32 peak, total;
  };

  State started(const U32& number) const {
    const Row row = splits_.row(problem_, part_, number);
    const Index at = problem_.queries.row(problem_.queries.start(part_.batch, row.head), row.query);
    return {.row = row,
            .key_limit = problem_.key_limit(row.query, part_.key_count),
            .query = each(
                key_columns_.pieces,
                [&](unsigned i) { return cast<float>(key_columns_.read(problem_.queries, at, i)) * problem_.scale; }),
            .sums = each(value_columns_.pieces, [&](unsigned) { return splat<float>(0, shape_.piece); }),
            .peak = no_peak,
            .total = 0};
  }

  /// The member's part of a key's dot product with each row.
  template <class Key>
  std::vector<F32> multiply(const Key& key, unsigned number) const {
    const unsigned lanes = shape_.lanes;
    auto sums = each(shape_.rows, [&](unsigned) { return splat<float>(0, lanes); });
    for (unsigned piece = 0; piece < key_columns_.pieces; ++piece) {
      const Vec<float> wide = cast<float>(key(number, piece));
      for (unsigned i = 0; i < shape_.piece; i += lanes) {
        const Vec<float> part = extract(wide, i, lanes);
        for (unsigned row = 0; row < shape_.rows; ++row)
          sums[row] = fma(extract(states_[row].query[piece], i, lanes), part, sums[row]);
      }
    }
    return each(shape_.rows, [&](unsigned row) { return vector_sum(sums[row]); });
  }

  /// `key(i, piece)` and `value(i, piece)` read the key with the `i`th of these numbers.
  template <class Key, class Value>
  void step(const Vec<int>& numbers, const Key& key, const Value& value) {
    const auto products = each(shape_.keys, [&](unsigned i) { return multiply(key, i); });
    const auto scores = each(shape_.rows, [&](unsigned row) {
      Vec<float> dots = concat(each(shape_.keys, [&](unsigned i) { return products[i][row]; }));
      for (unsigned distance = 1; distance < shape_.members; distance *= 2) dots += plane_shuffle_xor(dots, distance);
      const State& state = states_[row];
      dots =
          problem_.adjusted(dots, {part_.batch, state.row.head, splat(state.row.query, 1), numbers, part_.key_count});
      return select(numbers < state.key_limit, dots, hidden);
    });
    const auto peaks = each(shape_.rows, [&](unsigned row) { return highest(scores[row]); });
    Bool has_risen = false;
    for (unsigned row = 0; row < shape_.rows; ++row) has_risen |= peaks[row] > states_[row].peak;
    if_ (has_risen) {
      for (unsigned row = 0; row < shape_.rows; ++row) raise_peak(states_[row], max(peaks[row], states_[row].peak));
    }
    const auto weights = each(shape_.rows, [&](unsigned row) {
      const Vec<float> result = problem_.weights(scores[row] - states_[row].peak);
      states_[row].total += vector_sum(result);
      return result;
    });
    for (unsigned piece = 0; piece < value_columns_.pieces; ++piece) {
      for (unsigned i = 0; i < shape_.keys; ++i) {
        const Vec<float> wide = cast<float>(value(i, piece));
        for (unsigned row = 0; row < shape_.rows; ++row) {
          Vec<float>& sums = states_[row].sums[piece];
          sums = fma(wide, weights[row][i], sums);
        }
      }
    }
  }

  void raise_peak(State& state, const F32& peak) const {
    const F32 decay = problem_.weights(splat(state.peak - peak, 1))[0];
    state.peak = peak;
    state.total *= decay;
    for (Vec<float>& piece : state.sums) piece *= decay;
  }

  void join_teams() {
    const Teams across{teams_, shape_.members};
    const Vec<float> own = concat(each(shape_.rows, [&](unsigned row) { return states_[row].peak; }));
    const Vec<float> peaks = cube_reduce(own, higher, across);
    const Vec<float> parts = concat(each(shape_.rows, [&](unsigned row) {
      raise_peak(states_[row], peaks[row]);
      return concat(concat(states_[row].sums), states_[row].total);
    }));
    const Vec<float> joined = cube_reduce(parts, std::plus{}, across);
    const std::int64_t width = value_columns_.width();
    for (unsigned row = 0; row < shape_.rows; ++row) {
      for (unsigned i = 0; i < value_columns_.pieces; ++i) {
        states_[row].sums[i] = extract(joined, row * (width + 1) + std::int64_t{i} * shape_.piece, shape_.piece);
      }
      states_[row].total = joined[row * (width + 1) + width];
    }
  }

  const Problem& problem_;
  TeamShape shape_;
  const Splits& splits_;
  Part part_;
  Columns key_columns_, value_columns_;
  unsigned teams_;
  U32 team_;
  std::vector<State> states_;
};

void attention_teams(const Problem& problem, TeamShape shape, const Splits& splits) {
  Member member(problem, shape, splits);
  if (shape.staged > 0) {
    member.read_staged_keys();
  } else {
    member.stream_keys();
  }
  member.finish();
}

struct Choice {
  TeamShape shape;
  unsigned teams;
};

/// Enough members to leave each at most `columns`, if a plane has so many.
unsigned members_for(const Request& request, const DeviceProperties& device, unsigned columns) {
  const auto wanted = static_cast<unsigned>(ceil_div(std::max(request.size(), request.value_size()), columns));
  return std::min(std::bit_ceil(wanted), device.features.planes ? device.plane_size : 1);
}

/// How many rows, up to `most`, leave a member registers for their queries and sums.
unsigned rows_for(const Request& request, const TeamShape& shape, unsigned most) {
  const unsigned floats = Columns(shape, request.size()).width() + Columns(shape, request.value_size()).width();
  return std::clamp(std::bit_floor(128 / floats), 1U, most);
}

Choice staging(const Request& request, const DeviceProperties& device) {
  TeamShape shape{
      .members = members_for(request, device, 16), .piece = 4, .lanes = 1, .rows = 0, .keys = 0, .staged = 32};
  shape.rows = rows_for(request, shape, 4);
  const std::size_t key_bytes =
      sizeof(float) * (Columns(shape, request.size()).padded() + Columns(shape, request.value_size()).padded());
  while (shape.staged * key_bytes > std::min<std::size_t>(device.max_shared_bytes, 32 << 10)) shape.staged /= 2;
  shape.keys = std::min(shape.staged, shape.rows == 1 ? 2U : 8U);
  return {shape, 128 / shape.members};
}

Choice streaming(const Request& request, const DeviceProperties& device, unsigned rows) {
  const auto piece = static_cast<unsigned>(16 / element_bytes(request.keys.type()));
  TeamShape shape{
      .members = members_for(request, device, 8), .piece = piece, .lanes = 1, .rows = 0, .keys = 0, .staged = 0};
  shape.rows = rows_for(request, shape, rows);
  const Columns values(shape, request.value_size());
  shape.keys = std::max(4 / std::bit_ceil(static_cast<unsigned>(ceil_div(values.width(), 8))), 1U);
  // The teams of one plane meet by shuffles, and the planes in shared memory.
  const unsigned teams_in_plane = device.features.planes ? device.plane_size / shape.members : 1;
  const std::size_t plane_bytes = sizeof(float) * shape.rows * (values.padded() + 2 * shape.members);
  const auto planes = static_cast<unsigned>(std::bit_floor(device.max_shared_bytes / plane_bytes));
  return {shape, std::min(256 / shape.members, planes * teams_in_plane)};
}

Choice choose(const Request& request, const Device& device) {
  const DeviceProperties& properties = device.properties();
  const std::int64_t rows = request.query_count() * request.group();
  const unsigned few_rows = std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(rows, 4)));
  if (!is_gpu_shaped(device)) {
    const unsigned lanes = properties.load_bytes / 4;
    return {{.members = 1, .piece = lanes, .lanes = lanes, .rows = few_rows, .keys = 8, .staged = 0}, 1};
  }
  return rows > 16 ? staging(request, properties) : streaming(request, properties, few_rows);
}

}  // namespace

void attend_in_teams(const Queue& queue, const Request& request) {
  const Device& device = queue.device();
  const auto [shape, teams] = choose(request, device);
  const bool is_staged = shape.staged > 0;
  const unsigned step = is_staged ? shape.staged : teams * shape.keys;
  const Splits splits(queue, request, is_staged ? teams * shape.rows : shape.rows, step,
                      2LL * device.properties().processors, std::max(256U, 4 * step));
  const Problem problem = Problem::of(request, device);
  launch<attention_teams>(queue, grid_of(device, splits.cubes(), teams * shape.members), problem, shape, splits);
  splits.join(queue, request, problem);
}

}  // namespace cubist::ops::attending
