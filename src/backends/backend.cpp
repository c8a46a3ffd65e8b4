#include "backends/backend.hpp"

#include <array>
#include <new>

#include "support/fail.hpp"

namespace cubist::backends {

std::shared_ptr<void> Driver::allocate_pinned(std::size_t bytes) {
  constexpr std::align_val_t alignment{64};
  void* memory = operator new(bytes, alignment, std::nothrow);
  if (!memory) fail<OutOfMemory>("cannot allocate {} bytes of host memory", bytes);
  return {memory, [](void* block) { operator delete(block, alignment); }};
}

std::span<const Backend> all() {
  static const std::array backends{cuda_backend(),   hip_backend(), vulkan_backend(),
                                   webgpu_backend(), cpu_backend(), check_backend()};
  return backends;
}

}  // namespace cubist::backends
