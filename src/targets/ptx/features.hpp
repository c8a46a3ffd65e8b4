// What each architecture has.
#pragma once

#include "ir/module.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::targets::ptx {

/// An op that is one instruction, with the same operands and the same bits as the evaluator gives.
struct Instruction {
  /// How the type is written after the name.
  enum Suffix : std::uint8_t { Typed, AsBits, AsSigned };

  ir::Opcode code;
  std::uint32_t types;  ///< A bit for each DType.
  std::string_view name;
  Suffix suffix = Typed;
  unsigned since = 70;     ///< The first architecture that has it.
  std::uint8_t flags = 0;  ///< Those that the op must have.
};

/// Null if there is none.
const Instruction* find_instruction(const ir::Op& op, Architecture architecture);

/// Whether the op can be printed once `pack_vectors` has been over it. The rest go to `expand_ops`.
bool is_native(const ir::Op& op, Architecture architecture);

/// How many components of a native, Packable op one instruction handles.
unsigned pack_width(const ir::Op& op, Architecture architecture);

inline bool is_f32(ir::Type type) { return type.dtype() == DType::F32 || type.dtype() == DType::Flex32; }
inline bool is_half(ir::Type type) { return type.dtype() == DType::F16 || type.dtype() == DType::BF16; }
inline bool is_fp8(ir::Type type) { return type.dtype() == DType::E4M3 || type.dtype() == DType::E5M2; }

}  // namespace cubist::targets::ptx
