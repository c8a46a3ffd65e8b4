// Turning LLVM IR into machine code in this process.
#pragma once

#include <map>
#include <mutex>

#include "backends/cpu/llvm_api.hpp"
#include "targets/llvm/llvm.hpp"

namespace cubist::backends::cpu {

/// Thread-safe.
class Jit {
public:
  /// The process's one instance, which is never destroyed. Throws a DeviceError if there is no libLLVM.
  static Jit& instance();

  std::string llvm_version() const { return llvm_.version(); }
  /// Whether CUBIST_PERF asks for loaded code to be described to `perf`.
  bool is_profiled() const { return profiler_ != nullptr; }

  /// Makes an object file of LLVM IR, and gives back one that is made already. Only equal code gets the same symbol.
  targets::Code assemble(targets::Code code);
  /// The entry point lasts until each `load` of that symbol has had its `unload`.
  targets::llvm::Entry* load(const targets::Code& object);
  void unload(const std::string& symbol) noexcept;

private:
  struct Loaded {
    Handle tracker = nullptr;
    targets::llvm::Entry* entry = nullptr;
    unsigned users = 0;
  };

  Jit();

  static Handle create_linker(void* owner, Handle session, const char* triple);
  void remove(Handle tracker) const noexcept;

  const LlvmApi llvm_;
  Handle profiler_ = nullptr;

  std::mutex compiling_;
  Handle machine_ = nullptr;
  Handle options_ = nullptr;

  std::mutex linking_;
  Handle jit_ = nullptr;
  std::map<std::string, Loaded> loaded_;
  /// The size of the object file being linked.
  std::size_t object_bytes_ = 0;
};

}  // namespace cubist::backends::cpu
