// The float codecs, for a type that is known only at run time.
#include <bit>

#include <cubist/detail/float_codec.hpp>

#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::ir {
namespace {

template <DType Type>
using Tag = std::integral_constant<DType, Type>;

/// Calls `action` with the tag of a float type of up to 32 bits.
template <class Action>
auto with_format(DType type, Action action) {
  switch (type) {
  case DType::F32:
  case DType::Flex32: return action(Tag<DType::F32>{});
  case DType::TF32: return action(Tag<DType::TF32>{});
  case DType::F16: return action(Tag<DType::F16>{});
  case DType::BF16: return action(Tag<DType::BF16>{});
  case DType::E4M3: return action(Tag<DType::E4M3>{});
  case DType::E5M2: return action(Tag<DType::E5M2>{});
  case DType::UE8M0: return action(Tag<DType::UE8M0>{});
  case DType::E3M2: return action(Tag<DType::E3M2>{});
  case DType::E2M3: return action(Tag<DType::E2M3>{});
  case DType::E2M1:
  case DType::E2M1x2: return action(Tag<DType::E2M1>{});
  default: fail<InternalError>("{} is not a float type", name(type));
  }
}

}  // namespace

// An e2m1x2 reads as its first value, and is written with the value in both halves.

double decode_float(DType type, std::uint64_t bits) {
  if (type == DType::F64) return std::bit_cast<double>(bits);
  return with_format(type, [&](auto tag) { return detail::decode<tag.value>(static_cast<std::uint32_t>(bits)); });
}

std::uint64_t encode_float(DType type, double value) {
  if (type == DType::F64) return std::bit_cast<std::uint64_t>(value);
  const std::uint32_t bits = with_format(type, [&](auto tag) { return detail::encode<tag.value>(value); });
  return type == DType::E2M1x2 ? bits * 0x11 : bits;
}

}  // namespace cubist::ir
