// Products with few rows, whose time goes in reading B.
#include <variant>

#include <cubist/ops/cube_reduce.hpp>

#include "ops/matmul/problem.hpp"

namespace cubist::ops::product {
namespace {

/// The comptime shape of a kernel.
struct Thin {
  DType type;
  unsigned rows;
  unsigned width;    ///< Of the vectors of B.
  unsigned vectors;  ///< How many of them a unit loads at once.
  unsigned lanes;    ///< How many units take neighbouring vectors.
};

AnyVec add(const AnyVec& a, const AnyVec& b) { return a + b; }

/// The places of `count` lines from `first` on, where the last one stands in for those past it.
std::vector<Place> lines_of(const Source& source, const Index& batch, const Index& first, unsigned count) {
  const Place matrix = source.matrix(batch);
  std::vector<Place> lines;
  lines.reserve(count);
  for (unsigned i = 0; i < count; ++i) {
    lines.push_back(matrix + source.line(min(first + i, source.count(Along::Lines) - 1)));
  }
  return lines;
}

using Columns = std::variant<Source, QuantizedView>;

/// Some of a column's elements. Quantised ones share a scale, by which their sum is multiplied.
struct Run {
  AnyVec values;
  std::optional<F32> scale;
};

Run read_column(const Columns& b, const Index& batch, const Index& column, const Index& k, unsigned width) {
  if (const Source* source = std::get_if<Source>(&b)) {
    return {source->run(lines_of(*source, batch, column, 1)[0], Along::Depth, k, width), std::nullopt};
  }
  const auto& view = std::get<QuantizedView>(b);
  const Index row = min(column, view.rows() - 1);
  return {view.unscaled(row, k / width, width), view.scale(row, k)};
}

/// Each team of `lanes` units takes `vectors` columns at a time, and runs down their depth.
void dots(const Source& a, const Columns& b, const Sink& out, const Pieces& pieces, Thin thin) {
  if_ (cube_pos() >= pieces.count) return;
  const Piece piece = pieces[cube_pos()];
  const U32 lane = unit_pos() % thin.lanes, team = unit_pos() / thin.lanes;
  const std::vector<Place> rows = lines_of(a, piece.batch, piece.row, thin.rows);
  const Index whole = piece.end - (piece.end - piece.first) % thin.width;
  // A GPU's unit has few registers for many rows, and a CPU's sums stay in whole ones.
  const unsigned kept = cube_dim() == 1 ? std::min(thin.width, device_properties().load_bytes / 4) : 1;

  const Index end = min(piece.column + pieces.columns, out.columns());
  // A team's columns are far apart, so that on a CPU each is one long stream.
  const unsigned teams = cube_dim() / thin.lanes;
  const Index spacing = cube_dim() == 1 ? (end - piece.column + thin.vectors - 1) / thin.vectors : Index(teams);
  for (const Index start : range(0, spacing, teams)) {
    const Index column = piece.column + start + team;
    const auto accumulate = [&](std::vector<AnyVec>& sums, const Index& k, unsigned width) {
      std::vector<Run> of_b;
      of_b.reserve(thin.vectors);
      for (unsigned j = 0; j < thin.vectors; ++j)
        of_b.push_back(read_column(b, piece.batch, column + j * spacing, k, width));
      for (unsigned i = 0; i < thin.rows; ++i) {
        const AnyVec of_a = cast(a.run(rows[i], Along::Depth, k, width), thin.type);
        for (unsigned j = 0; j < thin.vectors; ++j) {
          AnyVec& sum = sums[i * thin.vectors + j];
          const auto& [values, scale] = of_b[j];
          const unsigned size = sum.width();
          AnyVec part = scale ? splat(cast(0, thin.type), size) : sum;
          for (unsigned at = 0; at < width; at += size) {
            part = multiply_add(extract(of_a, at, size), cast(extract(values, at, size), thin.type), part);
          }
          sum = scale ? multiply_add(part, splat(cast(*scale, thin.type), size), sum) : part;
        }
      }
    };
    std::vector<AnyVec> wide = zero_vectors(std::size_t{thin.rows} * thin.vectors, thin.type, kept), sums;
    for (const Index k : range(piece.first + lane * thin.width, whole, thin.lanes * thin.width)) {
      accumulate(wide, k, thin.width);
    }
    sums.reserve(wide.size());
    for (const AnyVec& sum : wide) sums.push_back(splat(vector_sum(sum), 1));
    if (thin.width > 1 && std::holds_alternative<Source>(b)) {
      for (const Index k : range(whole + lane, piece.end, thin.lanes).never_unroll()) accumulate(sums, k, 1);
    }
    const AnyVec totals = thin.lanes == 1 ? concat(sums) : cube_reduce(concat(sums), add, {thin.lanes});
    for (const U32 i : range(lane, totals.width(), thin.lanes).never_unroll()) {
      const Index own = column + Index(i % thin.vectors) * spacing;
      if_ (own < end) out.write(piece.slot, piece.row + i / thin.vectors, own, splat(totals[i], 1));
    }
  }
}

/// For a GPU. `lanes` units lie along a row of B, and the cube's others take the rows that follow.
void rows_in_registers(const Source& a, const Source& b, const Sink& out, const Pieces& pieces, Thin thin) {
  if_ (cube_pos() >= pieces.count) return;
  const Piece piece = pieces[cube_pos()];
  const unsigned levels = cube_dim() / thin.lanes;
  const U32 level = unit_pos() / thin.lanes;
  const Index column = piece.column + unit_pos() % thin.lanes * thin.width;
  const std::vector<Place> rows = lines_of(a, piece.batch, piece.row, thin.rows);
  const Place line = b.matrix(piece.batch) + b.line_or_last(column);

  std::vector<AnyVec> sums = zero_vectors(thin.rows, thin.type, thin.width);
  for (const Index first : range(piece.first + level, piece.end, levels * thin.vectors)) {
    std::vector<AnyVec> of_a, of_b;
    for (unsigned step = 0; step < thin.vectors; ++step) {
      const Index k = first + step * levels;
      of_b.push_back(b.load(line + b.depth(k), thin.width, k < piece.end));
      for (const Place& row : rows) of_a.push_back(a.load(row + a.depth(k), 1, k < piece.end));
    }
    for (unsigned i = 0; i < of_a.size(); ++i) {
      AnyVec& sum = sums[i % thin.rows];
      sum = multiply_add(splat(cast(of_a[i][0], thin.type), thin.width), cast(of_b[i / thin.rows], thin.type), sum);
    }
  }
  for_each_group(sums, 1, [&](const U32& i, std::span<const AnyVec> sum) {
    const AnyVec total = cube_reduce(sum[0], add, {levels, thin.lanes});
    if_ (level == 0) out.write(piece.slot, piece.row + i, column, total);
  });
}

/// The most sums that a CPU's cube keeps, which stay in its first cache.
constexpr std::int64_t span_sums = 4096;

/// For a CPU, which reads long runs of `vectors` rows of B at a time.
void rows_in_memory(const Source& a, const Source& b, const Sink& out, const Pieces& pieces, Thin thin) {
  const auto no_bounds_checks = unchecked();
  const Piece piece = pieces[cube_pos()];
  const Slice<AnyVec> sums = shared(thin.type, span_sums / thin.width, thin.width, Alignment{64});
  const std::vector<Place> rows = lines_of(a, piece.batch, piece.row, thin.rows);
  const Place matrix = b.matrix(piece.batch);
  const Index columns = min(pieces.columns, out.columns() - piece.column);
  const Index whole = columns / thin.width, count = (columns + thin.width - 1) / thin.width;
  for (const Index i : range(count * thin.rows)) sums[i] = splat(cast(0, thin.type), thin.width);

  const auto accumulate = [&](const Index& k, unsigned steps) {
    std::vector<Place> starts;
    std::vector<AnyVec> of_a;
    for (unsigned step = 0; step < steps; ++step) {
      starts.push_back(matrix + b.depth(k + step));
      for (const Place& row : rows) {
        of_a.push_back(splat(cast(a.load(row + a.depth(k + step), 1)[0], thin.type), thin.width));
      }
    }
    const auto add_vector = [&](const Index& j, auto read) {
      std::vector<AnyVec> own;
      own.reserve(thin.rows);
      for (unsigned i = 0; i < thin.rows; ++i) own.push_back(sums[j * thin.rows + i]);
      for (unsigned step = 0; step < steps; ++step) {
        const AnyVec of_b =
            cast((b.*read)(starts[step], Along::Lines, piece.column + j * thin.width, thin.width), thin.type);
        for (unsigned i = 0; i < thin.rows; ++i) own[i] = multiply_add(of_a[step * thin.rows + i], of_b, own[i]);
      }
      for (unsigned i = 0; i < thin.rows; ++i) sums[j * thin.rows + i] = own[i];
    };
    for (const Index j : range(whole)) add_vector(j, &Source::run);
    if_ (whole < count) add_vector(whole, &Source::clamped_run);
  };
  const Index even = piece.end - (piece.end - piece.first) % thin.vectors;
  for (const Index k : range(piece.first, even, thin.vectors)) accumulate(k, thin.vectors);
  for (const Index k : range(even, piece.end).never_unroll()) accumulate(k, 1);

  for (const Index i : range(min(out.rows() - piece.row, thin.rows)).never_unroll()) {
    const Offsets row = out.row(piece.slot, piece.row + i);
    for (const Index j : range(count))
      out.write(row, piece.slot, piece.column + j * thin.width, sums[j * thin.rows + i]);
  }
}

unsigned power_of_two(std::int64_t wanted, unsigned least, unsigned most) {
  return std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(wanted, least, most)));
}

unsigned elements_in(std::size_t bytes, DType type) { return std::max<unsigned>(bytes / element_bytes(type), 1); }

/// The most codes, up to 16 bytes, that have one scale and are never cut short.
unsigned whole_run(const Quantized& weights) {
  const Scheme& scheme = weights.scheme();
  const std::uint64_t most = std::min(128 / bits_of(scheme.code), 32U);
  return 1U << std::countr_zero(most | weights.columns() | std::max<std::int64_t>(scheme.block, 0));
}

/// How many cubes a CPU should have for this many products, where each takes some microseconds.
std::int64_t cpu_cubes(const DeviceProperties& device, const Problem& problem, std::int64_t for_each_processor) {
  const double products = 1.0 * problem.batches * problem.m * problem.n * problem.k;
  return static_cast<std::int64_t>(std::clamp(products / 32768, 1.0, 1.0 * for_each_processor * device.processors));
}

}  // namespace

void multiply_by_dots(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const bool on_gpu = is_gpu_shaped(queue.device());
  const Quantized* quantized = problem.b.quantized;
  const Fit fit = on_gpu ? Fit::Aligned : Fit::Loose;
  Thin thin{problem.sum_type, power_of_two(problem.m, 1, on_gpu ? 8 : 4)};
  const std::int64_t matrices = problem.batches * ceil_div(problem.m, thin.rows);
  std::int64_t columns = 0, splits = 1;
  unsigned units = 1;
  if (on_gpu) {
    // Wide teams take short columns, until there are enough loads under way to fill the memory's pipeline.
    const std::int64_t wanted = std::int64_t{device.processors} * 1024;
    units = 128;
    thin.width = quantized ? whole_run(*quantized) : problem.b.width(elements_in(16, problem.b.type()), fit);
    thin.vectors = problem.n < 4 ? 1 : quantized ? 2 : 4;
    const std::int64_t teams = matrices * ceil_div(problem.n, thin.vectors), steps = ceil_div(problem.k, thin.width);
    thin.lanes = steps <= 16 ? 4 : steps >= 128 && teams * 32 < wanted ? 128 : 32;
    columns = std::int64_t{units / thin.lanes} * thin.vectors;
    splits = std::max(std::min(wanted / (teams * thin.lanes), steps / thin.lanes / 8), steps / thin.lanes / 4096 + 1);
  } else {
    thin.width = elements_in(device.load_bytes, thin.type);
    thin.vectors = problem.n == 1 ? 1 : thin.rows == 1 ? 6 : thin.rows == 2 || device.load_bytes > 32 ? 4 : 3;
    thin.lanes = 1;
    if (problem.n == 1) thin.width *= 4;
    if (quantized) std::tie(thin.width, thin.vectors) = std::pair(whole_run(*quantized), 2);
    const std::int64_t parts = ceil_div(cpu_cubes(device, problem, 4), matrices);
    columns = ceil_div(ceil_div(problem.n, parts), 12) * 12;
    splits = std::min(parts / ceil_div(problem.n, columns), problem.k / 4096);
  }
  const Cut cut(problem, thin.rows, columns, splits, std::int64_t{thin.lanes} * thin.width);
  const auto run = [&](const Result& result) {
    const unsigned of_a = on_gpu ? std::min(thin.width, elements_in(16, problem.a.type())) : thin.width;
    launch<dots>(queue, grid_of(queue.device(), cut.count, units), Source(problem.a, of_a, fit),
                 quantized ? Columns(QuantizedView(*quantized)) : Columns(Source(problem.b, thin.width, fit)),
                 Sink(result, 1, true), Pieces(problem, cut), thin);
  };
  run_cut(queue, problem, cut, std::ref(run));
}

void multiply_by_rows(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const bool on_gpu = is_gpu_shaped(queue.device());
  Thin thin{problem.sum_type, power_of_two(problem.m, 1, on_gpu ? 8 : 4)};
  const std::int64_t matrices = problem.batches * ceil_div(problem.m, thin.rows);
  if (!on_gpu) {
    thin.width = elements_in(device.load_bytes, thin.type);
    thin.vectors = thin.rows == 1 ? 8 : 4;
    // Long runs matter more than the second pass costs, so the depth is split before the rows are cut short.
    const std::int64_t parts = ceil_div(cpu_cubes(device, problem, 1), matrices);
    std::int64_t spans = std::max(ceil_div(problem.n, span_sums / thin.rows), std::min(parts, problem.n / 1024));
    if (spans > parts) spans = ceil_div(spans, parts) * parts;
    const std::int64_t columns = ceil_div(ceil_div(problem.n, spans), 16) * 16;
    const Cut cut(problem, thin.rows, columns, std::min(parts / spans, problem.k / 32), thin.vectors);
    const auto run = [&](const Result& result) {
      launch<rows_in_memory>(queue, {cut.count, 1}, Source(problem.a, 1, Fit::Loose),
                             Source(problem.b, thin.width, Fit::Loose), Sink(result, thin.width, false),
                             Pieces(problem, cut), thin);
    };
    return run_cut(queue, problem, cut, std::ref(run));
  }

  const unsigned units = 256;
  thin.width = problem.b.width(std::min(elements_in(16, problem.b.type()), 8U), Fit::Whole);
  thin.vectors = thin.rows <= 2 ? 8 : 4;
  // A cube takes a narrow strip, of at least 32 bytes, if that saves a second launch.
  const std::int64_t vectors = problem.n / thin.width, wanted = std::int64_t{device.processors} * 4;
  const unsigned least = std::min(elements_in(32, problem.b.type()) / thin.width, 8U);
  const bool is_small = problem.n * problem.k * matrices < wanted * units * thin.width * 16;
  thin.lanes = is_small ? least : vectors >= 16 ? 32 / std::min(thin.width, 2U) : std::max(least, 4U);
  const std::int64_t step = std::int64_t{units / thin.lanes} * thin.vectors, steps = ceil_div(problem.k, step);
  const std::int64_t strips = matrices * ceil_div(vectors, thin.lanes);
  const std::int64_t splits = std::max(steps <= 4 ? 1 : std::min(wanted / strips, steps / 2), steps / 4096 + 1);
  const Cut cut(problem, thin.rows, std::int64_t{thin.lanes} * thin.width, splits, step);
  const auto run = [&](const Result& result) {
    launch<rows_in_registers>(queue, grid_of(queue.device(), cut.count, units), Source(problem.a, 1, Fit::Whole),
                              Source(problem.b, thin.width, Fit::Whole), Sink(result, thin.width, true),
                              Pieces(problem, cut), thin);
  };
  run_cut(queue, problem, cut, std::ref(run));
}

}  // namespace cubist::ops::product
