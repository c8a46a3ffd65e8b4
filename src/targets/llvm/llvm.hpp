// The CPU target: IR in, textual LLVM IR out. It needs no LLVM.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

#include "targets/code.hpp"

namespace cubist::ir {
class Module;
}

namespace cubist::targets::llvm {

/// The x86-64 instruction sets, oldest first: the baseline, x86-64-v3 and x86-64-v4.
enum class Isa : std::uint8_t { Sse2, Avx2, Avx512 };

/// "sse2", "avx2" or "avx512".
std::string_view name(Isa isa);
/// Throws an Error that lists the names.
Isa parse_isa(std::string_view name);
unsigned register_bytes(Isa isa);

/// Neighbouring cubes along x, which one call of the entry point runs in order. There is at least one.
struct CubeRun {
  std::array<std::uint64_t, 3> first;
  std::array<std::uint64_t, 3> counts;  ///< Of the whole grid.
  std::uint64_t end_x;
};

inline constexpr unsigned scratch_alignment = 64;

/// The compiled kernel. `scratch` has `Code::scratch_bytes` that no other thread is using.
using Entry = void(const std::uint64_t* arguments, std::byte* scratch, const CubeRun* run);

/// Compiles a module that `passes::define` has been through. The module is used up. `source_lines` adds a
/// line table, for profilers.
Code translate(ir::Module& module, Isa isa = Isa::Avx2, bool source_lines = false);

}  // namespace cubist::targets::llvm
