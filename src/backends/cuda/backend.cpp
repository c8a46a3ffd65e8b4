#include "backends/backend.hpp"

#include "support/fail.hpp"

namespace cubist::backends {

Backend cuda_backend() {
  return {"cuda", true, []() -> unsigned { fail<DeviceError>("the cuda backend is not written yet"); }, nullptr};
}

}  // namespace cubist::backends
