// Scans in cubes of one unit, which walk memory in order.
#include "ops/scan/chains.hpp"

namespace cubist::ops::scanning {
namespace {

/// The elements that are worth a task.
constexpr std::int64_t task_size = 16384;
/// How many columns a cube keeps totals for. Long strips keep the prefetcher busy.
constexpr std::int64_t shortest_strip = 512;
constexpr std::int64_t longest_strip = 4096;

/// The components moved up by `distance`, with the identity below them.
AnyVec shifted(const Operator& op, const AnyVec& values, unsigned distance) {
  if (distance >= values.width()) return op.identities(values.width());
  const AnyVec filler = op.identities(distance);
  return concat(filler, extract(values, 0, values.width() - distance));
}

/// Each cube scans one segment, of `span` elements, in each of `rows_per_cube` rows.
void scan_rows(const Reader& in, const Writer& out, const Axes& across, const Axes& along, const Operator& op,
               const Chains& chains, Index rows_per_cube, Index span) {
  const unsigned width = in.width();
  const Index segment = cube_pos() % chains.segments;
  const Index first_row = cube_pos() / chains.segments * rows_per_cube;
  const Index first = segment * span;
  const Index end = min(first + span, along.count());
  const Index whole = end / width * width;
  for (const Index row : range(first_row, min(first_row + rows_per_cube, across.count()))) {
    const Offsets start = across.offsets(row);
    AnyVec carry = chains.carry(op, row, segment, 1);
    const auto scan_vector = [&](const Offsets& at, AnyVec values) {
      const unsigned count = values.width();
      for (unsigned distance = 1; distance < count; distance *= 2) values = op(shifted(op, values, distance), values);
      const AnyVec result = op(splat(carry[0], count), op.is_exclusive ? shifted(op, values, 1) : values);
      if (!chains.totals) out.write(at, result);
      carry = op(carry, values[count - 1]);
    };
    for (const Index i : range(first, whole, width)) {
      const Offsets at = start + along.offsets(i);
      scan_vector(at, in.read(at, op.type()));
    }
    if (width > 1) {
      for (const Index i : range(whole, end)) {
        const Offsets at = start + along.offsets(i);
        scan_vector(at, in.read_one(at, op.type()));
      }
    }
    chains.finish(row, segment, carry);
  }
}

struct Strips {
  Index size;
  Index per_layer;
  Index layers_per_cube;
  unsigned few_columns = 0;  ///< How many there are, if their totals fit in registers.
  Index span;                ///< The steps down in a segment.
};

/// Each cube scans one segment of one strip of `inner`, in a few layers of `outer`.
void scan_columns(const Reader& in, const Writer& out, const Axes& outer, const Axes& inner, const Axes& along,
                  const Operator& op, const Chains& chains, const Strips& strips) {
  const unsigned width = in.width();
  const Index first = cube_pos() % strips.per_layer * strips.size;
  const Index rest = cube_pos() / strips.per_layer;
  const Index segment = rest % chains.segments;
  const Index first_layer = rest / chains.segments * strips.layers_per_cube;
  const Index count = min(inner.count() - first, strips.size);
  const Index whole = count / width * width;
  const Slice<Any> carries = local(op.type(), strips.few_columns > 0 ? strips.few_columns : longest_strip);
  const auto each_column = [&](const std::function<void(const Index&, AnyVec&, unsigned)>& visit) {
    const auto no_bounds_checks = unchecked();
    for (unsigned i = 0; i < strips.few_columns; ++i) {
      AnyVec carry = carries[i];
      visit(i, carry, 1);
      carries[i] = carry[0];
    }
    if (strips.few_columns > 0) return;
    for (const Index i : range(0, whole, width)) visit(first + i, vectorized(carries, width)[i / width], width);
    if (width == 1) return;
    for (const Index i : range(whole, count)) visit(first + i, vectorized(carries, 1)[i], 1);
  };

  const Index top = segment * strips.span;
  for (const Index layer : range(first_layer, min(first_layer + strips.layers_per_cube, outer.count()))) {
    const Index first_chain = layer * inner.count();
    each_column([&](const Index& column, AnyVec& carry, unsigned columns) {
      carry = chains.carry(op, first_chain + column, segment, columns);
    });
    for (const Index step : range(top, min(top + strips.span, along.count()))) {
      const Offsets start = outer.offsets(layer) + along.offsets(step);
      each_column([&](const Index& column, AnyVec& carry, unsigned columns) {
        const Offsets at = start + inner.offsets(column);
        const AnyVec before = carry;
        const AnyVec through =
            op(before, columns == width ? in.read(at, op.type()) : AnyVec(in.read_one(at, op.type())));
        carry = through;
        if (!chains.totals) out.write(at, op.is_exclusive ? before : through);
      });
    }
    each_column([&](const Index& column, AnyVec& carry, unsigned /*columns*/) {
      chains.finish(first_chain + column, segment, carry);
    });
  }
}

/// A register of totals, or one if the operator or the layout would take a vector apart.
unsigned width_for(const Job& job, const Group& group) {
  const auto is_stepped = [&](const Plan::Operand& operand) {
    return std::abs(operand.strides[group.last_axis()]) > 1;
  };
  if (!job.op.is_vectorized || std::ranges::any_of(job.plan.operands(), is_stepped)) return 1;
  const std::size_t fits = job.queue.device().properties().load_bytes / element_bytes(job.op.type());
  const auto width = static_cast<unsigned>(std::max<std::size_t>(fits, 1));
  return group.last_extent() >= width ? width : group.last_extent() >= 4 ? std::min(width, 4U) : 1;
}

/// Cutting reads everything twice, so it pays only if most threads would idle.
std::int64_t segments_for(const Job& job, std::int64_t cubes) {
  const std::int64_t threads = job.queue.device().properties().processors;
  const std::int64_t tasks = element_count(job.plan.shape()) / cubes / (4 * task_size);
  const std::int64_t segments = std::min({ceil_div(4 * threads, cubes), tasks, job.length()});
  return 2 * cubes > threads + 1 || segments < 3 ? 1 : segments;
}

}  // namespace

void scan_cpu_rows(const Job& job) {
  const Plan& plan = job.plan;
  const Group across = job.across();
  const Group along = job.along();
  const unsigned width = width_for(job, along);
  const std::int64_t span = ceil_div(job.length(), segments_for(job, across.count()) * width) * width;
  const std::int64_t segments = ceil_div(job.length(), span);
  const std::int64_t rows_per_cube = ceil_div(task_size, span);
  run_in_passes(job, across.count(), segments, [&](const Chains& chains) {
    launch<scan_rows>(job.queue, grid_of(job.queue.device(), ceil_div(across.count(), rows_per_cube) * segments, 1),
                      plan.reader(job.source, along, width), plan.writer(job.out, along, width), plan.axes(across),
                      plan.axes(along), job.op, chains, rows_per_cube, span);
  });
}

void scan_cpu_columns(const Job& job) {
  const Plan& plan = job.plan;
  const Group across = job.across();
  const Group outer = across.without(across.rank() - 1);
  const Group inner = across.part(across.rank() - 1, across.rank());
  const unsigned few_columns = inner.count() < 8 ? static_cast<unsigned>(inner.count()) : 0;
  const unsigned width = few_columns > 0 ? 1 : width_for(job, inner);
  const std::int64_t wanted = ceil_div(job.queue.device().properties().processors, outer.count());
  const std::int64_t strip_size = std::clamp(ceil_div(inner.count(), wanted * 64) * 64, shortest_strip, longest_strip);
  const std::int64_t per_layer = ceil_div(inner.count(), strip_size);
  const std::int64_t span = ceil_div(job.length(), segments_for(job, outer.count() * per_layer));
  const std::int64_t segments = ceil_div(job.length(), span);
  const std::int64_t layers_per_cube = ceil_div(task_size, span * inner.count());
  const std::int64_t cubes = ceil_div(outer.count(), layers_per_cube) * segments * per_layer;
  run_in_passes(job, across.count(), segments, [&](const Chains& chains) {
    launch<scan_columns>(job.queue, grid_of(job.queue.device(), cubes, 1), plan.reader(job.source, inner, width),
                         plan.writer(job.out, inner, width), plan.axes(outer), plan.axes(inner), plan.axes(job.along()),
                         job.op, chains, {strip_size, per_layer, layers_per_cube, few_columns, span});
  });
}

}  // namespace cubist::ops::scanning
