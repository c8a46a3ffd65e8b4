// What every family of operations asks about its arguments and its device.
#pragma once

#include <string_view>

#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

/// A set of a tensor's axes: bit i stands for axis i.
using AxisSet = unsigned;
inline constexpr AxisSet all_axes = (1U << Dims::max_rank) - 1;

// In these, `op` is the name that an Error's message starts with.

/// The axis as counted from the start, where a negative one counts from the end.
std::size_t checked_axis(std::string_view op, std::int64_t axis, const Dims& shape);
/// The same for several, none of which may be named twice.
AxisSet checked_axes(std::string_view op, const Dims& axes, const Dims& shape);
/// Requires the shape, and that no two elements of `out` share their memory.
void check_output(std::string_view op, const AnyTensor& out, const Dims& shape);
/// The same, and requires the type too.
void check_output(std::string_view op, const AnyTensor& out, const Dims& shape, DType type);
/// Requires an integer type that holds indices or counts up to `greatest`.
void check_holds(std::string_view op, DType type, std::int64_t greatest);

/// Requires that a tensor of one type can become one of the other, with the same shape.
void check_castable(std::string_view op, DType from, DType to);

/// The shape that both broadcast to. Throws an Error, which shows them, if there is none.
Dims broadcast_shapes(const Dims& a, const Dims& b);
/// The product of a valid shape.
std::int64_t element_count(const Dims& shape);

/// Whether writing `out` may change what `input` reads.
bool overlaps(const Expression& input, const AnyTensor& out);
/// The same, but for each element that is read only for its own place in `out`, as in `x = x + 1`.
bool overlaps_elsewhere(const Expression& input, const AnyTensor& out);

/// Room for an operation's own use. Drop it once the launches are sent: the pool keeps their order.
AnyBuffer scratch(const Queue& queue, DType type, std::size_t count);

/// Whether to run kernels that are shaped for a GPU, with many units that each do little, or those for a CPU.
bool is_gpu_shaped(const Device& device);

/// For tests: while one lives, `is_gpu_shaped` gives this for devices that run on the host.
class [[nodiscard]] ForceShape {
public:
  explicit ForceShape(bool gpu_shaped);
  ForceShape(const ForceShape&) = delete;
  ForceShape& operator=(const ForceShape&) = delete;
  ~ForceShape();

private:
  bool before_;
};

constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t size) { return count / size + (count % size != 0); }

/// A grid of at least `cubes` cubes, which has a second axis if the device's first is too short. The kernel takes the
/// linear `cube_pos()`, and must ignore those that are left over.
Grid grid_of(const Device& device, std::int64_t cubes, const Dim3& units);

}  // namespace cubist::ops
