#include "backends/cpu/llvm_api.hpp"

#include <cstdlib>
#include <vector>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::backends::cpu {
namespace {

constexpr unsigned oldest_version = 16;
constexpr unsigned newest_version = 26;

std::vector<std::string> library_names() {
  if (const char* chosen = std::getenv("CUBIST_LLVM"); chosen && *chosen != '\0') return {chosen};
  std::vector<std::string> names;
  for (unsigned version = newest_version; version >= oldest_version; --version) {
    names.push_back(fmt::format("libLLVM.so.{}.1", version));
    names.push_back(fmt::format("libLLVM-{}.so.1", version));
    names.push_back(fmt::format("libLLVM-{}.so", version));
  }
  return names;
}

}  // namespace

LlvmApi::LlvmApi() {
  try {
    const SharedLibrary library("libLLVM", library_names());
#define CUBIST_BIND(name, ...) library.bind(name, "LLVM" #name);
    CUBIST_LLVM_FUNCTIONS(CUBIST_BIND)
#undef CUBIST_BIND
  } catch (const DeviceError& error) {
    fail<DeviceError>(
        "{}. The cpu device needs libLLVM {} or newer: install it (`apt install libllvm19`, `dnf install llvm-libs`), "
        "or "
        "set CUBIST_LLVM to its path",
        error.what(), oldest_version);
  }
}

std::string LlvmApi::version() const {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  GetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

void LlvmApi::check(const char* doing, Handle error) const {
  if (!error) return;
  char* message = GetErrorMessage(error);
  const std::string text = message;
  DisposeErrorMessage(message);
  fail<DeviceError>("LLVM failed to {}: {}", doing, text);
}

void LlvmApi::check(const char* doing, int failed, char*& message) const {
  const std::string text = message ? message : "";
  DisposeMessage(message);
  message = nullptr;
  if (failed != 0) fail<DeviceError>("LLVM failed to {}: {}", doing, text);
}

}  // namespace cubist::backends::cpu
