// The words of a SPIR-V module. It knows nothing of the IR.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <spirv/unified1/spirv.hpp11>
#include <string>
#include <vector>

#include "ir/builder.hpp"

namespace cubist::targets::spirv {

using Id = std::uint32_t;
using Ids = std::vector<Id>;
using Operands = ir::Items<std::uint32_t>;

/// An enumerator as an operand.
template <class Enum>
constexpr std::uint32_t word(Enum value) {
  return static_cast<std::uint32_t>(value);
}

/// Declarations may be asked for in any order and as often as is handy; instructions go to the end of the code.
class Binary {
public:
  Binary();

  Id fresh() { return bound_++; }

  void require(spv::Capability capability) { capabilities_.insert(capability); }
  /// `name` is a literal.
  void require_extension(std::string_view name) { extensions_.insert(name); }
  void add_mode(spv::ExecutionMode mode, Operands operands = {});
  void decorate(Id target, spv::Decoration decoration, Operands operands = {});

  Id type(spv::Op code, Operands operands = {});
  Id bool_type() { return type(spv::Op::OpTypeBool); }
  Id integer_type(unsigned bits);
  Id float_type(unsigned bits);
  bool has_float_type(unsigned bits) const { return declared_.contains({word(spv::Op::OpTypeFloat), 0, bits}); }
  /// Width 1 gives the scalar itself.
  Id vector_type(Id scalar, std::size_t width);
  Id pointer_type(spv::StorageClass storage, Id pointee) {
    return type(spv::Op::OpTypePointer, {word(storage), pointee});
  }
  /// A new struct with its members at these offsets.
  Id block_type(Operands members, Operands offsets);

  Id constant(spv::Op code, Id type, Operands operands = {});
  /// Of an integer or float type with this many bytes.
  Id number(Id type, std::uint64_t bytes, std::uint64_t bits);
  Id u32(std::uint64_t value) { return number(integer_type(32), 4, value); }
  Id u64(std::uint64_t value) { return number(integer_type(64), 8, value); }

  /// A new variable outside any function.
  Id global(spv::StorageClass storage, Id pointee, Operands initial = {});
  /// The one input variable of a built-in.
  Id input(spv::BuiltIn built_in, Id pointee);

  /// An instruction with no result.
  void add(spv::Op code, Operands operands = {}) { append(code_, code, {}, operands); }
  void define(Id result, spv::Op code, Id type, Operands operands = {}) {
    append(code_, code, {type, result}, operands);
  }
  Id emit(spv::Op code, Id type, Operands operands = {});
  /// An instruction of GLSL.std.450.
  Id emit_extended(std::uint32_t instruction, Id type, Operands operands);

  /// The function that the module runs.
  Id entry_point() const { return entry_point_; }
  /// The module's bytes. Its entry point is called "main".
  std::string finish() const;

private:
  static void append(Ids& section, spv::Op code, Operands head, Operands tail = {});

  Id bound_ = 1;
  Id glsl_ = fresh();
  Id entry_point_ = fresh();
  std::set<spv::Capability> capabilities_;
  std::set<std::string_view> extensions_;
  /// Types and constants, by their opcode, type and operands.
  std::map<Ids, Id> declared_;
  std::map<spv::BuiltIn, Id> inputs_;
  Ids globals_;

  // Sections.
  Ids modes_;
  Ids decorations_;
  Ids declarations_;
  Ids code_;
};

}  // namespace cubist::targets::spirv
