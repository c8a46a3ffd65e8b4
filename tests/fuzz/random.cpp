#include "fuzz/random.hpp"

#include <cmath>
#include <limits>

#include "ir/evaluate.hpp"
#include "ir/module.hpp"
#include "support/subnormals.hpp"

namespace cubist::fuzz {

bool any_bits_are_valid(DType type) {
  return type != DType::Bool && type != DType::TF32 && type != DType::E3M2 && type != DType::E2M3 &&
         type != DType::E2M1;
}

std::uint64_t Random::scalar(DType type) {
  const std::uint64_t bits = any_scalar(type);
  return subnormals_ || !test::is_subnormal_as_f32(ir::part_type(type).dtype(), bits) ? bits : scalar(type);
}

std::uint64_t Random::any_scalar(DType dtype) {
  const ir::Type type = ir::part_type(dtype);
  const unsigned bits = type.scalar_bits();
  if (type.is(ir::Bits)) return integer(bits) & ir::low_mask(bits);
  if (any_bits_are_valid(dtype) && percent(15)) return integer(bits) & ir::low_mask(bits);
  return ir::encode_float(type.dtype(), real());
}

std::uint64_t Random::integer(unsigned bits) {
  switch (below(8)) {
  case 0:
  case 1: return below(5);
  case 2: return below(70);
  case 3: return ~std::uint64_t{below(4)};
  case 4: {
    const std::uint64_t power = std::uint64_t{1} << (percent(40) ? bits - 1 : below(bits));
    return power + below(3) - 1;
  }
  case 5: {
    const unsigned dropped = below(64);
    return next() >> dropped;
  }
  default: return next();
  }
}

double Random::real() {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double sign = percent(40) ? -1 : 1;
  const double fraction = std::ldexp(static_cast<double>(next() >> 11), -53);
  switch (below(12)) {
  case 0: return sign * pick({0.0, 0.0, 1.0, infinity, std::numeric_limits<double>::quiet_NaN()});
  case 1: return sign * below(5);
  case 2: return sign * below(40) / 4;
  case 3: return sign * std::ldexp(1, pick({-149, -126, -24, -14, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64, 127}));
  case 4: return sign * std::ldexp(fraction, static_cast<int>(below(280)) - 150);
  case 5:
  case 6: return sign * std::ldexp(fraction, static_cast<int>(below(36)) - 18);
  default: return sign * fraction * 4;
  }
}

}  // namespace cubist::fuzz
