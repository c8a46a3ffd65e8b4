#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {
namespace {

/// This many rows of tiles are taken together, a column at a time.
constexpr unsigned band_tiles = 8;

void add_parts(Slice<const AnyVec> parts, const Sink& out, Index splits, Index row_vectors) {
  const Index count = parts.size() / splits, i = cube_pos() * cube_dim() + unit_pos();
  if_ (i >= count) return;
  AnyVec sum = parts[i];
  for (const Index split : range(1, splits)) sum += parts[split * count + i];
  const Index line = i / row_vectors, batch = line / out.rows();
  out.write(batch, line - batch * out.rows(), (i - line * row_vectors) * parts.width(), sum);
}

}  // namespace

void Problem::measure() {
  batches = a.batch.count();
  m = a.lines.count();
  n = b.lines.count();
  k = a.depth.count();
  sum_type = computed_type(product_type(a.type(), b.type()));
}

void Problem::transpose() {
  std::swap(a, b);
  std::swap(m, n);
  result = result.transposed();
}

DType sum_type(std::string_view op, DType a, DType b) {
  if (!(is_float(a) && is_float(b)) && !(is_integer(a) && is_integer(b))) {
    fail("{}: cannot multiply {} by {}: both must be real floats, or both integers", op, name(a), name(b));
  }
  return computed_type(product_type(a, b));
}

AnyTensor as_tensor(const Queue& queue, const Expression& input) {
  if (auto tensor = input.tensor()) return *std::move(tensor);
  return evaluate(queue, input);
}

void store_product(std::string_view op, const Queue& queue, const Epilogue& epilogue, const Expression& a,
                   const Expression& b, const AnyTensor& out,
                   const std::function<void(const Expression& stored, const AnyTensor& to)>& run) {
  const DType type = sum_type(op, a.type(), b.type());
  const bool has_terms = a.size() != 0 && b.size() != 0;
  const Expression sums =
      has_terms ? Expression::placeholder(type, out.shape()) : Expression::scalar(cast(0, type)).broadcast(out.shape());
  const Expression stored = epilogue ? epilogue(sums) : sums;
  if (stored.shape() != out.shape()) {
    fail("{}: the epilogue turns sums of shape {} into the shape {}", op, out.shape().text(), stored.shape().text());
  }
  if (out.size() == 0) return;
  if (!has_terms) return evaluate(queue, stored, out);
  if (!overlaps(a, out) && !overlaps(b, out) && !overlaps_elsewhere(stored, out)) return run(stored, out);
  const AnyTensor apart = empty(queue, out.type(), out.shape());
  run(stored, apart);
  evaluate(queue, apart, out);
}

Cut::Cut(const Problem& problem, std::int64_t tile_rows, std::int64_t tile_columns, std::int64_t most_splits,
         std::int64_t step)
    : rows(tile_rows),
      columns(tile_columns),
      depth(ceil_div(ceil_div(problem.k, std::max<std::int64_t>(most_splits, 1)), step) * step),
      splits(ceil_div(problem.k, depth)),
      row_tiles(ceil_div(problem.m, rows)),
      column_tiles(ceil_div(problem.n, columns)),
      count(row_tiles * column_tiles * problem.batches * splits) {}

bool suits_tile(const Problem& problem, const DeviceProperties& device, std::int64_t rows, std::int64_t columns) {
  const std::int64_t count = Cut(problem, rows, columns).count;
  return 2 * count * rows * columns <= 3 * problem.batches * std::max<std::int64_t>(problem.m, 32) * problem.n &&
         count * std::max<std::int64_t>(problem.k / 1024, 1) * 4 >= std::int64_t{device.processors} * 3;
}

Cut filling_cut(const Problem& problem, const DeviceProperties& device, std::int64_t rows, std::int64_t columns,
                std::int64_t step, unsigned units) {
  const std::int64_t filling = std::int64_t{device.processors} * 256 / units / Cut(problem, rows, columns).count;
  // Some drivers end a loop after 65,535 trips.
  return {problem, rows, columns, std::max(std::min(filling, problem.k / 256), problem.k / step / 32768 + 1), step};
}

Pieces::Pieces(const Problem& problem, const Cut& cut)
    : count(cut.count),
      rows(cut.rows),
      columns(cut.columns),
      row_tiles(cut.row_tiles),
      column_tiles(cut.column_tiles),
      batches(problem.batches),
      depth(cut.depth),
      k(problem.k) {}

Piece Pieces::operator[](const Index& number) const {
  const Index tiles = row_tiles * column_tiles, slot = number / tiles, tile = number - slot * tiles;
  const Index split = slot / batches;
  const Index band = tile / (column_tiles * band_tiles), within = tile - band * column_tiles * band_tiles;
  const Index height = min(row_tiles - band * band_tiles, band_tiles), column = within / height;
  return {slot - split * batches, slot,          (band * band_tiles + within - column * height) * rows,
          column * columns,       split * depth, min(split * depth + depth, k)};
}

void run_cut(const Queue& queue, const Problem& problem, const Cut& cut,
             const std::function<void(const Result&)>& run) {
  if (cut.splits == 1) return run(problem.result);
  const AnyTensor parts = empty(queue, problem.sum_type, {cut.splits * problem.batches, problem.m, problem.n});
  const Expression sums = Expression::placeholder(problem.sum_type, parts.shape());
  run({&sums, &parts, 1, 2, 4});

  const bool on_gpu = is_gpu_shaped(queue.device());
  const unsigned width = on_gpu && problem.n % 4 == 0 ? 4 : 1, units = 64;
  const std::int64_t vectors = problem.batches * problem.m * problem.n / width;
  launch<add_parts>(queue, grid_of(queue.device(), ceil_div(vectors, units), units), vectorized(parts.buffer(), width),
                    Sink(problem.result, width, true), cut.splits, problem.n / width);
}

AnyVec multiply_add(const AnyVec& a, const AnyVec& b, const AnyVec& sum) {
  return is_float(sum.type()) ? fma(a, b, sum) : a * b + sum;
}

std::vector<AnyVec> zero_vectors(std::size_t count, DType type, unsigned width) {
  return std::vector<AnyVec>(count, splat(cast(0, type), width));  // NOLINT(modernize-return-braced-init-list)
}

void for_each_group(std::vector<AnyVec>& values, std::size_t size,
                    const std::function<void(const U32&, std::span<const AnyVec>)>& use) {
  if (size == values.size()) return use(0, values);
  for (const U32 i : range(static_cast<unsigned>(values.size() / size)).never_unroll()) {
    use(i, std::span(values).first(size));
    for (std::size_t at = size; at < values.size(); ++at) values[at - size] = values[at];
  }
}

}  // namespace cubist::ops::product
