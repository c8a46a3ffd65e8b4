#include "backends/backend.hpp"

#include "support/fail.hpp"

namespace cubist::backends {

Backend check_backend() {
  return {"check", false, []() -> unsigned { fail<DeviceError>("the check backend is not written yet"); }, nullptr};
}

}  // namespace cubist::backends
