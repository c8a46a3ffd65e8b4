#include "backends/cuda/tensor_maps.hpp"

#include <array>
#include <bit>

#include "backends/cuda/api.hpp"
#include "targets/ptx/matrix.hpp"

namespace cubist::backends::cuda {
namespace {

using targets::ptx::TensorMapParameter;

struct alignas(64) Descriptor {
  std::array<std::byte, 128> bytes;
};

/// A copy cares only for an element's size, and for what NaN is in it.
TensorMapType driver_type(DType type) {
  using enum TensorMapType;
  const std::size_t size = ir::Type(type).size();
  if (!ir::Type(type).is_float()) return size == 1 ? U8 : size == 2 ? U16 : size == 4 ? U32 : U64;
  return type == DType::BF16 ? BF16 : size == 2 ? F16 : size == 4 ? F32 : F64;
}

void encode(Descriptor& descriptor, const TensorMapParameter& map, std::span<const std::uint64_t> arguments) {
  const ir::TensorMapLayout& layout = map.layout;
  const auto rank = static_cast<unsigned>(layout.axes.size());
  const auto operand = [&](std::size_t i) { return arguments[static_cast<std::size_t>(map.slots[i])]; };
  const std::uint64_t size = ir::Type(map.type).size();

  // The driver lists the innermost axis first, and leaves it out of the strides and the corners.
  std::array<std::uint64_t, ir::max_tensor_rank> shape{};
  std::array<std::uint64_t, ir::max_tensor_rank> strides{};
  std::array<unsigned, ir::max_tensor_rank> box{};
  std::array<unsigned, ir::max_tensor_rank> steps{};
  std::array<int, ir::max_tensor_rank> lower{};
  std::array<int, ir::max_tensor_rank> upper{};
  for (unsigned i = 0; i < rank; ++i) {
    const unsigned axis = rank - 1 - i;
    shape[i] = operand(2 + axis);
    steps[i] = static_cast<unsigned>(layout.axes[axis].step);
    box[i] = static_cast<unsigned>(layout.axes[axis].box) * steps[i];
    if (i == 0) continue;
    strides[i - 1] = operand(2 + rank + axis) * size;
    lower[i - 1] = static_cast<int>(layout.axes[axis].lower);
    upper[i - 1] = static_cast<int>(layout.axes[axis].upper);
  }
  const DevicePointer address = operand(0) + operand(1) * size;
  const int swizzle = std::bit_width(static_cast<unsigned>(layout.swizzle / 32));
  constexpr int no_interleave = 0;
  constexpr int fetch_128_bytes = 2;
  const int fill = layout.nan_fill ? 1 : 0;
  check(layout.pixels == 0
            ? api().encode_tiled(&descriptor, driver_type(map.type), rank, address, shape.data(), strides.data(),
                                 box.data(), steps.data(), no_interleave, swizzle, fetch_128_bytes, fill)
            : api().encode_im2col(&descriptor, driver_type(map.type), rank, address, shape.data(), strides.data(),
                                  lower.data(), upper.data(), box[0], static_cast<unsigned>(layout.pixels),
                                  steps.data(), no_interleave, swizzle, fetch_128_bytes, fill),
        "encode a tensor map");
}

class MappedProgram final : public GpuProgram {
public:
  MappedProgram(Context context, ModuleHandle module, const targets::Code& code, std::vector<TensorMapParameter> maps)
      : GpuProgram(context, module, code), maps_(std::move(maps)) {}

  void launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const override {
    // The driver copies the parameters before it returns, so their room is reused.
    thread_local std::vector<Descriptor> descriptors;
    thread_local std::vector<void*> parameters;
    descriptors.resize(maps_.size());
    parameters.clear();
    for (const std::uint64_t& slot : arguments) parameters.push_back(const_cast<std::uint64_t*>(&slot));
    for (std::size_t i = 0; i < maps_.size(); ++i) {
      encode(descriptors[i], maps_[i], arguments);
      parameters.push_back(&descriptors[i]);
    }
    send(stream, cubes, parameters.data(), nullptr);
  }

private:
  std::vector<TensorMapParameter> maps_;
};

}  // namespace

std::unique_ptr<GpuProgram> make_program(Context context, ModuleHandle module, const targets::Code& code) {
  std::vector<TensorMapParameter> maps = TensorMapParameter::find_all(code.text);
  if (maps.empty()) return std::make_unique<GpuProgram>(context, module, code);
  return std::make_unique<MappedProgram>(context, module, code, std::move(maps));
}

}  // namespace cubist::backends::cuda
