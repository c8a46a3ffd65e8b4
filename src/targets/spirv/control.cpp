// Functions, branches and loops.
#include "ir/walk.hpp"
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {

using namespace ir;
using enum spv::Op;

Emitter::Emitter(Shader& shader, const Function& function)
    : shader_(shader),
      binary_(shader.binary),
      function_(function),
      edges_(function),
      word_type_(binary_.integer_type(32)),
      values_(function.value_count()) {}

void Emitter::emit_kernel(const Signature& signature) {
  const LaunchFacts& facts = function_.module().facts;
  walk(function_, [&](const Op& op) {
    numbers_by_plane_ |= (op.info().effects & Convergent) != 0 && op.code != Opcode::SyncCube;
  });
  numbers_by_plane_ &= facts.units.count() % facts.plane_size == 0;
  survey_memory();

  open_function(binary_.entry_point(), {});
  load_arguments(signature);
  emit_block(function_.body());
  binary_.add(OpFunctionEnd);
}

void Emitter::emit_function() {
  open_function(shader_.functions[&function_] = binary_.fresh(), types(function_.parameters()));
  emit_block(function_.body());
  binary_.add(OpFunctionEnd);
}

/// A struct of all components, if there are any.
Id Emitter::result_type() {
  Ids members;
  for (const Type type : function_.result_types) members.insert(members.end(), type.width(), scalar_type(type));
  return binary_.type(members.empty() ? OpTypeVoid : OpTypeStruct, members);
}

void Emitter::open_function(Id id, const Ids& parameter_types) {
  Ids signature = parameter_types;
  signature.insert(signature.begin(), result_type());
  binary_.define(id, OpFunction, signature.front(),
                 {word(spv::FunctionControlMask::MaskNone), binary_.type(OpTypeFunction, signature)});
  Ids parameters;
  for (const Id type : parameter_types) parameters.push_back(binary_.emit(OpFunctionParameter, type));
  if (!parameters.empty()) bind(function_.parameters(), parameters);
  open_block(binary_.fresh());
  declare_arrays();
}

void Emitter::open_block(Id label) { binary_.add(OpLabel, {label_ = label}); }

void Emitter::emit_block(const Block& block) {
  for (Op& op : block) {
    op.resolve_operands();
    if (!emit_op(op)) return;
  }
}

bool Emitter::emit_op(const Op& op) {
  switch (op.code) {
  case Opcode::If:
  case Opcode::Switch: return emit_branch(op);
  case Opcode::Loop: return emit_loop(op);
  case Opcode::Yield: leave_for(exits_.at(op.parent->owner).merge, ids(op.operands)); break;
  case Opcode::Break: leave_for(exits_.at(op.target).merge, ids(op.operands)); break;
  case Opcode::Continue: leave_for(exits_.at(op.target).repeat, ids(op.operands)); break;
  case Opcode::Return: emit_return(op); break;
  case Opcode::Call: emit_call(op); break;
  case Opcode::SyncCube:
  case Opcode::SyncPlane:
  case Opcode::Fence: synchronise(op); break;
  case Opcode::Alloc: break;
  default: bind(op.results, op.info().operands.starts_with('m') ? memory_op(op) : compute(op));
  }
  return !op.has(Terminator);
}

void Emitter::leave_for(Join& join, Ids values) {
  join.edges.push_back({label_, std::move(values)});
  binary_.add(OpBranch, {join.label});
}

void Emitter::open_join(const Join& join, const Ids& types, const Ids& results) {
  open_block(join.label);
  for (std::size_t i = 0; i < results.size(); ++i) {
    Ids operands;
    for (const Edge& edge : join.edges) operands.insert(operands.end(), {edge.values[i], edge.from});
    binary_.define(results[i], operands.empty() ? OpUndef : OpPhi, types[i], operands);
  }
}

bool Emitter::merge(const Op& op) {
  const Join join = std::move(exits_.extract(&op).mapped().merge);
  const Ids result_types = types(op.results);
  const Ids results = fresh(result_types.size());
  open_join(join, result_types, results);
  bind(op.results, results);
  if (join.edges.empty()) binary_.add(OpUnreachable);
  return !join.edges.empty();
}

bool Emitter::emit_branch(const Op& op) {
  const Ids labels = fresh(op.regions.size());
  const Id end = exits_[&op].merge.label = binary_.fresh();
  const Id tag = id(*op.operands[0]);
  const bool is_rare = op.code == Opcode::If && op.attributes[0] != 0;
  binary_.add(OpSelectionMerge,
              {end, word(is_rare ? spv::SelectionControlMask::DontFlatten : spv::SelectionControlMask::MaskNone)});
  if (op.code == Opcode::If) {
    binary_.add(OpBranchConditional, {tag, labels[0], labels[1]});
  } else {
    Ids operands{tag, labels.back()};
    for (std::size_t i = 0; i < op.attributes.size(); ++i) {
      operands.insert(operands.end(), {static_cast<std::uint32_t>(op.attributes[i]), labels[i]});
    }
    binary_.add(OpSwitch, operands);
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    open_block(labels[i]);
    emit_block(*op.regions[i]);
  }
  return merge(op);
}

bool Emitter::emit_loop(const Op& op) {
  Exits& exits = exits_[&op] = {{binary_.fresh(), {}}, {binary_.fresh(), {}}};
  const Ids carried_types = types(op.operands);
  const Ids carried = fresh(carried_types.size());
  const Ids next = fresh(carried_types.size());
  Join header{binary_.fresh(), {{exits.repeat.label, next}}};
  leave_for(header, ids(op.operands));
  open_join(header, carried_types, carried);
  bind(op.regions[0]->arguments, carried);

  const bool stays_rolled = static_cast<Unroll>(op.attributes[0]) == Unroll::Never && !edges_.repeats(op).empty();
  const Id body = binary_.fresh();
  binary_.add(OpLoopMerge, {exits.merge.label, exits.repeat.label,
                            word(stays_rolled ? spv::LoopControlMask::DontUnroll : spv::LoopControlMask::MaskNone)});
  binary_.add(OpBranch, {body});
  open_block(body);
  if (shader_.capabilities.is_old_lavapipe && !edges_.repeats(op).empty()) add_false_exit(op, exits.merge);
  emit_block(*op.regions[0]);
  open_join(exits.repeat, carried_types, next);
  binary_.add(OpBranch, {header.label});
  return merge(op);
}

/// A `break` that no lane takes.
void Emitter::add_false_exit(const Op& loop, Join& end) {
  Edge edge{label_, types(loop.results)};
  for (Id& type_then_value : edge.values) type_then_value = binary_.constant(OpConstantNull, type_then_value);
  end.edges.push_back(std::move(edge));
  const Id rest = binary_.fresh();
  binary_.add(OpBranchConditional, {cast(varying_zero(), DType::U64, DType::Bool), end.label, rest});
  open_block(rest);
}

void Emitter::emit_call(const Op& op) {
  const Ids members = types(op.results);
  Ids operands = ids(op.operands);
  operands.insert(operands.begin(), shader_.functions.at(op.callee));
  const Id all =
      binary_.emit(OpFunctionCall, binary_.type(members.empty() ? OpTypeVoid : OpTypeStruct, members), operands);
  Ids results;
  for (std::uint32_t i = 0; i < members.size(); ++i)
    results.push_back(binary_.emit(OpCompositeExtract, members[i], {all, i}));
  bind(op.results, results);
}

void Emitter::emit_return(const Op& op) {
  if (op.operands.empty()) return binary_.add(OpReturn);
  const Id type = result_type();
  binary_.add(OpReturnValue, {binary_.emit(OpCompositeConstruct, type, ids(op.operands))});
}

Id Emitter::guarded(const Op& op, Id type, FunctionRef<Id()> access) {
  if (op.guard()->is_constant(1)) return access();
  const Id taken = binary_.fresh();
  Join join{binary_.fresh(), {{label_, {type == 0 ? 0 : binary_.constant(OpConstantNull, type)}}}};
  const Id guard = id(*op.guard());
  binary_.add(OpSelectionMerge, {join.label, word(spv::SelectionControlMask::MaskNone)});
  binary_.add(OpBranchConditional, {guard, taken, join.label});
  open_block(taken);
  leave_for(join, {access()});
  const Ids results = fresh(type == 0 ? 0 : 1);
  open_join(join, {type}, results);
  return type == 0 ? 0 : results.front();
}

}  // namespace cubist::targets::spirv
