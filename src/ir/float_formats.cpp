#include <bit>

#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::ir {

double decode_float(DType type, std::uint64_t bits) {
  if (type == DType::F64) return std::bit_cast<double>(bits);
  if (type == DType::F32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  fail<InternalError>("cannot decode {}", name(type));
}

std::uint64_t encode_float(DType type, double value) {
  if (type == DType::F64) return std::bit_cast<std::uint64_t>(value);
  if (type == DType::F32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  fail<InternalError>("cannot encode {}", name(type));
}

}  // namespace cubist::ir
