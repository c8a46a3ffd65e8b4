// Positions, and ops across a plane.
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {

using namespace ir;
using enum spv::Op;
using spv::Capability;

Id Emitter::built_in(spv::BuiltIn which) {
  return binary_.emit(OpLoad, word_type_, {binary_.input(which, word_type_)});
}

Id Emitter::varying_zero() {
  binary_.require(Capability::GroupNonUniform);
  const Id lane = built_in(spv::BuiltIn::SubgroupLocalInvocationId);
  // No square has its second bit set.
  const Id square = binary_.emit(OpIMul, word_type_, {lane, lane});
  return resize(binary_.emit(OpBitwiseAnd, word_type_, {square, binary_.u32(2)}), DType::U32, DType::U64);
}

Id Emitter::position(const Op& op) {
  if (op.code == Opcode::CubePos) {
    const Id triple = binary_.vector_type(word_type_, 3);
    const Id all = binary_.emit(OpLoad, triple, {binary_.input(spv::BuiltIn::WorkgroupId, triple)});
    const Id along = binary_.emit(OpCompositeExtract, word_type_, {all, static_cast<std::uint32_t>(op.attributes[0])});
    return resize(along, DType::U32, op.result()->type);
  }
  if (!numbers_by_plane_) return built_in(spv::BuiltIn::LocalInvocationIndex);
  // Vulkan does not say which invocations form a subgroup, but full subgroups can number the units themselves.
  binary_.require(Capability::GroupNonUniform);
  const Id plane = built_in(spv::BuiltIn::SubgroupId);
  const Id first = binary_.emit(OpIMul, word_type_, {plane, binary_.u32(function_.module().facts.plane_size)});
  return binary_.emit(OpIAdd, word_type_, {first, built_in(spv::BuiltIn::SubgroupLocalInvocationId)});
}

Ids Emitter::plane_op(const Op& op) {
  const Id plane = scope(spv::Scope::Subgroup);
  binary_.require(Capability::GroupNonUniformBallot);
  if (op.code == Opcode::PlaneElect) return {binary_.emit(OpGroupNonUniformElect, binary_.bool_type(), {plane})};
  const Id vote = id(*op.operands[0]);
  const Id votes = binary_.emit(OpGroupNonUniformBallot, binary_.vector_type(word_type_, 4), {plane, vote});
  return scatter(word_type_, votes, 4);
}

Id Emitter::apply_in_plane(const Instruction& instruction, Id type, const Ids& operands) {
  const Id plane = scope(spv::Scope::Subgroup);
  if (operands.size() == 2) {
    binary_.require(Capability::GroupNonUniformShuffle);
    const Id last_lane = binary_.u32(function_.module().facts.plane_size - 1);
    const Id lane = binary_.emit(OpBitwiseAnd, word_type_, {operands[1], last_lane});
    return binary_.emit(instruction.op, type, {plane, operands[0], lane});
  }
  if (type == binary_.bool_type()) {
    binary_.require(Capability::GroupNonUniformVote);
    return binary_.emit(instruction.op, type, {plane, operands[0]});
  }
  binary_.require(Capability::GroupNonUniformArithmetic);
  return binary_.emit(instruction.op, type, {plane, instruction.detail, operands[0]});
}

}  // namespace cubist::targets::spirv
