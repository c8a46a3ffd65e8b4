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

Vec<std::uint8_t> packed(const Vec<std::uint8_t>& codes, unsigned bits) {
  if (bits == 8) return codes;
  if (bits == 2) return cast<std::uint8_t>((reinterpret<unsigned>(codes) & 0x03030303U) * 0x01041040U >> 24);
  const Vec<std::uint16_t> pairs = reinterpret<std::uint16_t>(codes) & 0x0f0f;
  return cast<std::uint8_t>(pairs | (pairs >> 4));
}

int greatest_integer(Code code) { return (1 << (bits_of(code) - 1)) - 1; }

}  // namespace

Vec<float> Decoder::run(const Index& first, unsigned width) const {
  const unsigned bits = bits_of(code);
  if (bits == 8) return of_bytes(*this, vectorized(bytes, width)[first / width]);
  if (width * bits < 8) return vector_of(width, [&](unsigned i) { return one(first + i); });

  const unsigned per_word = std::min(width, 32 / bits);
  const DType word_type = per_word * bits == 32 ? DType::U32 : per_word * bits == 16 ? DType::U16 : DType::U8;
  const Vec<unsigned> words = cast<unsigned>(reinterpret(bytes, word_type, width / per_word)[first / width]);
  const Vec<unsigned> shifts = vector_of(per_word, [&](unsigned i) { return U32(32 - bits * (i + 1)); });
  return of_top_bits(*this, vector_of(words.width(), [&](unsigned i) { return words[i] << shifts; }));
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
    return packed(cast<std::uint8_t>(below), bits);
  }
  if (!is_integer_code(code)) return packed(reinterpret<std::uint8_t>(cast(values, float_type(code))), bits);
  const int most = greatest_integer(code);
  const Vec<float> held = clamp_number(code == Code::Fixed8 ? values * 64 : values, -most - int{full_range}, most);
  // The sum's last place is 1, so it rounds the value into its low bits.
  return packed(cast<std::uint8_t>(reinterpret<unsigned>(held + 0x1.8p23F)), bits);
}

F32 whole_scale(const Any& block_scale, const Table& tensor_scale) {
  return tensor_scale ? cast<float>(block_scale) * cast<float>((*tensor_scale)[0]) : cast<float>(block_scale);
}

Any scale_from(const F32& wanted, DType type) {
  // A scale and its inverse are normal f32s, which every device has.
  const auto [least, most] = type == DType::F16    ? std::pair(0x1p-24F, 65504.0F)
                             : type == DType::E4M3 ? std::pair(0x1p-9F, 448.0F)
                                                   : std::pair(0x1p-126F, 0x1p126F);
  const F32 held = select(wanted < INFINITY, clamp_number(wanted, least, most), NAN);
  const Any nearest = cast(held, type);
  if (type == DType::F32 || type == DType::UE8M0) return nearest;
  const DType bits = type == DType::E4M3 ? DType::U8 : DType::U16;
  return reinterpret(reinterpret(nearest, bits) + cast(cast<float>(nearest) < held, bits), type);
}

}  // namespace cubist::ops::quantization
