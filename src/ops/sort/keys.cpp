#include "ops/sort/keys.hpp"

#include <optional>

#include "support/fail.hpp"

namespace cubist::ops {
namespace sorting {
namespace {

/// A float with a sign and a magnitude.
struct FloatCode {
  unsigned sign_bit = 0;
  std::uint64_t greatest = 0;  ///< Greater magnitudes are NaNs.
  std::uint64_t ignored = 0;
};

std::optional<FloatCode> float_code(DType type) {
  switch (type) {
  case DType::F64: return FloatCode{63, 0x7ff0000000000000};
  case DType::F32:
  case DType::Flex32: return FloatCode{31, 0x7f800000};
  case DType::TF32: return FloatCode{31, 0x7f800000, 0x1fff};
  case DType::F16: return FloatCode{15, 0x7c00};
  case DType::BF16: return FloatCode{15, 0x7f80};
  case DType::E4M3: return FloatCode{7, 0x7e};
  case DType::E5M2: return FloatCode{7, 0x7c};
  case DType::E3M2:
  case DType::E2M3: return FloatCode{5, 0x1f};
  case DType::E2M1: return FloatCode{3, 0x7};
  default: return std::nullopt;
  }
}

}  // namespace

DType bits_type(DType type) {
  switch (element_bytes(type)) {
  case 1: return DType::U8;
  case 2: return DType::U16;
  case 4: return DType::U32;
  case 8: return DType::U64;
  default: return type;
  }
}

void KeyOrder::check(const char* op) const {
  if (type == DType::C32 || type == DType::C64 || type == DType::E2M1x2) {
    fail("{}: elements of {} have no order", op, name(type));
  }
}

AnyVec KeyOrder::operator()(const AnyVec& bits) const {
  const unsigned width = digits() * digit_bits;
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - width);
  AnyVec key = cast(bits, wide_type());
  if (const auto code = float_code(type)) {
    const std::uint64_t sign = std::uint64_t{1} << code->sign_bit;
    const AnyVec magnitude = key & (sign - 1 - code->ignored);
    const AnyVec below = sign - magnitude;
    const AnyVec above = sign + magnitude;
    const AnyVec number = select((key & sign) != 0, below, above);
    key = select(magnitude > code->greatest, ones, number);
  } else if (type >= DType::I8 && type <= DType::I64) {
    key ^= ones / 2 + 1;
  }
  return direction == Direction::Descending ? key ^ ones : key;
}

U32 digit_of(const Any& key, const U32& shift) { return cast<unsigned>(key >> shift) & (radix - 1); }

}  // namespace sorting

Any radix_key(const Any& key, Direction direction) {
  const sorting::KeyOrder order{key.type(), direction};
  order.check("radix_key");
  return order(key.type() == DType::Bool ? cast(key, DType::U8) : reinterpret(key, sorting::bits_type(key.type())));
}

}  // namespace cubist::ops
