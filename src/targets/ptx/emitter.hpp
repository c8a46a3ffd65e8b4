// The state of printing one function, and the printers of each family of ops.
//
// A value lies in registers as it would in memory: one b16 if it has at most two bytes, a b64 for each scalar of eight,
// and otherwise b32 words, so that f16 pairs and bytes stay packed. Bytes past its end are unspecified. A bool has a
// predicate for each component.
#pragma once

#include <vector>

#include "ir/module.hpp"
#include "passes/analysis/memory.hpp"
#include "targets/ptx/ptx.hpp"
#include "targets/ptx/writer.hpp"

namespace cubist::targets::ptx {

inline constexpr Operand all_lanes = immediate(0xffffffff);

using Registers = std::span<const Operand>;

Kind register_kind(ir::Type type);
unsigned register_count(ir::Type type);
/// The PTX type of a scalar or of a pair: "s32", "f16x2".
std::string_view type_name(ir::Type type);

/// What the functions of a module share.
struct Symbols {
  Architecture architecture;
  passes::SharedLayout shared;
  std::string declarations;  ///< Of source files and constant tables.
  std::vector<std::string_view> files;
  unsigned tables = 0;
  /// The bits of the f64 constants that are read from constant memory.
  std::vector<std::uint64_t> doubles;
  std::vector<std::string> tensor_maps;  ///< The comment of each TensorMapParameter.
  std::string_view least_version;        ///< Of PTX, if an instruction is newer than its architecture.
  unsigned registers = 0;                ///< What each unit must start with, if the kernel changes that.
};

class Emitter {
public:
  Emitter(const ir::Function& printed, Symbols& module_symbols);

  /// The registers, or immediates, that hold a value.
  Registers of(const ir::Value* value);
  Operand one(const ir::Value* value) { return of(value).front(); }
  /// As an instruction on the value's own type takes it: some want a float literal, and some a register.
  Operand typed(const ir::Value* value);

  /// In registers, and in braces even if there is only one.
  std::string braced(const ir::Value* value);
  /// The registers of an array that a warpgroup product sums into; none for any other memory.
  Registers held(const ir::Value* memory) const;

  /// Gives the value fresh registers.
  Registers define(const ir::Value* value);
  /// Lets the value share registers that are already written.
  void bind(const ir::Value* value, Registers registers);
  void bind(const ir::Value* value, Operand operand) { bind(value, {&operand, 1}); }

  /// Whether the value is only read as a number, so that the bits of a NaN do not matter.
  bool is_only_a_number(const ir::Value* value) const { return !bits_matter_[value->id]; }
  bool is_read_only(ir::Value* pointer) const { return read_only_[passes::root_of(pointer)->id]; }

  /// Attributes what follows to a line of the user's source.
  void locate(Location location);

  const ir::Function& function;
  Symbols& symbols;
  Writer out;
  std::string local_arrays;

private:
  std::span<Operand> allocate(const ir::Value* value);

  std::pmr::monotonic_buffer_resource arena_;
  std::vector<Registers> registers_;
  std::unordered_map<const ir::Value*, std::vector<Operand>> held_;
  std::vector<bool> bits_matter_;
  std::vector<bool> read_only_;
  Location location_;
};

/// The whole function, from its signature to its closing brace.
std::string print_function(const ir::Function& function, Symbols& symbols);
/// The ops of the function's body. A `return` leaves its values in `results` and goes on after them.
void print_body(Emitter& emitter, Registers results, Operand mask);

void print_arithmetic(Emitter& emitter, const ir::Op& op);
void print_cast(Emitter& emitter, const ir::Op& op);
/// The ops that only move components or bytes about.
void print_regrouping(Emitter& emitter, const ir::Op& op);
void print_pointer(Emitter& emitter, const ir::Op& op);
void print_access(Emitter& emitter, const ir::Op& op);
/// As `[address]`: the element that an operand and the index after it name.
std::string place_of(Emitter& emitter, const ir::Op& op, std::size_t operand);
/// A load or store of memory that is `held`.
void print_held_access(Emitter& emitter, const ir::Op& op);
void print_matrix_op(Emitter& emitter, const ir::Op& op);
void print_async_op(Emitter& emitter, const ir::Op& op);
void print_fence(Emitter& emitter, const ir::Op& op);
void print_position(Emitter& emitter, const ir::Op& op);
/// `mask` names the lanes that reach the op, and perhaps lanes that have exited.
void print_plane_op(Emitter& emitter, const ir::Op& op, Operand mask);
void print_call(Emitter& emitter, const ir::Op& op, Operand mask);
void print_inline_ptx(Emitter& emitter, const ir::Op& op);

/// The lanes of `mask` in which the predicate holds.
Operand ballot(Writer& out, Operand predicate, Operand mask);

/// Stops on an op that the lowerings should have removed.
[[noreturn]] void unexpected(const ir::Op& op);

}  // namespace cubist::targets::ptx
