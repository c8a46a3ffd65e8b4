#include "backends/backend.hpp"

#include "support/fail.hpp"

namespace cubist::backends {

Backend cpu_backend() {
  return {"cpu", true, []() -> unsigned { fail<DeviceError>("the cpu backend is not written yet"); }, nullptr};
}

}  // namespace cubist::backends
