// Attention on matrix units. Each plane of a cube has its own rows, and all multiply by the same tiles of keys and
// values, which load a step ahead.
#include <cubist/tiles.hpp>

#include "ops/attention/softmax.hpp"
#include "ops/attention/splits.hpp"

namespace cubist::ops::attending {
namespace {

constexpr unsigned planes = 4, stages = 2, depth = 16;

struct PlaneShape {
  unsigned rows;  ///< Of a plane.
  unsigned keys;  ///< In a step.
};
constexpr PlaneShape smallest{.rows = 16, .keys = 16};

/// Fills a tile with the rows that start at `start(row)`, where `exists(row)`, and with zeros elsewhere.
template <class Start, class Exists>
void fetch(const SharedTile& tile, const Rows<const Any>& from, Start start, Exists exists) {
  const Slice<const Any>& data = from.tensor.data();
  tile.fetch(data, from.access.run, [&](const U32& row, const U32& column) {
    Bool inside = exists(row);
    if (from.size() < tile.columns()) inside &= column < from.size();
    const Index first = start(row);
    const Index at = first + from.column_stride() * column;
    return select(inside, at, data.size());
  });
}

void attention_planes(const Problem& problem, PlaneShape shape, const Splits& splits) {
  const DType type = problem.keys.tensor.type();
  const Part part = splits.part(problem);
  const unsigned size = round_up(problem.keys.size(), depth), value_size = round_up(problem.values.size(), depth);
  const SharedTile queries(type, planes * shape.rows, size);
  const SharedTile keys(type, shape.keys, size, stages), values(type, shape.keys, value_size, stages);
  if_ (part.first_key < part.end_key) {
    const auto start = [&](const U32& number) {
      const Row row = splits.row(problem, part, number);
      return problem.queries.row(problem.queries.start(part.batch, row.head), row.query);
    };
    fetch(queries, problem.queries, start, [](const U32&) { return Bool(true); });  // It arrives with the first keys.
  }

  const U32 first_row = plane_pos() * shape.rows;
  const Row first = splits.row(problem, part, first_row);
  RunningSoftmax softmax(problem, part.batch, part.key_count, problem.key_limit(first.query, part.key_count),
                         shape.rows, [&](const U32& number) { return splits.row(problem, part, first_row + number); });
  const I32 own_end = problem.key_limit(splits.row(problem, part, first_row + (shape.rows - 1)).query, part.key_count);
  Matrix sums(MatrixRole::Accumulator, DType::F32, shape.rows, value_size);
  const auto first_key = [&](const U32& step) { return part.first_key + cast<int>(step * shape.keys); };

  const auto fetch_step = [&](const U32& stage, const U32& step) {
    const I32 key = first_key(step);
    for (const auto& [tile, from] : {std::tie(keys, problem.keys), std::tie(values, problem.values)}) {
      const Index start = from.row(from.start(part.batch, part.key_head), key);
      fetch(
          tile.stage(stage), from, [&](const U32& row) { return from.row(start, cast<int>(row)); },
          [&](const U32& row) { return row < cast<unsigned>(part.end_key - key); });
    }
  };
  const auto attend = [&](const U32& stage, const U32& step) {
    Matrix products(MatrixRole::Accumulator, DType::F32, shape.rows, shape.keys);
    for (unsigned k = 0; k < size; k += depth) {
      const Matrix a = queries.part(first_row, k, shape.rows, depth).read(MatrixRole::A);
      products = mma(a, keys.stage(stage).transposed().part(k, 0, depth, shape.keys).read(MatrixRole::B), products);
    }
    const Matrix weights = softmax.weigh(products, first_key(step)).cast(type).as_a();
    sums = softmax.rescaled(sums);
    for (unsigned k = 0; k < shape.keys; k += depth) {
      const Matrix b = values.stage(stage).part(k, 0, depth, value_size).read(MatrixRole::B);
      sums = mma(weights.part(0, k, shape.rows, depth), b, sums);
    }
  };
  const U32 steps = cast<unsigned>(max(part.end_key - part.first_key, 0) + (shape.keys - 1)) / shape.keys;
  pipelined(stages, steps, fetch_step, [&](const U32& stage, const U32& step) {
    if_ (first.exists & (first_key(step) < own_end)) attend(stage, step);
  });

  softmax.finish(sums, [&](const RunningSoftmax::Result& result) {
    result.columns(splits.factor(result.total), [&](const U32& column, const Vec<float>& pair, bool may_overhang) {
      splits.write(problem, part, result.row, column, pair, may_overhang);
    });
    if_ (lane_pos() % 4 == 0) splits.write_softmax(problem, part, result.row, result.peak, result.total);
  });
}

std::size_t shared_bytes(const Request& request, const PlaneShape& shape) {
  const std::size_t size = round_up(request.size(), depth), value_size = round_up(request.value_size(), depth);
  return 2 * (size * planes * shape.rows + (size + value_size) * stages * shape.keys) + 1024;
}

PlaneShape choose(const Request& request, const DeviceProperties& device) {
  const unsigned size = std::max(request.size(), request.value_size());
  // Two bands of rows halve the reads of shared memory, but need the registers, and work for all processors.
  const std::int64_t tall_cubes =
      request.batch() * request.key_heads() * (request.query_count() * request.group() / 128);
  const bool is_tall = size <= 128 && tall_cubes >= device.processors;
  const PlaneShape best{.rows = is_tall ? 32U : 16U, .keys = size > 128 || (is_tall && size > 96) ? 32U : 64U};
  return shared_bytes(request, best) <= device.max_shared_bytes ? best : smallest;
}

}  // namespace

bool suits_planes(const Request& request, const DeviceProperties& device) {
  return device.features.matrix.contains(request.keys.type()) && device.plane_size == 32 &&
         request.query_count() * request.group() > 4 && shared_bytes(request, smallest) <= device.max_shared_bytes;
}

void attend_in_planes(const Queue& queue, const Request& request) {
  const Device& device = queue.device();
  const PlaneShape shape = choose(request, device.properties());
  const Splits splits(queue, request, planes * shape.rows, shape.keys, 2LL * device.properties().processors, 256);
  const Problem problem = Problem::of(request, device);
  launch<attention_planes>(queue, grid_of(device, splits.cubes(), planes * 32), problem, shape, splits);
  splits.join(queue, request, problem);
}

}  // namespace cubist::ops::attending
