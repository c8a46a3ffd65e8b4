// The arithmetic of codes and scales, in a kernel. A field is a code's place in memory, counted in codes.
#pragma once

#include <cubist/ops/quantize.hpp>

namespace cubist::ops::quantization {

using Table = std::optional<Slice<const Any>>;

constexpr unsigned codes_per_byte(Code code) { return 8 / bits_of(code); }

/// The slice of a buffer that is not empty.
inline Table if_any(const Buffer<float>& buffer) { return buffer.empty() ? Table() : Table(buffer); }

/// The vector of `component(0)` and so on.
template <class Component>
auto vector_of(unsigned width, Component component) {
  std::vector<decltype(component(0U))> parts;
  parts.reserve(width);
  for (unsigned i = 0; i < width; ++i) parts.push_back(component(i));
  return concat(parts);
}

struct Decoder {
  Code code;
  Slice<const std::uint8_t> bytes;
  Table table;

  /// The unscaled values of `width` fields, which is a power of two that divides `first`.
  Vec<float> run(const Index& first, unsigned width) const;
  /// The same from any field on.
  Vec<float> unaligned_run(const Index& first, unsigned width) const;
  F32 one(const Index& field) const;
};

struct Encoder {
  Code code;
  bool full_range;
  Table table;

  /// The magnitude that a block's greatest is scaled to.
  F32 limit() const;
  /// The nearest codes, packed. The values fill whole bytes.
  Vec<std::uint8_t> operator()(const Vec<float>& values) const;
};

/// What a block's codes are multiplied by.
F32 whole_scale(const Any& block_scale, const Table& tensor_scale);

/// The least scale of the type that is at least `wanted`, within the type's range. It is NaN unless `wanted` is finite.
AnyVec scale_from(const Vec<float>& wanted, DType type);

}  // namespace cubist::ops::quantization
