// Writes one lowered function.
//
// A vector is a list of scalars, so it may have any width and is taken apart for free; drivers work on scalars too.
// Integers have no sign, which is in the ops. Small integers, and floats that the device cannot compute with, lie
// zero-extended in a word.
#pragma once

#include <unordered_map>

#include "passes/analysis/edges.hpp"
#include "targets/spirv/features.hpp"
#include "targets/spirv/signature.hpp"

namespace cubist::targets::spirv {

/// What the functions of a module share.
struct Shader {
  const Capabilities& capabilities;
  Binary binary;
  std::unordered_map<const ir::Function*, Id> functions;
};

/// Which of the kernel's parameters are used, and which buffers are written.
Signature signature_of(const ir::Function& kernel, const Capabilities& capabilities);

class Emitter {
public:
  Emitter(Shader& shader, const ir::Function& function);

  void emit_kernel(const Signature& signature);
  void emit_function();

private:
  /// A way into a block, and the values that it brings.
  struct Edge {
    Id from;
    Ids values;
  };
  /// A block where ways meet.
  struct Join {
    Id label;
    std::vector<Edge> edges;
  };
  /// The blocks that the terminators inside an op go to.
  struct Exits {
    Join merge;
    Join repeat;
  };

  // control.cpp
  void open_function(Id id, const Ids& parameter_types);
  Id result_type();
  void open_block(Id label);
  void emit_block(const ir::Block& block);
  /// Returns whether control can go on after the op.
  bool emit_op(const ir::Op& op);
  bool emit_branch(const ir::Op& op);
  bool emit_loop(const ir::Op& op);
  void add_false_exit(const ir::Op& loop, Join& end);
  void emit_call(const ir::Op& op);
  void emit_return(const ir::Op& op);
  void leave_for(Join& join, Ids values);
  /// Opens the block, and gives each of `results` the value that the edges bring.
  void open_join(const Join& join, const Ids& types, const Ids& results);
  bool merge(const ir::Op& op);
  /// Runs `access` where the op's guard holds, and returns its result, which is 0 elsewhere. Type 0 is for none.
  Id guarded(const ir::Op& op, Id type, FunctionRef<Id()> access);

  // values.cpp
  Id scalar_type(ir::Type type);
  bool is_float_inside(ir::Type type) const;
  Id constant(ir::Type type, std::uint64_t bits);
  Ids ids(const ir::Value& value);
  Id id(const ir::Value& scalar) { return ids(scalar).front(); }
  /// Of all components of all the values.
  Ids ids(std::span<ir::Value* const> values);
  Ids types(std::span<ir::Value* const> values);
  void bind(std::span<ir::Value* const> values, std::span<const Id> components);
  Ids fresh(std::size_t count);
  Id gather(Id scalar, std::span<const Id> components);
  Ids scatter(Id scalar, Id vector, unsigned width);
  Id exactly(Id result);
  Ids compute(const ir::Op& op);
  Ids compute_each(const ir::Op& op);
  Id apply(const Instruction& instruction, Id type, Ids operands);
  Id cast(Id value, ir::Type from, ir::Type to);
  Id resize(Id value, ir::Type from, ir::Type to);
  /// The value's bytes as u32s, the last of which is zero-extended.
  Ids to_words(const Ids& value, ir::Type type);
  Ids from_words(const Ids& words, ir::Type type);

  // units.cpp
  Id built_in(spv::BuiltIn which);
  /// A u64 that a compiler takes to differ between lanes.
  Id varying_zero();
  Id position(const ir::Op& op);
  Ids plane_op(const ir::Op& op);
  Id apply_in_plane(const Instruction& instruction, Id type, const Ids& operands);
  Id scope(spv::Scope which) { return binary_.u32(word(which)); }

  // matrix.cpp
  Ids mma(const ir::Op& op);

  // memory.cpp
  void survey_memory();
  void load_arguments(const Signature& signature);
  void declare_arrays();
  Id table(ir::Type array, Id type, std::string_view bytes);
  /// How a scalar or vector lies in memory.
  Id stored_type(ir::Type type);
  Id pack(const Ids& value, ir::Type type);
  Ids unpack(Id stored, ir::Type type);
  Id offset_address(Id address, std::uint64_t bytes);
  Id locate(const ir::Op& access);
  Ids access_operands(const ir::Op& access, Ids operands);
  Ids memory_op(const ir::Op& op);
  Id atomic(const ir::Op& op);
  void synchronise(const ir::Op& op);

  Shader& shader_;
  Binary& binary_;
  const ir::Function& function_;
  const passes::Edges edges_;
  const Id word_type_;
  std::vector<Ids> values_;
  std::unordered_map<const ir::Op*, Exits> exits_;
  Id label_ = 0;

  /// Whether the kernel has ops across whole planes.
  bool numbers_by_plane_ = false;
  /// Whether any op orders accesses.
  bool synchronises_ = false;
  std::vector<bool> read_only_;
  /// By op id: whether a barrier may have accesses to buffers before it to order.
  std::vector<bool> orders_buffers_;
};

}  // namespace cubist::targets::spirv
