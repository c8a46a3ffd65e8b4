// Writing and adding values at the places that indices name.
#include <cubist/ops/indexing.hpp>

#include "ops/map/kernels.hpp"
#include "ops/tensors/indexed.hpp"

namespace cubist::ops {
namespace {

/// Each unit takes one vector.
void scatter_flat(const Reader& indices, const Reader& values, const Writer& out, const Axes& axes, Any bound, Any step,
                  bool adds) {
  const Index position = (cube_pos() * cube_dim() + unit_pos()) * values.width();
  if_ (position >= axes.count()) return;
  const Offsets at = axes.offsets(position);
  const Any index = indices.read_one(at);
  const AnyVec given = values.read(at, out.type());
  if_ (!is_inside(index, bound)[0]) return;
  const Offsets to = out.moved(at, cast<Index>(index) * cast<Index>(step));
  adds ? out.add_atomically(to, given) : out.write(to, given);
}

/// How a CPU's cubes share the output, so that each element has one owner and needs no atomic op: along x by `length`
/// columns, along y by `span` indices, and along z by `height` rows.
struct Shares {
  Index length, span, height;
};

void scatter_owned(const Reader& indices, const Reader& values, const Writer& out, const Axes& rows, const Axes& along,
                   const Axes& columns, Any bound, Any step, Shares shares, bool is_one_index_a_row, bool adds) {
  const Index first_column = cube_pos(Axis::X) * shares.length, first_row = cube_pos(Axis::Z) * shares.height;
  const Index end_column = min(first_column + shares.length, columns.count());
  const auto if_owned = [&](const Offsets& at, const auto& body) {
    const Any index = indices.read_one(at);
    const Bool is_own = cast<Index>(index) - cube_pos(Axis::Y) * shares.span < shares.span;
    if_ (is_inside(index, bound)[0] & is_own) body(cast<Index>(index) * cast<Index>(step));
  };
  const auto update = [&](const Offsets& at, const Index& distance) {
    const Offsets to = out.moved(at, distance);
    const Any given = values.read_one(at, out.type());
    const auto no_bounds_checks = unchecked();
    out.write(to, adds ? out[to] + given : given);
  };
  const auto for_columns = [&](const Offsets& start, const auto& body) {
    if (cube_dim() == 1) return body(start);
    for_lanes(first_column, end_column, [&](const Index& column) { body(start + columns.offsets(column)); });
  };
  for (const Index row : range(first_row, min(first_row + shares.height, rows.count()))) {
    const Offsets origin = rows.offsets(row);
    for (const Index i : range(along.count())) {
      const Offsets start = origin + along.offsets(i);
      if (is_one_index_a_row) {
        if_owned(start, [&](const Index& by) { for_columns(start, [&](const Offsets& at) { update(at, by); }); });
      } else {
        for_columns(start, [&](const Offsets& at) { if_owned(at, [&](const Index& by) { update(at, by); }); });
      }
    }
  }
}

/// A scatter whose arguments have been checked and laid out.
struct Laid {
  const Queue& queue;
  const Indexed& target;
  const Plan& plan;
  Plan::Source indices, values;
  std::size_t out;
  bool adds;

  bool has_one_index(const Group& along) const {
    for (std::size_t operand = indices.first_operand; operand < indices.end_operand; ++operand) {
      if (plan.stride(operand, along) != 0) return false;
    }
    return true;
  }
};

void on_gpu(const Laid& laid) {
  const auto& [queue, target, plan, indices, values, out, adds] = laid;
  const Group group = plan.group(all_axes, out);
  const auto fills_a_load =
      static_cast<unsigned>(queue.device().properties().load_bytes / element_bytes(target.tensor.type()));
  const bool takes_vectors = laid.has_one_index(group) && plan.stride(out, group) == 1;
  const unsigned width = takes_vectors ? plan.whole_width(group, std::min(fills_a_load, target.step_alignment())) : 1;
  constexpr unsigned units = 256;
  launch<scatter_flat>(queue, grid_of(queue.device(), ceil_div(group.count(), units * width), units),
                       plan.reader(indices, group, 1), plan.reader(values, group, width),
                       plan.writer(out, group, width), plan.axes(group), target.bound(), target.step(), adds);
}

void on_cpu(const Laid& laid) {
  const auto& [queue, target, plan, indices, values, out, adds] = laid;
  const Group along = plan.group_in_order(target.along), fixed = plan.group(~target.along, out);
  const bool has_columns = fixed.last_extent() >= 4 && std::abs(plan.stride(out, fixed)) < std::abs(target.stride);
  const std::size_t split = fixed.rank() - (has_columns ? 1 : 0);
  const Group rows = fixed.part(0, split), columns = fixed.part(split, fixed.rank());
  const bool is_one_index_a_row = laid.has_one_index(columns);

  const std::int64_t threads = queue.device().properties().processors, lanes = cpu_lanes(plan, queue.device());
  const std::int64_t height = ceil_div(4096, along.count() * columns.count()), bands = ceil_div(rows.count(), height);
  const std::int64_t wanted = ceil_div(threads, bands);
  // Each range of indices reads them all, which pays only if an index stands for many values.
  const bool shares_indices = is_one_index_a_row && columns.count() >= 16 && along.count() >= 4 * threads;
  const std::int64_t span = ceil_div(target.extent, shares_indices ? wanted : 1);
  const std::int64_t length = ceil_div(ceil_div(columns.count(), shares_indices ? 1 : wanted), lanes) * lanes;
  const Grid grid{{ceil_div(columns.count(), length), ceil_div(target.extent, span), bands}, has_columns ? lanes : 1};
  launch<scatter_owned>(queue, grid, plan.reader(indices, columns, 1), plan.reader(values, columns, 1),
                        plan.writer(out, columns, 1), plan.axes(rows), plan.axes(along), plan.axes(columns),
                        target.bound(), target.step(), {length, span, height}, is_one_index_a_row, adds);
}

void scatter_to(std::string_view op, const Queue& queue, const Expression& values, Indexed target, bool adds) {
  const AnyTensor& out = target.tensor;
  check_output(op, out, out.shape());
  const DType type = out.type();
  const bool can_add = is_integer(type) || (type >= DType::F16 && type <= DType::F64 && type != DType::TF32);
  if (adds && !can_add) fail("{}: adds integers, f16, bf16, flex32, f32 or f64, not {}", op, name(type));
  check_castable(op, values.type(), type);
  values.broadcast(target.shape);  // Throws unless they fit.
  if (element_count(target.shape) == 0 || target.extent == 0) return;

  if (overlaps(target.indices, out)) target.indices = evaluate(queue, target.indices);
  const Expression given = overlaps(values, out) ? evaluate(queue, values) : values;
  const AnyTensor firsts(out.buffer(), target.shape, target.strides, out.offset());
  Plan plan(target.shape);
  const Laid laid{queue, target, plan, plan.read(target.indices), plan.read(given), plan.write(firsts), adds};
  is_gpu_shaped(queue.device()) ? on_gpu(laid) : on_cpu(laid);
}

}  // namespace

void scatter(const Queue& queue, const Expression& values, std::int64_t axis, const Expression& indices,
             const AnyTensor& out) {
  scatter_to("scatter", queue, values, Indexed::by_elements("scatter", out, axis, indices), false);
}

void scatter_add(const Queue& queue, const Expression& values, std::int64_t axis, const Expression& indices,
                 const AnyTensor& out) {
  scatter_to("scatter_add", queue, values, Indexed::by_elements("scatter_add", out, axis, indices), true);
}

void put(const Queue& queue, const Expression& values, std::int64_t axis, const AnyTensor& indices,
         const AnyTensor& out) {
  scatter_to("put", queue, values, Indexed::by_slices("put", out, axis, indices), false);
}

void put_add(const Queue& queue, const Expression& values, std::int64_t axis, const AnyTensor& indices,
             const AnyTensor& out) {
  scatter_to("put_add", queue, values, Indexed::by_slices("put_add", out, axis, indices), true);
}

}  // namespace cubist::ops
