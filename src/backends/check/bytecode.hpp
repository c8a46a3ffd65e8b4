// A module, decoded for the interpreter.
#pragma once

#include <memory>
#include <vector>

#include "ir/module.hpp"

namespace cubist::backends::check {

/// A register, which holds one scalar for each lane. A vector takes one for each component.
using Slot = std::uint32_t;
using Slots = std::vector<Slot>;
/// Marks the slots that all planes share and none writes: the kernel's arguments, and then constants.
inline constexpr Slot fixed_slot = Slot{1} << 31;

/// A pointer is a region's number, above a byte offset.
inline constexpr unsigned pointer_offset_bits = 40;

enum class Step : std::uint8_t {
  Compute,  ///< Asks the evaluator. Inputs go component by component, as for Plane.
  Move,
  Reinterpret,
  Position,
  Plane,
  Allocate,  ///< Makes a local array uninitialised.
  Misalignment,
  Access,
  Fence,
  SyncPlane,
  SyncCube,
  Matrix,
  Async,
  Branch,  ///< An `if` or a `switch`.
  Enter,   ///< A `loop` or a `call`.
  Leave,   ///< A `yield`, a `break`, or a `return` to a caller.
  Continue,
  Exit,
  Unreachable,
};

struct Instruction {
  Step step;
  ir::Opcode code;
  DType type = DType::U8;  ///< The scalar operated on.
  DType result_type = DType::U8;
  const ir::Op* op = nullptr;
  Slots inputs;
  Slots outputs;
  /// Of Enter, the arguments of its block. Of Access, each index and length that its guard compares. Of a tensor
  /// copy, its map's operands.
  Slots extra;
  /// Of Branch and Enter: where each block starts, and where control goes afterwards.
  std::vector<std::uint32_t> blocks;
  std::uint32_t end = 0;
  /// Of Leave and Continue: how many enclosing ops lie between it and its target.
  unsigned depth = 0;
};

/// The memory that an `alloc` or a kernel's parameter stands for.
struct Region {
  ir::Space space = ir::Space::Global;  ///< Register counts as Local.
  std::uint64_t begin = 0;              ///< Within the memory of its space.
  std::uint64_t size = 0;
  bool written = false;    ///< Whether the kernel may write it.
  unsigned alignment = 1;  ///< What an `alloc` is sure of.
};

struct Bytecode {
  explicit Bytecode(std::unique_ptr<ir::Module> defined_module);

  std::unique_ptr<ir::Module> module;
  std::vector<Instruction> instructions;
  std::uint32_t entry = 0;
  std::uint32_t slot_count = 0;
  /// The bits in each fixed slot, with 0 for a scalar argument.
  std::vector<std::uint64_t> fixed;
  /// The first are numbered as the kernel's parameters.
  std::vector<Region> regions;
  std::uint64_t shared_bytes = 0;
  std::uint64_t local_bytes = 0;  ///< For each unit.
  std::vector<char> tables;
  bool has_barrier = false;
};

}  // namespace cubist::backends::check
