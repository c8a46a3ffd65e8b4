// The part of the CUDA driver API that we use.
#pragma once

#include "backends/cuda_like/api.hpp"

namespace cubist::backends::cuda {

using namespace cuda_like;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxBlockDimX = 2,
  MaxBlockDimY = 3,
  MaxBlockDimZ = 4,
  MaxGridDimX = 5,
  MaxGridDimY = 6,
  MaxGridDimZ = 7,
  MultiprocessorCount = 16,
  L2CacheBytes = 38,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptIn = 97,
};
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum class PointerAttribute : int { MemoryType = 2, AddressOnDevice = 3, RangeStart = 11, RangeSize = 12 };
enum class TensorMapType : int { U8 = 0, U16 = 1, U32 = 2, U64 = 4, F16 = 6, F32 = 7, F64 = 8, BF16 = 9 };
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6, GenerateLineInfo = 13 };

struct GraphUpdateReport {
  int result;
  void* node;
  void* from_node;
};

class CudaApi final : public Api {
public:
  CudaApi();

  Result (*init)(unsigned flags);
  Result (*error_name)(Result, const char**);
  Result (*error_text)(Result, const char**);

  Result (*device)(DeviceHandle*, int index);
  Result (*device_name)(char*, int capacity, DeviceHandle);
  Result (*device_attribute)(int*, DeviceAttribute, DeviceHandle);
  Result (*device_memory)(std::size_t*, DeviceHandle);

  Result (*retain_primary_context)(ContextHandle*, DeviceHandle);
  Result (*current_context)(ContextHandle*);
  Result (*push_context)(ContextHandle);
  Result (*pop_context)(ContextHandle*);
  Result (*stream_context)(StreamHandle, ContextHandle*);

  Result (*load_module)(ModuleHandle*, const void* image, unsigned count, JitOption* options, void** values);
  Result (*set_function_attribute)(FunctionHandle, FunctionAttribute, int);
  Result (*pointer_attribute)(void* value, PointerAttribute, DevicePointer);
  Result (*update_executable)(ExecutableHandle, GraphHandle, GraphUpdateReport*);

  Result (*encode_tiled)(void* map, TensorMapType, unsigned rank, DevicePointer, const std::uint64_t* shape,
                         const std::uint64_t* strides, const unsigned* box, const unsigned* steps, int interleave,
                         int swizzle, int fetch_size, int fill);
  Result (*encode_im2col)(void* map, TensorMapType, unsigned rank, DevicePointer, const std::uint64_t* shape,
                          const std::uint64_t* strides, const int* lower, const int* upper, unsigned channels,
                          unsigned pixels, const unsigned* steps, int interleave, int swizzle, int fetch_size,
                          int fill);

  std::string_view name() const override { return "CUDA"; }
  std::string describe(Result result) const override;
  std::optional<ContextHandle> enter(ContextHandle context) const noexcept override;
  void leave(ContextHandle previous) const noexcept override;
  ContextHandle context_of(StreamHandle stream) const override;
  bool is_pinned(const void* memory) const override;
  std::optional<std::uint64_t> room_at(DevicePointer address) const override;
  bool update(ExecutableHandle executable, GraphHandle graph) const override;

private:
  /// 0 if the driver does not know the address.
  std::uint64_t query(PointerAttribute attribute, DevicePointer address) const;
};

/// The loaded and initialised driver. Throws a DeviceError with the reason if there is none.
const CudaApi& api();

inline void check(Result result, std::string_view action) { api().check(result, action); }

}  // namespace cubist::backends::cuda
