// What the cpu backend asks of the processor and the operating system.
#pragma once

#include <cstddef>
#include <string>

#include "targets/llvm/llvm.hpp"

namespace cubist::backends::cpu {

/// The newest that this processor has, or the older one that CUBIST_CPU_ISA names. Throws a DeviceError if the
/// processor is not x86-64, or lacks the one named.
targets::llvm::Isa choose_isa();
std::string processor_name();
std::size_t physical_memory();
/// 0 if unknown.
std::size_t last_cache_bytes();

/// Aligned to a cache line, and on huge pages if large. Throws an OutOfMemory if there is no room.
void* allocate_memory(std::size_t bytes);
void release_memory(void* memory) noexcept;

/// While it lasts, this thread rounds to nearest, keeps subnormals and does not trap, whatever the program had chosen.
class StandardFloats {
public:
  StandardFloats();
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;
  ~StandardFloats();

private:
  unsigned saved_;
};

}  // namespace cubist::backends::cpu
