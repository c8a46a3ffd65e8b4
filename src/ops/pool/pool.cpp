#include <cubist/ops/pool.hpp>

#include <cubist/ops/reduce.hpp>

#include <ranges>

#include "ops/pool/problem.hpp"

namespace cubist::ops {
namespace {

using namespace pooling;

constexpr std::int64_t reduced_taps = 65;

/// Plain windows for each axis, of which the last `pooled` are yet to be set.
AllWindows plain_windows(std::string_view op, const Dims& shape, const Dims& pooled) {
  if (pooled.size() == 0 || pooled.size() > shape.size()) {
    fail("{}: {} must have an entry for each of one or more last axes of {}", op, pooled.text(), shape.text());
  }
  AllWindows each;
  for (const std::int64_t extent : shape) each.push_back({.in = extent, .out = extent});
  return each;
}

AllWindows sliding_windows(std::string_view op, const Dims& shape, const Pooling& pooling) {
  AllWindows each = plain_windows(op, shape, pooling.window);
  const std::size_t count = pooling.window.size();
  for (std::size_t i = 0; i < count; ++i) {
    const auto entry = [&](std::string_view what, const Dims& list, std::int64_t least, std::int64_t otherwise) {
      if (list.size() == 0) return otherwise;
      if (list.size() != 1 && list.size() != count) {
        fail("{}: the {} {} does not go with the window {}", op, what, list.text(), pooling.window.text());
      }
      const std::int64_t value = list[list.size() == 1 ? 0 : i];
      if (value < least || value >> 31 != 0)
        fail("{}: the {} {} is not from {} to 2^31 - 1", op, what, list.text(), least);
      return value;
    };
    Windows& axis = each[shape.size() - count + i];
    axis.window = entry("window", pooling.window, 1, 1);
    axis.stride = entry("stride", pooling.stride, 1, axis.window);
    axis.padding = entry("padding", pooling.padding, 0, 0);
    axis.dilation = entry("dilation", pooling.dilation, 1, 1);
    if (axis.padding >= axis.span()) {
      fail("{}: a padding of {} would fill a window that spans {}", op, axis.padding, axis.span());
    }
    const std::int64_t room = axis.in + 2 * axis.padding - axis.span() + (pooling.ceil_mode ? axis.stride - 1 : 0);
    if (room < 0 || axis.in == 0) {
      fail("{}: a window that spans {} does not fit axis {} of {} with a padding of {}", op, axis.span(),
           shape.size() - count + i, shape.text(), axis.padding);
    }
    axis.out = std::min(room, axis.in + axis.padding - 1) / axis.stride + 1;
  }
  return each;
}

AllWindows adaptive_windows(std::string_view op, const Dims& shape, const Dims& extents) {
  AllWindows each = plain_windows(op, shape, extents);
  for (std::size_t i = 0; i < extents.size(); ++i) {
    Windows& axis = each[shape.size() - extents.size() + i];
    axis.out = extents[i];
    if (axis.out < 0 || axis.out >> 31 != 0 || (axis.in == 0 && axis.out > 0)) {
      fail("{}: a tensor of shape {} cannot be pooled to the extents {}", op, shape.text(), extents.text());
    }
    if (axis.out == 0) continue;
    axis.window = axis.stride = ceil_div(axis.in, axis.out);
    axis.is_uneven = axis.in % axis.out != 0;
  }
  return each;
}

Dims shape_of(const AllWindows& each) {
  Dims shape;
  for (const Windows& axis : each) shape.push_back(axis.out);
  return shape;
}

/// A new tensor whose axes are in the memory order of `model`'s.
AnyTensor empty_like(const Queue& queue, const AnyTensor& model, DType type, const Dims& shape) {
  AnyTensor dense = empty(queue, type, shape);
  if (model.is_contiguous() || std::ranges::contains(model.strides(), 0)) return dense;
  const auto place = [&](std::size_t axis) { return std::pair(-std::abs(model.strides()[axis]), axis); };
  Dims strides = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = 1;
    for (std::size_t other = 0; other < shape.size(); ++other)
      strides[axis] *= place(other) > place(axis) ? shape[other] : 1;
  }
  return {dense.buffer(), shape, strides};
}

/// Windows that are large, or are all there is of their axes, are a reduction of a view with an axis for each of their
/// own, unless they leave the input. Returns whether that was done.
bool pool_by_reducing(const Queue& queue, const Problem& problem) {
  std::size_t rank = 0;
  for (const Windows& axis : problem.axes) {
    if (axis.is_uneven || axis.leaves_input()) return false;
    rank += (axis.out > 1) + (axis.window > 1);
  }
  if (rank > Dims::max_rank || problem.taps() == 1 || (!problem.is_global() && problem.taps() < reduced_taps))
    return false;
  Dims shape, strides, reduced, out_shape, out_strides;
  for (const Windows& axis : problem.axes) {
    if (axis.out > 1) {
      shape.push_back(axis.out);
      strides.push_back(axis.stride * axis.in_step);
      out_shape.push_back(axis.out);
      out_strides.push_back(axis.out_step);
    }
    if (axis.window > 1) {
      reduced.push_back(std::ssize(shape));
      shape.push_back(axis.window);
      strides.push_back(axis.dilation * axis.in_step);
    }
  }
  reduce(queue, problem.kind == Kind::Max ? Reduction::Max : Reduction::Mean,
         AnyTensor(problem.input.buffer(), shape, strides, problem.input.offset()), reduced, {},
         AnyTensor(problem.output.buffer(), out_shape, out_strides, problem.output.offset()));
  return true;
}

/// Whether to pool the outermost of several axes on its own first. Large windows that overlap then cost their sides,
/// not their volume. And a CPU takes whole vectors along the last axis until little is left to gather there.
bool is_better_apart(const Problem& problem, const Device& device) {
  const auto overlaps_much = [](const Windows& axis) {
    return axis.windows_overlap() && 2 * axis.stride <= axis.window;
  };
  if (problem.taps() >= 49 && std::ranges::count_if(problem.axes, overlaps_much) > 1) return true;
  const Windows& last = problem.last();
  return !is_gpu_shaped(device) && (last.is_uneven || last.stride > 4) && problem.input.size() >= 4096 &&
         std::ranges::count_if(problem.axes, [](const Windows& axis) { return axis.window > 1; }) > 1;
}

void pool(const Queue& queue, Kind kind, const AnyTensor& input, const AllWindows& each, const AnyTensor& out) {
  if (out.size() == 0) return;
  const Problem problem(kind, input, out, each);
  if (problem.is_global() || !is_better_apart(problem, queue.device())) {
    if (pool_by_reducing(queue, problem)) return;
    return suits_tiles(problem) ? pool_in_tiles(queue, problem) : pool_in_loops(queue, problem);
  }

  AllWindows first = each, rest = each;
  const auto step_if_pooled = [&](std::size_t axis) {
    return each[axis].window > 1 ? std::abs(input.strides()[axis]) : -1;
  };
  const std::size_t chosen = std::ranges::max(std::views::iota(0UZ, each.size()), {}, step_if_pooled);
  for (std::size_t axis = 0; axis < each.size(); ++axis) {
    if (axis != chosen) first[axis] = {.in = each[axis].in, .out = each[axis].in};
  }
  rest[chosen] = {.in = each[chosen].out, .out = each[chosen].out};
  const AnyTensor partly =
      empty_like(queue, input, kind == Kind::Max ? input.type() : computed_type(input.type()), shape_of(first));
  pool(queue, kind, input, first, partly);
  pool(queue, kind, partly, rest, out);
}

/// One call, with its arguments checked.
class Request {
public:
  Request(std::string_view op, Kind kind, const Expression& input, const Pooling& pooling)
      : Request(op, kind, input, sliding_windows(op, input.shape(), pooling)) {}
  Request(std::string_view op, Kind kind, const Expression& input, const Dims& extents)
      : Request(op, kind, input, adaptive_windows(op, input.shape(), extents)) {}

  AnyTensor run(const Queue& queue) const {
    const AnyTensor input = stored(queue);
    AnyTensor out = empty_like(queue, input, input.type(), shape_of(each_));
    pool(queue, kind_, input, each_, out);
    return out;
  }

  void run(const Queue& queue, const AnyTensor& out) const {
    check_output(op_, out, shape_of(each_), input_.type());
    if (overlaps(input_, out)) return evaluate(queue, run(queue), out);
    pool(queue, kind_, stored(queue), each_, out);
  }

private:
  Request(std::string_view op, Kind kind, const Expression& input, const AllWindows& each)
      : op_(op), kind_(kind), input_(input), each_(each) {
    if (!is_float(input.type()) && (kind != Kind::Max || input.type() > DType::U64)) {
      fail("{}: the elements must be {}, not {}", op, kind == Kind::Max ? "real" : "floats", name(input.type()));
    }
  }

  AnyTensor stored(const Queue& queue) const {
    return input_.kind() == Expression::Kind::Tensor ? *input_.tensor() : evaluate(queue, input_);
  }

  std::string_view op_;
  Kind kind_;
  const Expression& input_;
  AllWindows each_;
};

Kind average_of(const Pooling& pooling) { return pooling.count_padding ? Kind::AverageWithPadding : Kind::Average; }

}  // namespace

Dims pooled_shape(const Dims& shape, const Pooling& pooling) {
  return shape_of(sliding_windows("pooled_shape", shape, pooling));
}

AnyTensor max_pool(const Queue& queue, const Expression& input, const Pooling& pooling) {
  return Request("max_pool", Kind::Max, input, pooling).run(queue);
}
void max_pool(const Queue& queue, const Expression& input, const Pooling& pooling, const AnyTensor& out) {
  Request("max_pool", Kind::Max, input, pooling).run(queue, out);
}

AnyTensor average_pool(const Queue& queue, const Expression& input, const Pooling& pooling) {
  return Request("average_pool", average_of(pooling), input, pooling).run(queue);
}
void average_pool(const Queue& queue, const Expression& input, const Pooling& pooling, const AnyTensor& out) {
  Request("average_pool", average_of(pooling), input, pooling).run(queue, out);
}

AnyTensor adaptive_max_pool(const Queue& queue, const Expression& input, const Dims& extents) {
  return Request("adaptive_max_pool", Kind::Max, input, extents).run(queue);
}
void adaptive_max_pool(const Queue& queue, const Expression& input, const Dims& extents, const AnyTensor& out) {
  Request("adaptive_max_pool", Kind::Max, input, extents).run(queue, out);
}

AnyTensor adaptive_average_pool(const Queue& queue, const Expression& input, const Dims& extents) {
  return Request("adaptive_average_pool", Kind::Average, input, extents).run(queue);
}
void adaptive_average_pool(const Queue& queue, const Expression& input, const Dims& extents, const AnyTensor& out) {
  Request("adaptive_average_pool", Kind::Average, input, extents).run(queue, out);
}

}  // namespace cubist::ops
