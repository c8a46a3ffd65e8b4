// Turning LLVM IR into machine code in this process.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cpu/llvm_api.hpp"
#include "targets/llvm/llvm.hpp"

namespace cubist::backends::cpu {

/// Thread-safe.
class Jit {
public:
  /// The process's one instance, which is never destroyed. Throws a DeviceError if there is no libLLVM.
  static Jit& instance();

  struct Unload {
    void operator()(Handle tracker) const;
  };
  struct Kernel {
    targets::llvm::Entry* entry;
    std::unique_ptr<LlvmObject, Unload> owner;
  };
  Kernel load(const targets::Code& code);

  unsigned llvm_version() const { return llvm_.major_version(); }

private:
  Jit();

  /// Returns an object file.
  Handle compile(const targets::Code& code, const std::string& symbol);
  static Handle create_linker(void* jit, Handle session, const char* triple);

  const LlvmApi llvm_;
  std::mutex mutex_;
  Handle machine_ = nullptr;
  Handle options_ = nullptr;
  Handle jit_ = nullptr;
  std::uint64_t loaded_ = 0;
  /// The size of the object file being linked.
  std::size_t object_bytes_ = 0;
};

}  // namespace cubist::backends::cpu
