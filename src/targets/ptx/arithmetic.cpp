#include <algorithm>

#include "ir/evaluate.hpp"
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

constexpr Operand f32_literal(std::uint32_t bits) { return {Kind::B32, Operand::Float, bits}; }

std::string_view suffix(const Instruction& instruction, Type type) {
  const Kind kind = register_kind(type);
  if (instruction.suffix == Instruction::AsBits) return name(kind);
  if (type.is_integer() && kind == Kind::B16 && type.scalar_bits() == 8) return "s16";
  return type_name(instruction.suffix == Instruction::AsSigned ? type.as_signed() : type);
}

void print_select(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const Operand condition = emitter.typed(op.operands[0]);
  const Registers first = emitter.of(op.operands[1]);
  const Registers second = emitter.of(op.operands[2]);
  const Registers result = emitter.define(op.result());
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (result[i].kind == Kind::Predicate) {
      out.move(result[i], second[i]);
      out.when(condition);
      out.move(result[i], first[i]);
    } else {
      out.emit({"selp", name(result[i].kind)}, std::array{result[i], first[i], second[i], condition});
    }
  }
}

/// `neg` and `abs` cost nothing as modifiers of a later instruction, but may change the other bits of a NaN.
Operand change_sign(Emitter& emitter, const Op& op) {
  const Type type = op.result()->type;
  const Kind kind = register_kind(type);
  const std::uint64_t lowest_bits = type.is_vector() ? 0x10001 : 1;
  const std::uint64_t signs = lowest_bits << (type.scalar_bits() - 1);
  const bool negates = op.code == Opcode::Neg;
  return emitter.out.compute(kind, {negates ? "xor" : "and", name(kind)},
                             {emitter.one(op.operands[0]), immediate(negates ? signs : signs - lowest_bits, kind)});
}

// With InDomain, the operand is far from overflow and underflow, so one Newton step rounds correctly with no slow path.

Operand reciprocal_in_domain(Writer& out, Operand x) {
  const Operand guess = out.compute(Kind::B32, {"rcp.approx.ftz.f32"}, {x});
  const Operand minus_x = out.compute(Kind::B32, {"neg.f32"}, {x});
  const Operand error = out.compute(Kind::B32, {"fma.rn.f32"}, {minus_x, guess, f32_literal(0x3f800000)});
  return out.compute(Kind::B32, {"fma.rn.f32"}, {guess, error, guess});
}

Operand sqrt_in_domain(Writer& out, Operand x) {
  // Adding the least normal number changes only 0, whose root would otherwise be 0 times infinity.
  const Operand nonzero = out.compute(Kind::B32, {"add.rn.f32"}, {x, f32_literal(0x00800000)});
  const Operand inverse = out.compute(Kind::B32, {"rsqrt.approx.ftz.f32"}, {nonzero});
  const Operand guess = out.compute(Kind::B32, {"mul.rn.f32"}, {x, inverse});
  const Operand half_inverse = out.compute(Kind::B32, {"mul.rn.f32"}, {inverse, f32_literal(0x3f000000)});
  const Operand minus_guess = out.compute(Kind::B32, {"neg.f32"}, {guess});
  const Operand error = out.compute(Kind::B32, {"fma.rn.f32"}, {minus_guess, guess, x});
  return out.compute(Kind::B32, {"fma.rn.f32"}, {error, half_inverse, guess});
}

/// An instruction holds only the upper half of an f64 literal. The rest would cost two moves, where a constant in
/// memory costs at most one load.
Operand from_constant_memory(Emitter& emitter, Operand literal) {
  constexpr std::size_t max_doubles = 2048;
  std::vector<std::uint64_t>& doubles = emitter.symbols.doubles;
  const auto position = static_cast<std::size_t>(std::ranges::find(doubles, literal.value) - doubles.begin());
  if (position == max_doubles) return literal;
  if (position == doubles.size()) doubles.push_back(literal.value);
  const Operand loaded = emitter.out.fresh(Kind::B64);
  emitter.out.line("ld.const.b64 {}, [doubles+{}]", loaded, 8 * position);
  return loaded;
}

bool has_low_word(Operand operand) { return static_cast<std::uint32_t>(operand.value) != 0; }

/// A constant with no low word, such as a step of an f64's exponent, needs no carry.
Operand add_to_high_word(Writer& out, const Op& op, Operand x, std::uint64_t constant) {
  const auto [low, high] = out.split(x);
  return out.pair(low, out.compute(Kind::B32, {op.info().name, "u32"}, {high, immediate(constant >> 32)}));
}

/// The 32-bit integer of which a 64-bit one is the extension, if there is one.
std::optional<Operand> unextended(Emitter& emitter, const Value* value) {
  const bool is_signed = value->type.is_signed();
  if (value->is_constant()) {
    const std::uint64_t low = static_cast<std::uint32_t>(value->bits);
    if (value->bits == (is_signed ? static_cast<std::uint64_t>(sign_extend(low, 32)) : low)) return immediate(low);
  } else if (const Op* cast = value->from(Opcode::Cast)) {
    if (cast->operands[0]->type == (is_signed ? DType::I32 : DType::U32)) return emitter.one(cast->operands[0]);
  }
  return std::nullopt;
}

/// Some other way to compute the op than its row of the table, if it has one.
std::optional<Operand> special_case(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const Type type = op.operands[0]->type;
  const auto operand = [&](unsigned i) { return emitter.typed(op.operands[i]); };
  if (op.code == Opcode::Equal && type.is_bool()) {
    return out.compute(Kind::Predicate, {"not.pred"},
                       {out.compute(Kind::Predicate, {"xor.pred"}, {operand(0), operand(1)})});
  }
  if ((op.code == Opcode::Add || op.code == Opcode::Sub) && type.is_integer() && type.size() == 8 &&
      op.operands[1]->is_constant() && !has_low_word(operand(1))) {
    return add_to_high_word(out, op, operand(0), op.operands[1]->bits);
  }
  if (op.code == Opcode::Mul && type.is_integer() && type.size() == 8) {
    const std::optional<Operand> first = unextended(emitter, op.operands[0]);
    const std::optional<Operand> second = unextended(emitter, op.operands[1]);
    if (first && second)
      return out.compute(Kind::B64, {"mul.wide", type.is_signed() ? "s32" : "u32"}, {*first, *second});
  }
  if (!type.is_float()) return std::nullopt;
  if ((op.code == Opcode::Neg || op.code == Opcode::Abs) && !emitter.is_only_a_number(op.result())) {
    return change_sign(emitter, op);
  }
  const bool approximate = is_f32(type) && (op.flags & Approximate) != 0;
  const bool in_domain = is_f32(type) && (op.flags & InDomain) != 0 && !approximate;
  if (op.code == Opcode::Sqrt && in_domain) return sqrt_in_domain(out, operand(0));
  if (op.code == Opcode::Div && op.operands[0]->is_constant(is_f32(type) ? 0x3f800000 : 0x3ff0000000000000)) {
    if (in_domain) return reciprocal_in_domain(out, operand(1));
    return out.compute(register_kind(type), {approximate ? "rcp.approx.ftz" : "rcp.rn", type_name(type)}, {operand(1)});
  }
  return std::nullopt;
}

/// PTX takes a u32 count, and does not wrap it.
Operand shift_count(Writer& out, const Op& op, Operand count) {
  const unsigned mask = op.result()->type.scalar_bits() - 1;
  if (!count.is_register()) return immediate(count.value & mask);
  count = out.resize(count, Kind::B32);
  return (op.flags & InDomain) != 0 ? count : out.compute(Kind::B32, {"and.b32"}, {count, immediate(mask)});
}

}  // namespace

void print_arithmetic(Emitter& emitter, const Op& op) {
  if (op.code == Opcode::Select) return print_select(emitter, op);
  if (const std::optional<Operand> result = special_case(emitter, op)) return emitter.bind(op.result(), *result);
  const Instruction* instruction = find_instruction(op, emitter.symbols.architecture);
  if (!instruction) unexpected(op);

  std::array<Operand, 4> operands;
  std::size_t count = 1;
  for (const Value* value : op.operands) {
    const Operand operand = emitter.typed(value);
    const bool is_long = operand.form == Operand::Float && operand.kind == Kind::B64 && has_low_word(operand);
    operands[count++] = is_long && op.code != Opcode::Div ? from_constant_memory(emitter, operand) : operand;
  }
  if (op.code == Opcode::CopySign) std::swap(operands[1], operands[2]);
  if (op.code == Opcode::ShiftLeft || op.code == Opcode::ShiftRight)
    operands[2] = shift_count(emitter.out, op, operands[2]);

  const std::string_view type = suffix(*instruction, op.operands[0]->type);
  const Registers result = emitter.define(op.result());
  if (result.size() == 2) {
    return emitter.out.line("{}.{} {}|{}, {}, {}", instruction->name, type, result[0], result[1], operands[1],
                            operands[2]);
  }
  operands[0] = result[0];
  emitter.out.emit({instruction->name, type}, std::span(operands).first(count));
}

}  // namespace cubist::targets::ptx
