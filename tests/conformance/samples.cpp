#include "conformance/samples.hpp"

#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include <cubist/detail/float_codec.hpp>

#include "ir/evaluate.hpp"

namespace cubist::test {
namespace {

using namespace ir;

constexpr std::size_t edge_count = 16;
using Edges = std::array<std::uint64_t, edge_count>;

Edges integer_edges(unsigned bits) {
  const std::uint64_t all = low_mask(bits);
  const std::uint64_t top = all / 2 + 1;
  return {0,   1,       2,       3,   7,       bits - 1, bits,    bits + 1,
          all, all - 1, all - 6, top, top - 1, top + 1,  all / 3, low_mask(bits / 2) + 1};
}

Edges float_edges(DType type) {
  const detail::FloatFormat format = detail::float_format(type);
  const auto code = [&](std::uint64_t value) { return value << format.padding_bits; };
  const auto near = [&](double value) { return encode_float(type, value); };
  const std::uint64_t sign = format.magnitude_mask() + 1;
  const std::uint64_t least_normal = std::uint64_t{1} << format.mantissa_bits;
  return {near(0.0),
          near(-0.0),
          near(1),
          near(-1),
          near(0.5),
          near(2.5),
          near(-1.5),
          near(3),
          near(INFINITY),
          near(-INFINITY),
          near(NAN),
          code(1),
          code(sign | (least_normal - 1)),
          code(least_normal),
          code(format.max_code),
          code(sign | format.max_code)};
}

/// The bits that a scalar of this type may have set.
std::uint64_t valid_bits(DType type) {
  if (type == DType::UE8M0 || type == DType::E2M1x2 || !Type(type).is(Minifloat))
    return low_mask(Type(type).scalar_bits());
  const detail::FloatFormat format = detail::float_format(type);
  return (2 * format.magnitude_mask() + 1) << format.padding_bits;
}

double between_minus_one_and_one(std::uint64_t random) { return std::ldexp(static_cast<std::int64_t>(random), -63); }

/// Random bits, or a random number of a random size, or one that is a tie or nearly so in a narrower format.
std::uint64_t random_scalar(Type type, std::uint64_t seed) {
  const std::uint64_t random = random_word(seed);
  const std::uint64_t choice = random_word(random);
  const auto shift = static_cast<unsigned>((choice >> 8) % type.scalar_bits());
  if (choice % 4 == 0 || type.size() == 1) return random;
  if (choice % 4 == 1) return ((random | 1) << shift) + (choice >> 32) % 3 - 1;
  if (type.is_integer()) return static_cast<std::uint64_t>(sign_extend(random, shift + 1));
  const int exponent = choice % 4 == 2 ? 1 : static_cast<int>((choice >> 8) % 48) - 12;
  return encode_float(type.dtype(), std::ldexp(between_minus_one_and_one(random), exponent));
}

std::uint64_t seed_for(DType type, unsigned position, std::size_t i) {
  return static_cast<std::uint64_t>(type) << 48 | std::uint64_t{position} << 40 | i;
}

Words complex_samples(DType type, unsigned position, std::size_t count) {
  Words words(2 * count);
  for (std::size_t i = 0; i < words.size(); ++i) {
    // Some lie on an axis, and some are the same in every operand.
    const bool is_zero = i % 14 == 0 || i % 14 == 3;
    const double part = 3 * between_minus_one_and_one(random_word(seed_for(type, i % 16 < 3 ? 0 : position, i)));
    words[i] = encode_float(word_type(type), is_zero ? 0 : part);
  }
  return words;
}

Words real_samples(DType type, unsigned position, std::size_t count) {
  const bool is_float = Type(type).is(Float | Minifloat) && type != DType::E2M1x2;
  const Edges edges = is_float ? float_edges(type) : integer_edges(Type(type).scalar_bits());
  Words words(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t edge = position == 0 ? i : i / edge_count + 5 * i * (position - 1);
    const bool is_edge = i < edge_count * edge_count;
    words[i] =
        (is_edge ? edges[edge % edge_count] : random_scalar(type, seed_for(type, position, i))) & valid_bits(type);
  }
  return words;
}

}  // namespace

std::uint64_t random_word(std::uint64_t seed) {
  std::uint64_t word = (seed + 1) * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

std::vector<DType> types_of(unsigned classes) {
  std::vector<DType> types;
  for (unsigned i = 0; i < dtype_count; ++i) {
    if (Type(static_cast<DType>(i)).is(classes)) types.push_back(static_cast<DType>(i));
  }
  return types;
}

Words samples(DType type, unsigned position, std::size_t count) {
  static std::map<std::tuple<DType, unsigned, std::size_t>, Words> made;
  Words& words = made[{type, position, count}];
  if (words.empty()) words = (Type(type).is(Complex) ? complex_samples : real_samples)(type, position, count);
  return words;
}

Words small_whole_numbers(DType type, unsigned position, std::size_t count, unsigned limit) {
  const std::uint64_t below_zero = Type(type).is(Unsigned) ? 0 : limit;
  Words words(count);
  for (std::size_t i = 0; i < count; ++i) {
    words[i] =
        convert(DType::I64, type, random_word(seed_for(type, position, i)) % (limit + below_zero + 1) - below_zero);
  }
  return words;
}

}  // namespace cubist::test
