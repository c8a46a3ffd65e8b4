#include "ops/sort/task.hpp"

#include "ops/scan/lanes.hpp"

namespace cubist::ops::sorting {
namespace {

/// Row-major, but with the axis innermost.
Dims packed_strides(const Dims& shape, std::size_t axis) {
  Dims strides = shape;
  std::int64_t step = shape[axis];
  for (std::size_t other = shape.size(); other-- > 0;) {
    strides[other] = other == axis ? 1 : std::exchange(step, step * shape[other]);
  }
  return strides;
}

}  // namespace

Dims Task::shape(std::int64_t along) const {
  Dims result = keys.shape();
  result[axis] = along;
  return result;
}

AnyTensor Task::packed(DType type, std::int64_t along) const {
  return {scratch(queue, type, rows() * along), shape(along), packed_strides(shape(along), axis)};
}

bool Task::is_packed(const AnyTensor& tensor) const {
  const Dims strides = packed_strides(keys.shape(), axis);
  for (std::size_t i = 0; i < strides.size(); ++i) {
    if (keys.shape()[i] != 1 && tensor.strides()[i] != strides[i]) return false;
  }
  return tensor.shape() == keys.shape();
}

Strided strided(const Task& task) {
  Plan plan(task.shape(1));
  InlineVector<AnyTensor, 4> heads;
  const auto add = [&]<class T>(const AnyTensor& tensor) -> Rows<T> {
    const auto operand = static_cast<std::uint8_t>(plan.write(heads.emplace_back(tensor.sliced(task.axis, 0, 1))));
    const auto stride = static_cast<std::uint64_t>(tensor.strides()[task.axis]);
    return {tensor.buffer(), tensor.offset(), stride == 1 ? std::nullopt : std::optional<U64>(stride), operand};
  };
  const auto input = [&](const AnyTensor& tensor) { return add.operator()<const Any>(tensor); };
  const auto output = [&](const AnyTensor& tensor) { return add.operator()<Any>(tensor); };
  // Braces evaluate in order, so the plan has every tensor before it is asked for its axes.
  return {task.order,
          task.length(),
          task.kept(),
          input(task.keys),
          task.values.transform(input),
          task.out_keys.transform(output),
          task.out_values.transform(output),
          plan.axes(plan.group(all_axes, 0))};
}

AnyVec Strided::ordered(const Offsets& row, const Index& index, unsigned width) const {
  if (!keys.stride) return order(load_run(keys.data, keys.position(row, index), width));
  const auto each = scanning::tabulate(width, [&](unsigned i) { return keys[row, index + i]; });
  return order(concat(each));
}

Any Strided::value(const Offsets& row, const Index& index) const {
  const DType type = out_values->data.type();
  return values ? cast((*values)[row, index], type) : cast(index, type);
}

void Strided::move(const Offsets& row, const Index& index, const Index& place) const {
  if (out_keys) (*out_keys)[row, place] = keys[row, index];
  if (out_values) (*out_values)[row, place] = value(row, index);
}

void run(const Task& task) {
  if (!try_selection(task) && !try_short_rows(task)) sort_long_rows(task);
}

bool ranks_in_cubes(const Device& device) { return is_gpu_shaped(device) && device.properties().features.planes; }

unsigned items_that_fit(const Device& device, unsigned units, std::size_t bytes, unsigned most) {
  // Each plane has a counter for each digit, and a cube keeps a little more for its own scans and offsets.
  const std::size_t counters = (units / device.properties().plane_size + 3) * radix * sizeof(unsigned);
  const std::size_t room = std::max(device.properties().max_shared_bytes, counters) - counters;
  return static_cast<unsigned>(std::min<std::size_t>(room / (units * bytes), most));
}

}  // namespace cubist::ops::sorting
