#include "ops/common.hpp"

#include <atomic>
#include <cstdlib>
#include <limits>

#include "ops/inline_vector.hpp"

namespace cubist::ops {
namespace {

std::atomic<bool> host_is_gpu_shaped = false;

/// True if each axis steps over all that the axes with shorter strides reach. Few tensors without repeats fail this.
bool has_distinct_elements(const AnyTensor& tensor) {
  if (tensor.size() == 0) return true;
  const Dims& shape = tensor.shape();
  const auto step = [&](std::size_t axis) { return std::abs(tensor.strides()[axis]); };
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    std::int64_t reach = 0;
    for (std::size_t other = 0; other < shape.size(); ++other) {
      if (other != axis && shape[other] > 1 && step(other) <= step(axis)) reach += (shape[other] - 1) * step(other);
    }
    if (step(axis) <= reach) return false;
  }
  return true;
}

}  // namespace

std::size_t checked_axis(std::string_view op, std::int64_t axis, const Dims& shape) {
  const auto rank = static_cast<std::int64_t>(shape.size());
  if (axis < -rank || axis >= rank) fail("{}: a tensor of shape {} has no axis {}", op, shape.text(), axis);
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

AxisSet checked_axes(std::string_view op, const Dims& axes, const Dims& shape) {
  AxisSet set = 0;
  for (const std::int64_t given : axes) {
    const std::size_t axis = checked_axis(op, given, shape);
    if ((set >> axis & 1) != 0) fail("{}: the axes {} name axis {} twice", op, axes.text(), axis);
    set |= 1U << axis;
  }
  return set;
}

void check_output(std::string_view op, const AnyTensor& out, const Dims& shape) {
  if (out.shape() != shape) fail("{}: the output has the shape {}, not {}", op, out.shape().text(), shape.text());
  if (!has_distinct_elements(out)) {
    fail("{}: the elements of an output of shape {} and strides {} may share memory", op, shape.text(),
         out.strides().text());
  }
}

void check_output(std::string_view op, const AnyTensor& out, const Dims& shape, DType type) {
  if (out.type() != type) fail("{}: the output has the type {}, not {}", op, name(out.type()), name(type));
  check_output(op, out, shape);
}

void check_castable(std::string_view op, DType from, DType to) {
  if ((from == DType::E2M1x2) == (to == DType::E2M1x2)) return;
  fail("{}: cannot cast {} to {}, since an e2m1x2 holds two values", op, name(from), name(to));
}

void check_holds(std::string_view op, DType type, std::int64_t greatest) {
  const std::size_t bits = 8 * element_bytes(type) - (is_unsigned(type) ? 0 : 1);
  if (!is_integer(type) || (bits < 63 && greatest >> bits > 0)) {
    fail("{}: an output of {} cannot hold the integers up to {}", op, name(type), greatest);
  }
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = shape[axis + shape.size() - shorter.size()];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != extent && shorter[axis] != 1)
      fail("the shapes {} and {} do not broadcast", a.text(), b.text());
  }
  return shape;
}

std::int64_t element_count(const Dims& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// Compares an expression's tensors with an output.
class Overlap {
public:
  Overlap(const AnyTensor& out, bool allows_same_place)
      : out_(out),
        bytes_(bytes_of(out.buffer(), out.shape(), out.strides(), out.offset())),
        allows_same_place_(allows_same_place) {}

  bool with(const Expression& input) {
    if (input.kind_ == Expression::Kind::Apply) {
      // Each shared part is searched once.
      if (std::ranges::contains(seen_, input.operands_.get())) return false;
      if (!seen_.is_full()) seen_.push_back(input.operands_.get());
      return std::ranges::any_of(input.operands(), [&](const Expression& operand) { return with(operand); });
    }
    if (input.buffer_.empty() || input.buffer_.memory().device != out_.buffer().memory().device) return false;
    const Bytes read = bytes_of(input.buffer_, input.shape_, input.strides_, input.offset_);
    if (input.kind_ == Expression::Kind::Table)
      return bytes_.meets({read.first, read.first + input.buffer_.size_bytes()});
    return bytes_.meets(read) && !(allows_same_place_ && read == bytes_ && has_same_strides(input));
  }

private:
  struct Bytes {
    std::uint64_t first = 0, end = 0;

    bool meets(const Bytes& other) const { return first < other.end && other.first < end; }
    bool operator==(const Bytes&) const = default;
  };

  static Bytes bytes_of(const AnyBuffer& buffer, const Dims& shape, const Dims& strides, std::int64_t offset) {
    if (std::ranges::contains(shape, 0)) return {};
    std::int64_t lowest = offset, highest = offset;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      (strides[axis] < 0 ? lowest : highest) += (shape[axis] - 1) * strides[axis];
    }
    const std::uint64_t size = element_bytes(buffer.type());
    return {buffer.memory().address + lowest * size, buffer.memory().address + (highest + 1) * size};
  }

  bool has_same_strides(const Expression& input) const {
    if (input.rank() > out_.rank() || element_bytes(input.type_) != element_bytes(out_.type())) return false;
    const std::size_t missing = out_.rank() - input.rank();
    for (std::size_t axis = 0; axis < out_.rank(); ++axis) {
      if (out_.shape()[axis] == 1) continue;
      if (axis < missing || input.shape_[axis - missing] == 1) return false;
      if (input.strides_[axis - missing] != out_.strides()[axis]) return false;
    }
    return true;
  }

  const AnyTensor& out_;
  Bytes bytes_;
  bool allows_same_place_;
  InlineVector<const Expression*, 256> seen_;
};

bool overlaps(const Expression& input, const AnyTensor& out) { return Overlap(out, false).with(input); }
bool overlaps_elsewhere(const Expression& input, const AnyTensor& out) { return Overlap(out, true).with(input); }

AnyBuffer scratch(const Queue& queue, DType type, std::size_t count) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes(type), &bytes)) {
    fail<OutOfMemory>("{} elements of {} have 2^64 bytes or more", count, name(type));
  }
  return {queue.empty<std::byte>(bytes), type};
}

bool is_gpu_shaped(const Device& device) {
  const DeviceProperties& properties = device.properties();
  return properties.is_gpu || !properties.features.host_memory || host_is_gpu_shaped.load(std::memory_order_relaxed);
}

ForceShape::ForceShape(bool gpu_shaped) : before_(host_is_gpu_shaped.exchange(gpu_shaped)) {}
ForceShape::~ForceShape() { host_is_gpu_shaped = before_; }

Grid grid_of(const Device& device, std::int64_t cubes, const Dim3& units) {
  const std::int64_t most = device.properties().max_cube_count.x;
  if (cubes <= most) return {cubes, units};
  const std::int64_t rows = ceil_div(cubes, most);
  return {{ceil_div(cubes, rows), rows}, units};
}

}  // namespace cubist::ops
