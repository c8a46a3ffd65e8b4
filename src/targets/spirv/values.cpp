// Values, and the ops that only compute.
#include "ir/evaluate.hpp"
#include "support/fail.hpp"
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {

using namespace ir;
using enum spv::Op;

namespace {

unsigned size_bits(Type type) { return static_cast<unsigned>(type.scalar().size_bits()); }

}  // namespace

bool Emitter::is_float_inside(Type type) const {
  if (type.dtype() == DType::F16) return shader_.capabilities.computes_f16();
  return type.is_float() && type.dtype() != DType::BF16;
}

Id Emitter::scalar_type(Type type) {
  if (type.is_bool()) return binary_.bool_type();
  if (is_float_inside(type)) return binary_.float_type(size_bits(type));
  return size_bits(type) == 64 ? binary_.integer_type(64) : word_type_;
}

Id Emitter::constant(Type type, std::uint64_t bits) {
  if (type.is_bool()) return binary_.constant(bits != 0 ? OpConstantTrue : OpConstantFalse, binary_.bool_type());
  return binary_.number(scalar_type(type), type.scalar().size(), bits);
}

Ids Emitter::ids(const Value& value) {
  return value.is_constant() ? Ids(value.type.width(), constant(value.type, value.bits)) : values_[value.id];
}

Ids Emitter::ids(std::span<Value* const> values) {
  Ids all;
  for (const Value* value : values) {
    const Ids components = ids(*value);
    all.insert(all.end(), components.begin(), components.end());
  }
  return all;
}

Ids Emitter::types(std::span<Value* const> values) {
  Ids all;
  for (const Value* value : values) all.insert(all.end(), value->type.width(), scalar_type(value->type));
  return all;
}

void Emitter::bind(std::span<Value* const> values, std::span<const Id> components) {
  for (const Value* value : values) {
    const std::size_t count = value->type.is_pointer() ? 1 : value->type.width();
    values_[value->id].assign(components.begin(), components.begin() + count);
    components = components.subspan(count);
  }
}

Ids Emitter::fresh(std::size_t count) {
  Ids made(count);
  for (Id& each : made) each = binary_.fresh();
  return made;
}

Id Emitter::gather(Id scalar, std::span<const Id> components) {
  if (components.size() == 1) return components.front();
  return binary_.emit(OpCompositeConstruct, binary_.vector_type(scalar, components.size()), components);
}

Ids Emitter::scatter(Id scalar, Id vector, unsigned width) {
  Ids components(width, vector);
  for (std::uint32_t i = 0; width > 1 && i < width; ++i)
    components[i] = binary_.emit(OpCompositeExtract, scalar, {vector, i});
  return components;
}

/// Stops the driver from fusing or regrouping the instruction.
Id Emitter::exactly(Id result) {
  binary_.decorate(result, spv::Decoration::NoContraction);
  return result;
}

Ids Emitter::compute(const Op& op) {
  if (op.has(Each)) return compute_each(op);
  if (op.code == Opcode::Mma) return mma(op);
  if (op.info().effects == Convergent) return plane_op(op);
  const Type to = op.result()->type;
  Ids all = ids(op.operands);
  switch (op.code) {
  case Opcode::UnitPos:
  case Opcode::CubePos: return {position(op)};
  case Opcode::Concat: return all;
  case Opcode::Splat: return Ids(to.width(), all.front());
  case Opcode::Extract: return {all.begin() + op.attributes[0], all.end()};
  case Opcode::Insert: all[op.attributes[0]] = all.back(); return all;
  case Opcode::Reinterpret: {
    const Type from = op.operands[0]->type;
    if (from.width() != to.width() || size_bits(from) < 32) {
      const bool changes_nothing = from.width() == to.width() && scalar_type(from) == scalar_type(to);
      return changes_nothing ? all : from_words(to_words(all, from), to);
    }
    if (scalar_type(from) == scalar_type(to)) return all;
    for (Id& component : all) component = binary_.emit(OpBitcast, scalar_type(to), {component});
    return all;
  }
  default: fail<InternalError>("SPIR-V has no {}", op.info().name);
  }
}

Ids Emitter::compute_each(const Op& op) {
  const Type type = op.result()->type;
  const Id scalar = scalar_type(type);
  if (op.code == Opcode::Cast) {
    Ids components = ids(*op.operands[0]);
    for (Id& component : components) component = cast(component, op.operands[0]->type, type);
    return components;
  }

  const Instruction& instruction = *find_instruction(op, shader_.capabilities);
  const bool rounds = type.is_float() && op.has(Packable) && op.info().effects == Pure;
  // GPUs compute two f16 at a time.
  const unsigned step = rounds && type.dtype() == DType::F16 ? 2 : 1;
  std::vector<Ids> inputs;
  for (const Value* operand : op.operands) inputs.push_back(ids(*operand));
  Ids results;
  for (unsigned first = 0; first < type.width(); first += step) {
    const unsigned width = std::min(step, type.width() - first);
    Ids operands;
    for (const Ids& input : inputs) {
      operands.push_back(input.size() == 1 ? input.front() : gather(scalar, std::span(input).subspan(first, width)));
    }
    const Id result = apply(instruction, binary_.vector_type(scalar, width), std::move(operands));
    if (rounds && (op.flags & Reassociate) == 0) exactly(result);
    for (const Id component : scatter(scalar, result, width)) results.push_back(component);
  }
  return results;
}

Id Emitter::apply(const Instruction& instruction, Id type, Ids operands) {
  if (info(instruction.code).effects == Convergent) return apply_in_plane(instruction, type, operands);
  if (instruction.op == OpSDot) {
    binary_.require_extension("SPV_KHR_integer_dot_product");
    binary_.require(spv::Capability::DotProduct);
    binary_.require(spv::Capability::DotProductInput4x8BitPacked);
    const Id addend = std::exchange(operands[2], word(spv::PackedVectorFormat::PackedVectorFormat4x8Bit));
    return binary_.emit(OpIAdd, type, {binary_.emit(OpSDot, type, operands), addend});
  }
  if (instruction.op != OpExtInst) return binary_.emit(instruction.op, type, operands);
  const Id result = binary_.emit_extended(instruction.detail, type, operands);
  // The highest bit of 0 is at -1.
  return instruction.code == Opcode::LeadingZeros ? binary_.emit(OpISub, type, {binary_.u32(31), result}) : result;
}

Id Emitter::cast(Id value, Type from, Type to) {
  const Id type = scalar_type(to);
  if (from.dtype() == to.dtype()) return value;
  if (to.is_bool())
    return binary_.emit(from.is_float() ? OpFUnordNotEqual : OpINotEqual, type, {value, constant(from, 0)});
  if (from.is_bool()) {
    return binary_.emit(OpSelect, type, {value, constant(to, convert(DType::Bool, to.dtype(), 1)), constant(to, 0)});
  }
  if (from.is_integer() && to.is_integer()) return resize(value, from, to);
  if (from.is_integer()) return exactly(binary_.emit(from.is_signed() ? OpConvertSToF : OpConvertUToF, type, {value}));
  if (to.is_integer()) return binary_.emit(to.is_signed() ? OpConvertFToS : OpConvertFToU, type, {value});
  return size_bits(from) == size_bits(to) ? value : exactly(binary_.emit(OpFConvert, type, {value}));
}

Id Emitter::resize(Id value, Type from, Type to) {
  const unsigned had = size_bits(from);
  const unsigned wanted = size_bits(to);
  const bool extends_sign = from.is_signed() && wanted > had;
  if (extends_sign && had < 32)
    value = binary_.emit(OpBitFieldSExtract, word_type_, {value, binary_.u32(0), binary_.u32(had)});
  if ((had == 64) != (wanted == 64))
    value = binary_.emit(extends_sign ? OpSConvert : OpUConvert, scalar_type(to), {value});
  if (wanted < 32 && (extends_sign || wanted < had)) {
    value = binary_.emit(OpBitwiseAnd, word_type_, {value, binary_.u32(low_mask(wanted))});
  }
  return value;
}

Ids Emitter::to_words(const Ids& value, Type type) {
  const unsigned bits = size_bits(type);
  const Id scalar = scalar_type(type);
  Ids words;
  for (std::size_t i = 0; i < value.size(); ++i) {
    if (bits == 64) {
      const Id pair = binary_.emit(OpBitcast, binary_.vector_type(word_type_, 2), {value[i]});
      for (const Id half : scatter(word_type_, pair, 2)) words.push_back(half);
    } else if (scalar != word_type_) {
      Ids packed{value[i]};
      if (bits == 16) packed.push_back(++i < value.size() ? value[i] : constant(type, 0));
      words.push_back(binary_.emit(OpBitcast, word_type_, {gather(scalar, packed)}));
    } else if (const std::size_t shift = i * bits % 32; shift == 0) {
      words.push_back(value[i]);
    } else {
      const Id field = binary_.emit(OpShiftLeftLogical, word_type_, {value[i], binary_.u32(shift)});
      words.back() = binary_.emit(OpBitwiseOr, word_type_, {words.back(), field});
    }
  }
  return words;
}

Ids Emitter::from_words(const Ids& words, Type type) {
  const unsigned bits = size_bits(type);
  const Id scalar = scalar_type(type);
  Ids value;
  while (value.size() < type.width()) {
    const std::size_t at = value.size() * bits;
    const Id source = words[at / 32];
    if (bits == 64) {
      value.push_back(binary_.emit(OpBitcast, scalar, {gather(word_type_, std::span(words).subspan(at / 32, 2))}));
    } else if (scalar != word_type_) {
      const Id packed = binary_.emit(OpBitcast, binary_.vector_type(scalar, 32 / bits), {source});
      for (const Id component : scatter(scalar, packed, 32 / bits)) value.push_back(component);
    } else {
      Id field = at % 32 == 0 ? source : binary_.emit(OpShiftRightLogical, word_type_, {source, binary_.u32(at % 32)});
      const bool is_highest = (at + bits) % 32 == 0 || value.size() + 1 == type.width();
      if (!is_highest) field = binary_.emit(OpBitwiseAnd, word_type_, {field, binary_.u32(low_mask(bits))});
      value.push_back(field);
    }
  }
  value.resize(type.width());
  return value;
}

}  // namespace cubist::targets::spirv
