// Attention on Hopper. A cube stays on its processor, and works through tiles of queries. One of its units loads, while
// warpgroups of 64 queries take turns at the tensor cores: each starts this step's scores and the last step's sums
// together, and does its softmax while those and the others' products run.
#include <cubist/tiles.hpp>

#include "ops/attention/softmax.hpp"

namespace cubist::ops::attending {
namespace {

constexpr unsigned group_rows = 64, group_units = 128, stages = 2;

/// Narrower panels of shared memory would slow the products.
unsigned padded(unsigned size) { return round_up(size, 32); }

struct GroupShape {
  unsigned groups;  ///< That multiply.
  unsigned keys;    ///< In a step.

  unsigned rows() const { return groups * group_rows; }
};

struct Maps {
  TensorMap queries, keys, values;
};

/// The tiles of queries, of which a cube takes `run` neighbours at a time.
struct Schedule {
  U32 tiles, run;
  FastDivisor tiles_in_head, heads, group;
};

struct Tile {
  U32 batch, head;
  I32 first_query;
  U32 steps;  ///< At least 1.
};

class Cube {
public:
  Cube(const Problem& problem, const Maps& maps, const GroupShape& shape, const Schedule& schedule)
      : problem_(problem),
        maps_(maps),
        shape_(shape),
        schedule_(schedule),
        key_count_(problem.key_count(0)),
        queries_(maps.queries.type(), shape.rows(), padded(problem.keys.size())),
        keys_(maps.keys.type(), shape.keys, padded(problem.keys.size()), stages),
        values_(maps.values.type(), shape.keys, padded(problem.values.size()), stages),
        query_ring_(1, 4 * shape.groups),
        key_ring_(stages, 4 * shape.groups),
        value_ring_(stages, 4 * shape.groups) {}

  void run() {
    if_ (group_ == shape_.groups) {
      set_registers(shape_.groups == 2 ? 24 : 32);
      if_ (unit_pos() % group_units == 0) for_each_tile([&](const Tile& tile) { load(tile); });
    } else {
      set_registers(shape_.groups == 2 ? 240 : 160);
      if_ (group_ == shape_.groups - 1) end_turn();
      for_each_tile([&](const Tile& tile) { attend(tile); });
      if_ (group_ == 0) start_turn();
    }
  }

private:
  template <class Work>
  void for_each_tile(Work work) const {
    const U32 first = cast<unsigned>(cube_pos()) * schedule_.run;
    const U32 gap = cast<unsigned>(cube_count() - 1) * schedule_.run;
    U32 number = first;
    while_ (number < schedule_.tiles) {
      work(tile_at(number));
      ++number;
      number += select((number & (schedule_.run - 1)) == 0, gap, 0U);
    }
  }

  Tile tile_at(const U32& number) const {
    const U32 whole_head = number / schedule_.tiles_in_head;
    const U32 count = schedule_.tiles_in_head.value();
    Tile tile;
    tile.batch = whole_head / schedule_.heads;
    tile.head = whole_head - tile.batch * schedule_.heads.value();
    tile.first_query = cast<int>(from_both_ends(number - whole_head * count, count) * shape_.rows());
    const I32 end = problem_.key_limit(row_of(tile, shape_.rows() - 1).query, key_count_);
    tile.steps = cast<unsigned>(max(end, 1) + (shape_.keys - 1)) / shape_.keys;
    return tile;
  }

  Row row_of(const Tile& tile, const U32& number) const {
    const I32 wanted = tile.first_query + cast<int>(number), count = problem_.query_count();
    return {tile.head, min(wanted, count - 1), wanted < count};
  }

  void load(const Tile& tile) {
    const U32 key_head = tile.head / schedule_.group;
    const auto fill = [&](Pipeline& ring, const SharedTile& to, const TensorMap& map, const U32& head, const U32& row) {
      const auto [stage, filled] = ring.acquire(to.bytes());
      to.stage(stage).load(map, {tile.batch, head, row, 0}, filled);
    };
    // This is the order in which their stages come free.
    fill(key_ring_, keys_, maps_.keys, key_head, 0);
    fill(query_ring_, queries_, maps_.queries, tile.head, cast<unsigned>(tile.first_query));
    for (const U32& step : range(tile.steps).never_unroll()) {
      const U32 key = step * shape_.keys;
      if_ (step + 1 < tile.steps) fill(key_ring_, keys_, maps_.keys, key_head, key + shape_.keys);
      fill(value_ring_, values_, maps_.values, key_head, key);
    }
  }

  void start_turn() const { sync_units(1 + group_, 2 * group_units); }
  void end_turn() const { arrive_units(select(group_ == shape_.groups - 1, 1U, group_ + 2), 2 * group_units); }

  void attend(const Tile& tile) {
    const DType type = values_.type();
    const U32 first_row = plane_pos() * 16;
    const I32 common_limit = problem_.key_limit(row_of(tile, group_ * group_rows).query, key_count_);
    RunningSoftmax softmax(problem_, tile.batch, key_count_, common_limit, 16,
                           [&](const U32& number) { return row_of(tile, first_row + number); });
    const SharedTile own =
        queries_.stage(query_ring_.wait()).part(group_ * group_rows, 0, group_rows, queries_.columns());
    Accumulator products(DType::F32, shape_.keys), sums(DType::F32, values_.columns());

    multiply(products, own, keys_.stage(key_ring_.wait()).transposed(), false);
    async_wait(AsyncWork::Products);
    key_ring_.release();
    Matrix weights = softmax.weigh(products.get(), 0).cast(type).as_a();
    U32 stage;
    if_ (tile.steps > 1) stage = key_ring_.wait();
    for (const U32& step : range(1U, tile.steps).never_unroll()) {
      start_turn();
      multiply(products, own, keys_.stage(stage).transposed(), false);
      multiply(sums, weights, values_.stage(value_ring_.wait()));
      end_turn();
      async_wait(AsyncWork::Products, 1);
      key_ring_.release();
      const Matrix next = softmax.weigh(products.get(), cast<int>(step * shape_.keys));
      // With no branch between them, the assembler would move the wait for the sums before the softmax.
      if_ (step + 1 < tile.steps) stage = key_ring_.wait();
      async_wait(AsyncWork::Products);
      value_ring_.release();
      weights = next.cast(type).as_a();
      sums.set(softmax.rescaled(sums.get()));
    }
    query_ring_.release();
    multiply(sums, weights, values_.stage(value_ring_.wait()));
    async_wait(AsyncWork::Products);
    value_ring_.release();

    const Rows<Any>& out = problem_.out;
    softmax.finish(sums.get(), [&](const RunningSoftmax::Result& result) {
      const Index row = out.row(out.start(tile.batch, tile.head), result.row.query);
      result.columns(normalizer(splat(result.total, 1))[0],
                     [&](const U32& column, const Vec<float>& pair, bool may_overhang) {
                       store(out, row, column, pair, may_overhang);
                     });
    });
  }

  const Problem& problem_;
  const Maps& maps_;
  GroupShape shape_;
  const Schedule& schedule_;
  U32 group_ = warpgroup_pos();
  I32 key_count_;
  SharedTile queries_, keys_, values_;
  Pipeline query_ring_, key_ring_, value_ring_;
};

void attention_warpgroups(const Problem& problem, const Maps& maps, GroupShape shape, const Schedule& schedule) {
  Cube(problem, maps, shape, schedule).run();
}

std::int64_t count_tiles(const Request& request, unsigned rows) {
  return request.batch() * request.heads() * ceil_div(request.query_count(), rows);
}

GroupShape choose(const Request& request, std::int64_t processors) {
  const unsigned size = std::max(request.size(), request.value_size());
  // A function or a mask needs registers of its own.
  const bool is_plain = !request.options->mask && request.options->score == nullptr;
  const GroupShape two{.groups = 2, .keys = size <= 128 && is_plain ? 128U : 64U}, three{.groups = 3, .keys = 128};
  if (size > 64 || !is_plain) return two;
  // With small heads, a softmax outlasts one other group's products, so a third group is worth some idle rows.
  const auto rows_in_turn = [&](const GroupShape& shape) {
    return ceil_div(count_tiles(request, shape.rows()), processors) * shape.rows();
  };
  return 9 * rows_in_turn(three) < 10 * rows_in_turn(two) ? three : two;
}

}  // namespace

bool suits_warpgroups(const Request& request, const DeviceProperties& device) {
  if (!device.features.warpgroups || !device.features.matrix.contains(request.keys.type())) return false;
  // A tensor copy would bring in what lies past a count of keys, and 0 times that need not be 0.
  if (request.options->key_counts || request.query_count() <= group_rows) return false;
  const std::int64_t tiles = count_tiles(request, 2 * group_rows);
  const bool should_split_keys = 4 * tiles < device.processors && request.key_count() > 1024;
  return !should_split_keys && tiles < std::int64_t{1} << 31 && TensorMap::accepts(request.queries) &&
         TensorMap::accepts(request.keys) && TensorMap::accepts(request.values);
}

void attend_in_warpgroups(const Queue& queue, const Request& request) {
  const std::int64_t processors = queue.device().properties().processors;
  const GroupShape shape = choose(request, processors);
  const std::int64_t tiles = count_tiles(request, shape.rows());
  const unsigned run = request.options->causal && tiles > processors ? 2 : 1;
  const Maps maps{tile_map(request.queries, shape.rows(), padded(request.size())),
                  tile_map(request.keys, shape.keys, padded(request.size())),
                  tile_map(request.values, shape.keys, padded(request.value_size()))};
  launch<attention_warpgroups>(
      queue, {std::min(ceil_div(tiles, run), processors), (shape.groups + 1) * group_units},
      Problem::of(request, queue.device()), maps, shape,
      {tiles, run, ceil_div(request.query_count(), shape.rows()), request.heads(), request.group()});
}

}  // namespace cubist::ops::attending
