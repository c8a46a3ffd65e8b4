#include "ir/evaluate.hpp"
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

Operand to_bool(Writer& out, Operand source, Type from) {
  const Kind kind = source.kind;
  // The sign of a float does not count, nor the upper half of a byte's register.
  const unsigned bits = from.scalar_bits() - (from.is_float() ? 1 : 0);
  if (bits < 8 * size(kind)) source = out.compute(kind, {"and", name(kind)}, {source, immediate(low_mask(bits), kind)});
  return out.resize(source, Kind::Predicate);
}

Operand from_integer(Writer& out, Operand source, Type from, Type to) {
  const Kind kind = register_kind(to);
  if (to.is_float()) return out.compute(kind, {"cvt.rn", type_name(to), type_name(from)}, {source});
  if (to.size() <= from.size()) return out.resize(source, kind);
  return out.compute(kind, {"cvt", type_name(from.is_signed() ? to.as_signed() : to.as_unsigned()), type_name(from)},
                     {source});
}

Operand float_to_integer(Writer& out, Operand source, Type from, Type to) {
  const Kind kind = register_kind(to);
  const Operand result = out.compute(kind, {"cvt.rzi", type_name(to), type_name(from)}, {source});
  // With 64 bits on either side, the hardware turns NaN into the top bit instead of 0.
  if (from.size() < 8 && to.size() < 8) return result;
  const Operand is_number = out.compute(Kind::Predicate, {"setp.num", type_name(from)}, {source, source});
  return out.compute(kind, {"selp", name(kind)}, {result, immediate(0), is_number});
}

/// The hardware converts fp8 only in pairs, so a scalar rides in the lower half of one.
Operand convert_fp8(Writer& out, Registers source, Type from, Type to) {
  const Operand first = out.in_register(source.front());
  if (is_fp8(from))
    return out.resize(out.compute(Kind::B32, {"cvt.rn.f16x2", type_name(from)}, {first}), register_kind(to));
  if (is_f32(from)) {
    return out.compute(Kind::B16, {"cvt.rn.satfinite", type_name(to), "f32"}, {out.in_register(source.back()), first});
  }
  return out.compute(Kind::B16, {"cvt.rn.satfinite", type_name(to), "f16x2"}, {out.resize(first, Kind::B32)});
}

Operand convert(Writer& out, Registers registers, Type from, Type to) {
  const Kind kind = register_kind(to);
  if (from.dtype() == to.dtype() || (is_f32(from) && is_f32(to))) return registers.front();
  if (is_fp8(from) || is_fp8(to)) return convert_fp8(out, registers, from, to);
  const Operand source = out.in_register(registers.front());
  if (from.is_bool()) {
    const std::uint64_t one = ir::convert(DType::Bool, to.dtype(), 1);
    return out.compute(kind, {"selp", name(kind)}, {immediate(one, kind), immediate(0), source});
  }
  if (to.is_bool()) return to_bool(out, source, from);
  if (from.is_integer()) return from_integer(out, source, from, to);
  if (to.is_integer()) return float_to_integer(out, source, from, to);
  if (to.is_vector())
    return out.compute(kind, {"cvt.rn", type_name(to), "f32"}, {out.in_register(registers[1]), source});
  if (from.dtype() == DType::BF16) return out.pair(immediate(0, Kind::B16), source);
  return out.compute(kind, {"cvt", to.size() < from.size() ? "rn" : "", type_name(to), type_name(from)}, {source});
}

}  // namespace

void print_cast(Emitter& emitter, const Op& op) {
  if (!is_native(op, emitter.symbols.architecture)) unexpected(op);
  const Value* source = op.operands[0];
  emitter.bind(op.result(), convert(emitter.out, emitter.of(source), source->type, op.result()->type));
}

}  // namespace cubist::targets::ptx
