#include "support/shared_library.hpp"

#include <dlfcn.h>

#include "support/fail.hpp"

namespace cubist {

SharedLibrary::SharedLibrary(std::string_view what, std::span<const std::string> names) {
  std::string reason;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle_) {
      name_ = name;
      return;
    }
    reason = dlerror();
  }
  fail<DeviceError>("cannot load {}: {}", what, reason);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (!address) fail<DeviceError>("{} has no function {}; it may be too old", name_, symbol);
  return address;
}

}  // namespace cubist
