#include "ops/quantize/codec.hpp"

#include <cmath>

namespace cubist::ops::quantization {
namespace {

bool is_integer_code(Code code) { return code <= Code::Fixed8; }

DType float_type(Code code) {
  switch (code) {
  case Code::E4M3: return DType::E4M3;
  case Code::E5M2: return DType::E5M2;
  case Code::E3M2: return DType::E3M2;
  case Code::E2M3: return DType::E2M3;
  default: return DType::E2M1;
  }
}

DType unsigned_type(unsigned bits) { return bits == 32 ? DType::U32 : bits == 16 ? DType::U16 : DType::U8; }

/// The values of codes that fill their bytes.
Vec<float> of_bytes(const Decoder& decoder, const Vec<std::uint8_t>& codes) {
  if (decoder.table)
    return vector_of(codes.width(), [&](unsigned i) { return cast<float>((*decoder.table)[codes[i]]); });
  if (!is_integer_code(decoder.code)) return cast<float>(reinterpret(codes, float_type(decoder.code)));
  const Vec<float> whole = cast<float>(reinterpret<std::int8_t>(codes));
  return decoder.code == Code::Fixed8 ? whole * 0x1p-6F : whole;
}

/// The values of narrower codes, each in the top bits of a word.
Vec<float> of_top_bits(const Decoder& decoder, const Vec<unsigned>& words) {
  const unsigned spare = 32 - bits_of(decoder.code);
  if (decoder.table || !is_integer_code(decoder.code)) return of_bytes(decoder, cast<std::uint8_t>(words >> spare));
  return cast<float>(reinterpret<int>(words) >> spare);
}

/// Packs codes that are each `excess` too great, and may be negative if they are signed. A word is one sum of products,
/// corrected as a whole.
Vec<std::uint8_t> packed(const Vec<unsigned>& codes, unsigned bits, unsigned excess = 0, bool is_signed = false) {
  if (bits == 8) return cast<std::uint8_t>(codes - excess % 256);
  const unsigned per_word = std::min(codes.width(), 32 / bits);
  const unsigned ones = ~0U / ((1U << bits) - 1) >> (32 - per_word * bits);
  const unsigned signs = is_signed ? ones << (bits - 1) : 0;
  const Vec<unsigned> shifts = vector_of(per_word, [&](unsigned i) { return U32(bits * i); });
  const Vec<unsigned> words = vector_of(codes.width() / per_word, [&](unsigned i) {
    return vector_sum(extract(codes, i * per_word, per_word) << shifts);
  });
  return reinterpret<std::uint8_t>(cast((words + (signs - excess * ones)) ^ signs, unsigned_type(per_word * bits)));
}

int greatest_integer(Code code) { return (1 << (bits_of(code) - 1)) - 1; }

}  // namespace

Vec<float> Decoder::run(const Index& first, unsigned width) const {
  const unsigned bits = bits_of(code);
  if (bits == 8) return of_bytes(*this, vectorized(bytes, width)[first / width]);
  if (width * bits < 8) return unaligned_run(first, width);

  const unsigned per_word = std::min(width, 32 / bits);
  const Vec<unsigned> words =
      cast<unsigned>(reinterpret(bytes, unsigned_type(per_word * bits), width / per_word)[first / width]);
  const Vec<unsigned> shifts = vector_of(per_word, [&](unsigned i) { return U32(32 - bits * (i + 1)); });
  return of_top_bits(*this, vector_of(words.width(), [&](unsigned i) { return words[i] << shifts; }));
}

Vec<float> Decoder::unaligned_run(const Index& first, unsigned width) const {
  if (bits_of(code) == 8) return of_bytes(*this, vectorized(bytes.slice(first), width)[0]);
  return vector_of(width, [&](unsigned i) { return one(first + i); });
}

F32 Decoder::one(const Index& field) const {
  const unsigned bits = bits_of(code);
  const U8 byte = bytes[field / codes_per_byte(code)];
  if (bits == 8) return of_bytes(*this, concat(byte))[0];
  const U32 shift = 32 - bits - cast<unsigned>(field) % codes_per_byte(code) * bits;
  return of_top_bits(*this, concat(cast<unsigned>(byte) << shift))[0];
}

F32 Encoder::limit() const {
  if (table) return max(abs(cast<float>((*table)[0])), abs(cast<float>((*table)[(1 << bits_of(code)) - 1])));
  if (!is_integer_code(code)) return cast<float>(cast(F32(1e9F), float_type(code)));  // It saturates.
  return (greatest_integer(code) + (full_range ? 0.5 : 0)) / (code == Code::Fixed8 ? 64 : 1);
}

Vec<std::uint8_t> Encoder::operator()(const Vec<float>& values) const {
  const unsigned bits = bits_of(code);
  if (table) {
    Vec<unsigned> below = splat(0U, values.width());
    for (const I32 i : range((1 << bits) - 1)) {
      below += cast<unsigned>(values > (cast<float>((*table)[i]) + cast<float>((*table)[i + 1])) * 0.5F);
    }
    return packed(below, bits);
  }
  if (!is_integer_code(code)) {
    const Vec<std::uint8_t> codes = reinterpret<std::uint8_t>(cast(values, float_type(code)));
    return bits == 8 ? codes : packed(cast<unsigned>(codes), bits);
  }
  const int most = greatest_integer(code);
  const Vec<float> held = clamp_number(code == Code::Fixed8 ? values * 64 : values, -most - int{full_range}, most);
  // The sum's last place is 1, so it rounds the value into its low bits.
  constexpr float anchor = 0x1.8p23F;
  return packed(reinterpret<unsigned>(held + anchor), bits, std::bit_cast<unsigned>(anchor), true);
}

F32 whole_scale(const Any& block_scale, const Table& tensor_scale) {
  return tensor_scale ? cast<float>(block_scale) * cast<float>((*tensor_scale)[0]) : cast<float>(block_scale);
}

AnyVec scale_from(const Vec<float>& wanted, DType type) {
  // A scale and its inverse are normal f32s, which every device has.
  const auto [least, most] = type == DType::F16    ? std::pair(0x1p-24F, 65504.0F)
                             : type == DType::E4M3 ? std::pair(0x1p-9F, 448.0F)
                                                   : std::pair(0x1p-126F, 0x1p126F);
  const Vec<float> held = select(wanted < INFINITY, clamp_number(wanted, least, most), NAN);
  const AnyVec nearest = cast(held, type);
  if (type == DType::F32 || type == DType::UE8M0) return nearest;
  const DType bits = type == DType::E4M3 ? DType::U8 : DType::U16;
  return reinterpret(reinterpret(nearest, bits) + cast(cast<float>(nearest) < held, bits), type);
}

}  // namespace cubist::ops::quantization
