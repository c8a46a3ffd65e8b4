#include "support/subnormals.hpp"

#include <cmath>

namespace cubist::test {

using namespace ir;

namespace {

bool is_tiny(DType type, std::uint64_t bits, bool f64_too) {
  if (type != DType::F64) return is_subnormal_as_f32(type, bits);
  return f64_too && std::fpclassify(decode_float(type, bits)) == FP_SUBNORMAL;
}

std::uint64_t flushed(DType type, std::uint64_t bits, bool f64_too) {
  if (!is_tiny(type, bits, f64_too)) return bits;
  // This format has no zero.
  return type == DType::UE8M0 ? 0xff : encode_float(type, std::copysign(0.0, decode_float(type, bits)));
}

template <bool f64_too>
std::uint64_t evaluate_with_flushes(Opcode code, DType type, DType result, const ScalarOperands& operands) {
  if (code == Opcode::Select) return evaluate(code, type, result, operands);
  ScalarOperands taken = operands;
  for (std::uint64_t& bits : taken) bits = flushed(type, bits, f64_too);
  const std::uint64_t given = flushed(result, evaluate(code, type, result, taken), f64_too);
  // Having found its operands equal, such hardware may keep either one, or mix their bits. A normal number
  // stands for that, so that the next op does not flush it away.
  const bool picks = code >= Opcode::Min && code <= Opcode::ClampNumber;
  return picks && taken != operands && decode_float(type, given) == 0 ? encode_float(type, 0x1p-14) : given;
}

}  // namespace

bool may_flush(const DeviceProperties& device, DType type, std::uint64_t bits) {
  return !device.features.subnormals && is_tiny(type, bits, !device.is_gpu);
}

bool is_subnormal_as_f32(DType type, std::uint64_t bits) {
  using enum DType;
  if (type != F32 && type != Flex32 && type != BF16 && type != TF32 && type != UE8M0) return false;
  const double magnitude = std::abs(decode_float(type, bits));
  return magnitude != 0 && magnitude < 0x1p-126;
}

std::uint64_t evaluate_flushing(Opcode code, DType type, DType result, const ScalarOperands& operands) {
  return evaluate_with_flushes<false>(code, type, result, operands);
}

decltype(&evaluate) flushing_evaluator(const DeviceProperties& device) {
  return device.is_gpu ? evaluate_flushing : evaluate_with_flushes<true>;
}

}  // namespace cubist::test
