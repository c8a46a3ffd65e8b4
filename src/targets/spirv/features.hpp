// Which ops SPIR-V has.
#pragma once

#include "targets/spirv/binary.hpp"
#include "targets/spirv/spirv.hpp"

namespace cubist::targets::spirv {

/// An op that is one instruction on each component.
struct Instruction {
  ir::Opcode code;
  std::uint32_t types;  ///< A bit for each DType of the op's type parameter.
  spv::Op op;
  /// For OpExtInst, the instruction of GLSL.std.450; for a reduction or a scan, its GroupOperation.
  std::uint32_t detail = 0;
  std::uint8_t flags = 0;  ///< Those that the op must have.
};

const Instruction* find_instruction(const ir::Op& op, const Capabilities& capabilities);

/// Whether the emitter takes the op. `expand_ops` replaces the others.
bool is_native(const ir::Op& op, const Capabilities& capabilities);

}  // namespace cubist::targets::spirv
