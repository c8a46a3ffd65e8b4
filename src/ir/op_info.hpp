// The columns of the op table, include/cubist/ir/ops.def.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include <cubist/ir/opcode.hpp>
#include <cubist/ir/type.hpp>

namespace cubist::ir {

enum Trait : std::uint16_t {
  None = 0,
  /// Acts on each component separately, so it can be unrolled into narrower vectors.
  Each = 1,
  /// A target may run it on hardware pairs of narrow floats.
  Packable = 2,
  /// The first two operands may swap.
  Commutative = 4,
  /// Defined by its expansion into other ops (passes/expand), where the rest are defined by the evaluator.
  Derived = 8,
  /// Operands start with memory, index and guard; attributes start with the offset.
  Access = 16,
  HasRegions = 32,
  Terminator = 64,
  HasText = 128,
};

/// The sets of TypeClass bits that the table names.
enum TypeSet : std::uint8_t {
  Integer = Signed | Unsigned,
  Bits = Signed | Unsigned | Boolean,
  Number = Signed | Unsigned | Float,
  Field = Signed | Unsigned | Float | Complex,
  Analytic = Float | Complex,
  Ordered = Signed | Unsigned | Float | Minifloat,
  Data = Signed | Unsigned | Float | Minifloat | Complex,
  Any = Signed | Unsigned | Float | Minifloat | Complex | Boolean,
};

/// One row. Each op has one type parameter T, a scalar or vector, to which these letters refer:
///
///     T  T itself               S  T's scalar               P  the parts of a complex T
///     B  bools of T's width     U  u32s of T's width        n  i32s of T's width (T too, if it is first)
///     b  one bool               u  one u32                  c  b or B
///     i  u32 or u64; as a result, the module's index type   m  a pointer to an array
///     4  four u32s              -  no result                ?  one result, whose type the op states
///     *  any number, checked by a rule of the op's own
struct OpInfo {
  Opcode code;
  std::string_view name;
  std::string_view operands;
  char result;
  unsigned types;               ///< The TypeClass bits that T may have.
  std::string_view attributes;  ///< Names of integer attributes. One that ends in "..." is a list.
  unsigned effects;
  unsigned traits;
  std::string_view meaning;

  bool has(unsigned trait) const { return (traits & trait) != 0; }
};

extern const OpInfo op_rows[];
std::span<const OpInfo> op_table();
inline const OpInfo& info(Opcode code) { return op_rows[static_cast<unsigned>(code)]; }
std::optional<Opcode> find_opcode(std::string_view name);

/// How many attributes the op has, if it has no list.
unsigned attribute_count(const OpInfo& op);
std::string_view attribute_name(const OpInfo& op, unsigned position);
/// The words that stand for an attribute's values in IR text; empty if it is a plain number.
std::span<const std::string_view> attribute_words(std::string_view attribute);
/// The names of the Flag bits, lowest first.
std::span<const std::string_view> flag_names();

}  // namespace cubist::ir
