// DLPack's C exchange API, through which a Python library lends its tensors, its stream and its allocator with no call
// into Python. The structs are declared here because <dlpack/dlpack.h> has them only from version 1.2 on.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <mutex>
#include <unordered_map>

#include <cubist/dlpack.hpp>

namespace cubist::detail {

struct DLVersion {
  std::uint32_t major = 1;
  std::uint32_t minor = 1;
};

/// `DLManagedTensorVersioned`.
struct VersionedTensor {
  DLVersion version;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  std::uint64_t flags = 0;
  DLTensor tensor;
};

/// `DLPackExchangeAPI`. Each function returns 0, or else has set a Python exception; `allocate` calls `complain`.
struct ExchangeApi {
  DLVersion version;
  const ExchangeApi* older;
  int (*allocate)(DLTensor* like, VersionedTensor** made, void* context,
                  void (*complain)(void* context, const char* kind, const char* message));
  int (*share)(void* object, VersionedTensor** shared);
  int (*wrap)(VersionedTensor* taken, void** object);
  int (*describe)(void* object, DLTensor* described);  ///< May be null.
  int (*current_stream)(DLDeviceType type, std::int32_t index, void** stream);
};

/// The API of an array's library, or null if it offers none that we can use.
inline const ExchangeApi* exchange_api(nanobind::handle array) {
  static std::map<PyObject*, const ExchangeApi*> by_type;  // Guarded by the GIL.
  const nanobind::handle type = array.type();
  if (const auto found = by_type.find(type.ptr()); found != by_type.end()) return found->second;

  const ExchangeApi* api = nullptr;
  const nanobind::object capsule = nanobind::getattr(type, "__dlpack_c_exchange_api__", nanobind::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) {
    api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  }
  while (api && api->version.major != DLVersion().major) api = api->older;
  // The reference keeps another type from taking this one's address.
  return by_type[type.inc_ref().ptr()] = api && api->describe ? api : nullptr;
}

/// Takes memory from the library, so that there is one cache of it on the device, and a captured graph owns its own.
class ExchangeAllocator final : public Allocator {
public:
  ExchangeAllocator(const ExchangeApi& api, DLDevice device) : api_(api), device_(device) {}

  void* allocate(std::size_t bytes) override {
    auto length = static_cast<std::int64_t>(bytes);
    DLTensor like{.device = device_, .ndim = 1, .dtype = {kDLUInt, 8, 1}, .shape = &length};
    VersionedTensor* made = nullptr;
    std::string reason;
    const auto note = [](void* to, const char* /*kind*/, const char* text) { *static_cast<std::string*>(to) = text; };
    if (api_.allocate(&like, &made, &reason, note) != 0) throw OutOfMemory(reason);
    void* const pointer = static_cast<std::byte*>(made->tensor.data) + made->tensor.byte_offset;
    const std::scoped_lock lock(mutex_);
    held_.emplace(pointer, made);
    return pointer;
  }

  void release(void* pointer) noexcept override {
    std::unique_lock lock(mutex_);
    VersionedTensor* const made = held_.extract(pointer).mapped();
    lock.unlock();
    made->deleter(made);
  }

private:
  const ExchangeApi& api_;
  DLDevice device_;
  std::mutex mutex_;
  std::unordered_map<void*, VersionedTensor*> held_;
};

inline void* first_element(const AnyTensor& tensor) {
  return tensor.buffer().bytes().native() + tensor.offset() * static_cast<std::int64_t>(element_bytes(tensor.type()));
}

/// One of the library's own tensors, which keeps the buffer alive.
inline nanobind::object wrap_tensor(const ExchangeApi& api, DLDevice device, const AnyTensor& tensor) {
  struct Shared : VersionedTensor {
    AnyTensor kept;
  };
  const DLDataType type = dlpack_type(tensor.type());
  auto* const shared = new Shared{{.tensor = {.device = device}}, tensor};
  shared->deleter = [](VersionedTensor* self) { delete static_cast<Shared*>(self); };
  shared->tensor = {.data = first_element(tensor),
                    .device = device,
                    .ndim = static_cast<int>(tensor.rank()),
                    .dtype = type,
                    .shape = const_cast<std::int64_t*>(shared->kept.shape().begin()),
                    .strides = const_cast<std::int64_t*>(shared->kept.strides().begin())};
  void* object = nullptr;
  if (api.wrap(shared, &object) != 0) throw nanobind::python_error();
  return nanobind::steal(static_cast<PyObject*>(object));
}

}  // namespace cubist::detail
