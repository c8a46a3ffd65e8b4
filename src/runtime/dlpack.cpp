#include <cubist/dlpack.hpp>

#include <cubist/ir/type.hpp>

#include "runtime/capture.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

/// Codes that DLPack's header has only from version 1.1 on.
enum NewerCode : std::uint8_t { Truth = 6, Float8E4M3 = 10, Float8E5M2 = 12, Float8E8M0 = 14, Float4E2M1 = 17 };

std::optional<DLDataType> find_dlpack_type(DType dtype) {
  const ir::Type type = dtype;
  const auto bits = static_cast<std::uint8_t>(8 * type.size());
  switch (dtype) {
  case DType::Bool: return {{Truth, bits, 1}};
  case DType::BF16: return {{kDLBfloat, bits, 1}};
  case DType::E4M3: return {{Float8E4M3, bits, 1}};
  case DType::E5M2: return {{Float8E5M2, bits, 1}};
  case DType::UE8M0: return {{Float8E8M0, bits, 1}};
  case DType::E2M1x2: return {{Float4E2M1, 4, 2}};
  default: break;
  }
  if (type.is(ir::Minifloat)) return std::nullopt;
  const DLDataTypeCode code = type.is_float()        ? kDLFloat
                              : type.is(ir::Complex) ? kDLComplex
                              : type.is_signed()     ? kDLInt
                                                     : kDLUInt;
  return {{static_cast<std::uint8_t>(code), bits, 1}};
}

bool is_same(DLDataType a, DLDataType b) { return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes; }

DLDevice dlpack_device(const Device& device) {
  if (device.properties().features.host_memory) return {kDLCPU, 0};
  const std::string& name = device.name();
  const bool is_cuda = name.starts_with("cuda:");
  if (!is_cuda && !name.starts_with("hip:")) fail("DLPack cannot describe the memory of {}", name);
  return {is_cuda ? kDLCUDA : kDLROCM, std::stoi(name.substr(name.find(':') + 1))};
}

void check_device(const Device& device, const DLTensor& tensor) {
  const DLDevice here = dlpack_device(device);
  if (here.device_type == kDLCPU
          ? tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost
          : tensor.device.device_type != here.device_type || tensor.device.device_id != here.device_id) {
    fail("the DLPack tensor is on device {} of type {}, which is not {}", tensor.device.device_id,
         static_cast<int>(tensor.device.device_type), device.name());
  }
}

void check_elements(DLDataType given, DType type) {
  if (!is_same(given, dlpack_type(type))) {
    fail("the DLPack tensor has type code {} with {} bits and {} lanes, which is not {}", given.code, given.bits,
         given.lanes, name(type));
  }
}

/// Fills in the geometry, and returns how many elements lie from the lowest address to the highest.
std::size_t read_geometry(const DLTensor& tensor, detail::ForeignTensor& result) {
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    if (tensor.shape[axis] < 0) fail("the DLPack tensor has an extent of {}", tensor.shape[axis]);
    result.shape.push_back(tensor.shape[axis]);
    result.strides.push_back(0);
  }
  std::int64_t count = 1;
  std::int64_t span = 1;
  for (std::size_t axis = result.shape.size(); axis-- > 0;) {
    const std::int64_t stride = result.strides[axis] = tensor.strides ? tensor.strides[axis] : count;
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(count, result.shape[axis], &count) ||
        __builtin_mul_overflow(stride, result.shape[axis] - 1, &reach) ||
        (reach < 0 ? __builtin_sub_overflow(span, reach, &span) : __builtin_add_overflow(span, reach, &span))) {
      fail("the DLPack tensor of shape {} reaches over 2^63 elements", result.shape.text());
    }
    if (reach < 0) result.offset -= reach;
  }
  if (count == 0) result.offset = 0;
  return count == 0 ? 0 : static_cast<std::size_t>(span);
}

/// Its memory has no owner yet.
detail::ForeignTensor locate(const Device& device, const DLTensor& tensor, DType type) {
  check_device(device, tensor);
  detail::ForeignTensor result;
  const std::size_t size = element_bytes(type);
  const std::size_t bytes = detail::checked_bytes(read_geometry(tensor, result), size);
  const std::uintptr_t start =
      reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset - result.offset * size;
  if (start % size != 0) fail("the DLPack tensor's data at {:#x} is not aligned to {} bytes", start, size);
  if (bytes > 0 && !tensor.data) fail("the DLPack tensor of shape {} has no data", result.shape.text());
  result.memory = {.device = &device.state(), .address = bytes == 0 ? 0 : start, .bytes = bytes};
  return result;
}

struct Export {
  DLManagedTensor managed;
  detail::ForeignTensor tensor;
  Queue queue;
};

}  // namespace

DLDataType dlpack_type(DType type) {
  if (const auto found = find_dlpack_type(type)) return *found;
  fail("DLPack has no type that is stored as {} is", name(type));
}

DType type_of(DLDataType type) {
  using enum DType;
  static const auto known = [] {
    std::vector<std::pair<DLDataType, DType>> pairs;
    for (const DType each :
         {F32, BF16, F16, F64, I64, I32, I16, I8, U64, U32, U16, U8, Bool, E4M3, E5M2, UE8M0, E2M1x2, C32, C64}) {
      pairs.emplace_back(dlpack_type(each), each);
    }
    return pairs;
  }();
  for (const auto& [theirs, ours] : known) {
    if (is_same(theirs, type)) return ours;
  }
  fail("cubist has no type for DLPack's code {} with {} bits and {} lanes", type.code, type.bits, type.lanes);
}

Device device_of(const DLManagedTensor& tensor) { return device_of(tensor.dl_tensor.device); }

Device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return Device::open("cpu");
  if (device.device_type == kDLCUDA) return Device::open(fmt::format("cuda:{}", device.device_id));
  if (device.device_type == kDLROCM) return Device::open(fmt::format("hip:{}", device.device_id));
  fail("cubist has no device of DLPack's type {}", static_cast<int>(device.device_type));
}

detail::ForeignTensor detail::import_dlpack(const Device& device, DLManagedTensor* tensor, DType type) {
  if (!tensor) fail("the DLPack tensor is null");
  check_elements(tensor->dl_tensor.dtype, type);

  // It becomes ours only once nothing more can fail.
  struct Owner {
    DLManagedTensor* tensor = nullptr;
    ~Owner() {
      if (tensor && tensor->deleter) tensor->deleter(tensor);
    }
  };
  const auto owner = std::make_shared<Owner>();
  ForeignTensor result = locate(device, tensor->dl_tensor, type);
  result.memory = device.borrow(Buffer<std::byte>(result.memory).native(), result.memory.bytes, owner).memory();
  owner->tensor = tensor;
  return result;
}

AnyTensor view_dlpack(const Device& device, const DLTensor& tensor, std::shared_ptr<void> keep) {
  const DType type = type_of(tensor.dtype);
  detail::ForeignTensor view = locate(device, tensor, type);
  // Only a driver on the host has to be told of it. With no Allocation, there are no uses to order.
  if (!device.properties().is_gpu && view.memory.bytes > 0) {
    device.state().driver->adopt(view.memory.address, view.memory.bytes);
  }
  view.memory.owner = std::shared_ptr<detail::Allocation>(std::move(keep), nullptr);
  return {AnyBuffer(Buffer<std::byte>(std::move(view.memory)), type), view.shape, view.strides, view.offset};
}

DLManagedTensor* detail::export_dlpack(const Queue& queue, const ForeignTensor& tensor, DType type) {
  Capture::refuse(queue.state(), "export a tensor from");
  queue.state().device.require_own(tensor.memory, "the tensor");
  auto exported =
      std::make_unique<Export>(Export{{.dl_tensor = {.device = dlpack_device(queue.device())}}, tensor, queue});
  ForeignTensor& kept = exported->tensor;
  exported->managed = {
      .dl_tensor = {.data = reinterpret_cast<void*>(kept.memory.address + kept.offset * ir::Type(type).size()),
                    .device = dlpack_device(queue.device()),
                    .ndim = static_cast<int>(kept.shape.size()),
                    .dtype = dlpack_type(type),
                    .shape = &kept.shape[0],
                    .strides = &kept.strides[0]},
      .manager_ctx = exported.get(),
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  // The consumer may write.
  const Submission ordered(*queue.state().timeline, {{&kept.memory, true}});
  return &exported.release()->managed;
}

}  // namespace cubist
