#include "math/cases.hpp"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "ir/op_info.hpp"
#include "support/fail.hpp"

namespace cubist::test {

using ir::Opcode;

namespace {

static_assert(std::numeric_limits<long double>::digits >= 64);

bool is_binary(Opcode code) { return ir::info(code).operands.size() == 2; }

class Random {
public:
  double between(double low, double high) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * std::ldexp(static_cast<double>(state_ >> 11), -53);
  }
  double sign() { return between(-1, 1) < 0 ? -1 : 1; }
  /// A number of either sign, whose logarithm to base 2 is spread evenly.
  double scaled(double low, double high) {
    const double fraction = between(1, 2);
    const double magnitude = std::ldexp(fraction, static_cast<int>(std::floor(between(low, high))));
    return magnitude * sign();
  }

private:
  std::uint64_t state_ = 1;
};

template <class T>
double sample(Random& random, unsigned kind) {
  using Limits = std::numeric_limits<T>;
  switch (kind % 4) {
  case 0: return random.scaled(Limits::min_exponent - Limits::digits, Limits::max_exponent - 1);
  case 1: return random.scaled(-7, 11);
  case 2: return random.scaled(-3, 2);
  default: return std::copysign(1 + random.scaled(-Limits::digits, -1), random.sign());
  }
}

template <class T>
std::vector<double> hard_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<double> values{
      // Where one formula hands over to another.
      0.3466, 0.4141, 0.55, 0.7, 0.70703125, 1.4140625, 4, 6, 10, 20, 40, 80, 87, 100, 108.75, 126, 157.5, 690, 708,
      862.5, 885, 1022, 0x1p12, 0x1p15, 0x1p36, 0x1p49, 0x1p60, 0x1p126, 0x1p-50, 0x1p50,
      // The greatest f32 errors.
      0.0277008116, 1.10264528, 0.221567318, 0.414295763, 4.46021032, 0.500114262, 0.000107684573,
      // Very near multiples of pi / 2.
      252.898208618, 538.783142, 5725.55273, 26855.9043, 0x1.47d0fep+34, 16367173 * 0x1p72};
  if (sizeof(T) == 8) values.insert(values.end(), {6381956970095103 * 0x1p797, 0x1p449, 0x1p450, 0x1p-450, 0x1p1022});
  for (const double edge : {double{Limits::max()}, double{Limits::min()}, double{Limits::denorm_min()}}) {
    const double power = std::abs(std::log(edge));
    values.insert(values.end(), {power, power + std::numbers::ln2, std::abs(std::log2(edge))});
  }
  for (const int turns : {1, 2, 3, 4, 29, 161, 9206, 20860, 20861, 1000003}) {
    values.push_back(turns * std::numbers::pi / 2);
  }
  return values;
}

/// Rounds to the operands' types.
template <class T>
Arguments representable(Opcode code, Arguments arguments) {
  const double whole = std::isnan(arguments.y) ? 0 : std::trunc(std::clamp(arguments.y, -0x1p31, 0x1p31 - 1));
  return {static_cast<T>(arguments.x), code == Opcode::Powi ? whole : static_cast<T>(arguments.y)};
}

class Precise {
public:
  explicit Precise(double value) {
    mpfr_init2(number_, 64);
    mpfr_set_d(number_, value, MPFR_RNDN);
  }
  Precise(const Precise&) = delete;
  Precise& operator=(const Precise&) = delete;
  ~Precise() { mpfr_clear(number_); }

  operator mpfr_ptr() { return number_; }

private:
  mpfr_t number_;
};

/// Unlike MPFR's, IEEE 754's rsqrt keeps the sign of a zero.
int rsqrt(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return mpfr_zero_p(x) ? mpfr_ui_div(result, 1, x, rounding) : mpfr_rec_sqrt(result, x, rounding);
}

int rhypot(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
  mpfr_hypot(result, x, y, rounding);
  return mpfr_ui_div(result, 1, result, rounding);
}

auto unary_reference(Opcode code) {
  switch (code) {
  case Opcode::Rsqrt: return rsqrt;
  case Opcode::Exp: return mpfr_exp;
  case Opcode::Exp2: return mpfr_exp2;
  case Opcode::Expm1: return mpfr_expm1;
  case Opcode::Log: return mpfr_log;
  case Opcode::Log2: return mpfr_log2;
  case Opcode::Log1p: return mpfr_log1p;
  case Opcode::Sin: return mpfr_sin;
  case Opcode::Cos: return mpfr_cos;
  case Opcode::Tan: return mpfr_tan;
  case Opcode::Asin: return mpfr_asin;
  case Opcode::Acos: return mpfr_acos;
  case Opcode::Atan: return mpfr_atan;
  case Opcode::Sinh: return mpfr_sinh;
  case Opcode::Cosh: return mpfr_cosh;
  case Opcode::Tanh: return mpfr_tanh;
  case Opcode::Asinh: return mpfr_asinh;
  case Opcode::Acosh: return mpfr_acosh;
  case Opcode::Atanh: return mpfr_atanh;
  case Opcode::Erf: return mpfr_erf;
  default: fail("{} has no reference", ir::info(code).name);
  }
}

auto binary_reference(Opcode code) {
  switch (code) {
  case Opcode::Fmod: return mpfr_fmod;
  case Opcode::Pow:
  case Opcode::Powi: return mpfr_pow;
  case Opcode::Atan2: return mpfr_atan2;
  case Opcode::Hypot: return mpfr_hypot;
  case Opcode::Rhypot: return rhypot;
  default: fail("{} has no reference", ir::info(code).name);
  }
}

}  // namespace

template <class T>
std::vector<Arguments> special_arguments(Opcode code) {
  using Limits = std::numeric_limits<T>;
  std::vector<double> values{Limits::quiet_NaN()};
  for (const T value : {T{0}, Limits::denorm_min(), 3 * Limits::denorm_min(), Limits::min(), T{0.5}, T{1}, T{2}, T{3},
                        1 / Limits::epsilon() + 1, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {value, -value});
  }
  std::vector<Arguments> cases;
  for (const double x : values) {
    for (const double y : is_binary(code) ? values : std::vector{0.0}) cases.push_back(representable<T>(code, {x, y}));
  }
  return cases;
}

template <class T>
std::vector<Arguments> all_arguments(Opcode code) {
  std::vector<Arguments> cases = special_arguments<T>(code);
  Random random;
  for (const double value : hard_values<T>()) {
    const T middle = static_cast<T>(value);
    for (const T x : {std::nextafter(middle, T{0}), middle, std::nextafter(middle, 2 * middle)}) {
      cases.push_back(representable<T>(code, {x, sample<T>(random, 1)}));
      cases.push_back(representable<T>(code, {-x, sample<T>(random, 2)}));
    }
  }
  for (unsigned i = 0; i < 2000; ++i) {
    Arguments next{static_cast<T>(sample<T>(random, i)), sample<T>(random, i / 4)};
    if ((code == Opcode::Pow || code == Opcode::Powi) && i / 16 % 4 != 0) {
      // Results across the whole range, and just past each end.
      next.y = random.between(-1.2, 1.05) * std::numeric_limits<T>::max_exponent / std::log2(std::abs(next.x));
      if (next.x < 0) next.y = std::round(next.y);
    }
    cases.push_back(representable<T>(code, next));
  }
  return cases;
}

std::vector<Arguments> uniform_arguments(Arguments low, Arguments high, unsigned count) {
  Random random;
  std::vector<Arguments> cases;
  while (cases.size() < count) {
    cases.push_back(
        {static_cast<float>(random.between(low.x, high.x)), static_cast<float>(random.between(low.y, high.y))});
  }
  return cases;
}

long double exact_result(Opcode code, Arguments arguments) {
  Precise x(arguments.x);
  Precise y(arguments.y);
  Precise result(0);
  if (is_binary(code)) {
    binary_reference(code)(result, x, y, MPFR_RNDN);
  } else {
    unary_reference(code)(result, x, MPFR_RNDN);
  }
  return mpfr_get_ld(result, MPFR_RNDN);
}

template <class T>
double ulp_error(T result, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(result) && std::isnan(exact)) return 0;
  if (std::isnan(result) || std::isnan(exact) || std::signbit(result) != std::signbit(exact)) return HUGE_VAL;
  const long double overflow = std::ldexp(1.0L, Limits::max_exponent);
  const long double wanted = std::min(std::abs(exact), overflow);
  const long double got = std::min<long double>(std::abs(result), overflow);
  const int exponent = std::clamp(std::ilogb(wanted), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - wanted), Limits::digits - 1 - exponent));
}

template std::vector<Arguments> special_arguments<float>(Opcode);
template std::vector<Arguments> special_arguments<double>(Opcode);
template std::vector<Arguments> all_arguments<float>(Opcode);
template std::vector<Arguments> all_arguments<double>(Opcode);
template double ulp_error(float, long double);
template double ulp_error(double, long double);

}  // namespace cubist::test
