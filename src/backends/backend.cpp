#include "backends/backend.hpp"

#include <array>

namespace cubist::backends {

std::span<const Backend> all() {
  static const std::array backends{cuda_backend(), cpu_backend(), check_backend()};
  return backends;
}

}  // namespace cubist::backends
