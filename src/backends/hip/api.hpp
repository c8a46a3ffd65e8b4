// The part of the HIP runtime that we use, as ROCm 6 and 7 have it.
#pragma once

#include <array>

#include "backends/cuda_like/api.hpp"

namespace cubist::backends::hip {

using namespace cuda_like;

enum class DeviceAttribute : int { L2CacheBytes = 19, MultiprocessorCount = 63 };

/// hipDeviceProp_tR0600, whose layout its name fixes.
struct Properties {
  std::array<char, 256> name;
  std::array<std::byte, 32> identifiers;
  std::size_t memory_bytes;
  std::size_t shared_bytes;
  int registers;
  int wave_size;
  std::size_t pitch;
  int max_units;
  std::array<int, 3> max_cube_dim;
  std::array<int, 3> max_cube_count;
  std::array<std::byte, 812> unused;
  std::array<char, 256> architecture;  ///< Such as "gfx942:sramecc+:xnack-".
  std::array<std::byte, 56> more_unused;
};
static_assert(offsetof(Properties, architecture) == 1160 && sizeof(Properties) == 1472);

enum class MemoryType : int { Unregistered = 0, Host = 1, Device = 2 };

struct PointerAttributes {
  MemoryType type;
  DeviceHandle device;
  DevicePointer on_device;
  void* on_host;
  int is_managed;
  unsigned flags;
};

/// HIP's contexts are deprecated, and popping one does not put the last one back. So here a context is just a device.
inline ContextHandle context_of_device(DeviceHandle device) { return static_cast<ContextHandle>(as_pointer(device)); }

class HipApi final : public Api {
public:
  HipApi();

  const char* (*error_name)(Result);
  const char* (*error_text)(Result);
  Result (*properties)(Properties*, DeviceHandle);
  Result (*device_attribute)(int*, DeviceAttribute, DeviceHandle);
  Result (*current_device)(DeviceHandle*);
  Result (*set_device)(DeviceHandle);
  Result (*stream_device)(StreamHandle, DeviceHandle*);
  Result (*load_module)(ModuleHandle*, const void* image);
  Result (*pointer_attributes)(PointerAttributes*, const void*);
  Result (*address_range)(DevicePointer* start, std::size_t* bytes, DevicePointer);
  Result (*update_executable)(ExecutableHandle, GraphHandle, void** node, int* result);

  std::string_view name() const override { return "HIP"; }
  std::string describe(Result result) const override;
  std::optional<ContextHandle> enter(ContextHandle context) const noexcept override;
  void leave(ContextHandle previous) const noexcept override;
  ContextHandle context_of(StreamHandle stream) const override;
  bool is_pinned(const void* memory) const override;
  std::optional<std::uint64_t> room_at(DevicePointer address) const override;
  bool update(ExecutableHandle executable, GraphHandle graph) const override;
};

/// The loaded runtime. Throws a DeviceError with the reason if there is none.
const HipApi& api();

/// The library that CUBIST_HIP names, or null.
const char* chosen_runtime();

}  // namespace cubist::backends::hip
