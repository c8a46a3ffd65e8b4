// The built-in functions of tensors.
#include <cubist/ops/elementwise.hpp>

#include "ops/common.hpp"
#include "ops/inline_vector.hpp"

namespace cubist::ops {
namespace {

enum class Takes : std::uint8_t { Bits, Real, Number };

struct Row {
  const char* name;
  std::size_t count;
  Takes takes;
};

#define CUBIST_FUNCTION(name, count, takes, rule) {#name, count, Takes::takes},
#define CUBIST_OPERATOR(name, count, takes, rule, symbol) {#symbol, count, Takes::takes},
constexpr Row rows[] = {CUBIST_TENSOR_FUNCTIONS(CUBIST_FUNCTION) CUBIST_TENSOR_OPERATORS(CUBIST_OPERATOR)};
#undef CUBIST_OPERATOR
#undef CUBIST_FUNCTION

void check_takes(const Row& row, DType type) {
  if (row.takes == Takes::Bits && type > DType::U64) fail("{} takes bools or integers, not {}", row.name, name(type));
  if (row.takes == Takes::Real && is_complex(type)) fail("{} takes real numbers, not {}", row.name, name(type));
}

/// The type to which a function's operands are cast. Bools become integers unless it works on their bits.
DType working_type(Elementwise function, DType met) {
  using enum Elementwise;
  const DType type = computed_type(common_type(met, result_type(function, met)));
  const bool takes_bools = rows[static_cast<std::size_t>(function)].takes == Takes::Bits || function == where;
  return type == DType::Bool && !takes_bools ? DType::U8 : type;
}

template <class Part>
AnyVec of_complex(const AnyVec& x, Part part) {
  return x.type() == DType::C32 ? AnyVec(part(cast<c32>(x))) : AnyVec(part(cast<c64>(x)));
}

AnyVec unary(Elementwise function, const AnyVec& x) {
  const bool is_fractional = is_float(x.type()), has_parts = is_complex(x.type());
  const auto zeros = [&](DType type) { return splat(cast(0, type), x.width()); };
  switch (function) {
  case Elementwise::abs: return has_parts ? of_complex(x, [](const auto& z) { return modulus(z); }) : abs(x);
  case Elementwise::real: return has_parts ? of_complex(x, [](const auto& z) { return real(z); }) : x;
  case Elementwise::imag: return has_parts ? of_complex(x, [](const auto& z) { return imag(z); }) : zeros(x.type());
  case Elementwise::conj: return has_parts ? conj(x) : x;
  case Elementwise::floor: return is_fractional ? floor(x) : x;
  case Elementwise::ceil: return is_fractional ? ceil(x) : x;
  case Elementwise::round: return is_fractional ? round(x) : x;
  case Elementwise::trunc: return is_fractional ? trunc(x) : x;
  case Elementwise::isnan: return is_fractional ? AnyVec(isnan(x)) : zeros(DType::Bool);
  case Elementwise::isinf: return is_fractional ? AnyVec(isinf(x)) : zeros(DType::Bool);
  case Elementwise::negate: return -x;
  case Elementwise::invert: return x.type() == DType::Bool ? AnyVec(!cast<bool>(x)) : ~x;
  case Elementwise::is_zero: return !cast<bool>(x);
#define CUBIST_CASE(name) \
  case Elementwise::name: return name(x);
    // clang-format off
  CUBIST_CASE(sqrt) CUBIST_CASE(rsqrt) CUBIST_CASE(recip) CUBIST_CASE(exp) CUBIST_CASE(exp2) CUBIST_CASE(expm1)
  CUBIST_CASE(log) CUBIST_CASE(log2) CUBIST_CASE(log1p) CUBIST_CASE(sin) CUBIST_CASE(cos) CUBIST_CASE(tan)
  CUBIST_CASE(asin) CUBIST_CASE(acos) CUBIST_CASE(atan) CUBIST_CASE(sinh) CUBIST_CASE(cosh) CUBIST_CASE(tanh)
  CUBIST_CASE(asinh) CUBIST_CASE(acosh) CUBIST_CASE(atanh) CUBIST_CASE(erf) CUBIST_CASE(gelu) CUBIST_CASE(sigmoid)
  CUBIST_CASE(silu) CUBIST_CASE(relu)
    // clang-format on
#undef CUBIST_CASE
                        default
        : fail<InternalError>("{} does not take one operand", rows[static_cast<std::size_t>(function)].name);
  }
}

AnyVec binary(Elementwise function, const AnyVec& a, const AnyVec& b) {
  const bool is_fractional = is_float(a.type());
  switch (function) {
  case Elementwise::pow: return pow(a, b);
  case Elementwise::atan2: return atan2(a, b);
  case Elementwise::hypot: return hypot(a, b);
  case Elementwise::copysign: return copysign(a, b);
  case Elementwise::minimum: return is_fractional ? min_nan(a, b) : min(a, b);
  case Elementwise::maximum: return is_fractional ? max_nan(a, b) : max(a, b);
  case Elementwise::add: return a + b;
  case Elementwise::subtract: return a - b;
  case Elementwise::multiply: return a * b;
  case Elementwise::divide: return a / b;
  case Elementwise::remainder: return is_fractional ? fmod(a, b) : a % b;
  case Elementwise::bit_and: return a & b;
  case Elementwise::bit_or: return a | b;
  case Elementwise::bit_xor: return a ^ b;
  case Elementwise::shift_left: return a << b;
  case Elementwise::shift_right: return a >> b;
  case Elementwise::equal: return a == b;
  case Elementwise::not_equal: return a != b;
  case Elementwise::less: return a < b;
  case Elementwise::less_equal: return a <= b;
  case Elementwise::greater: return a > b;
  case Elementwise::greater_equal: return a >= b;
  default: fail<InternalError>("{} does not take two operands", rows[static_cast<std::size_t>(function)].name);
  }
}

/// The parameter holds the function, and above it the working type.
AnyVec built_in(const Call& call) {
  const auto function = static_cast<Elementwise>(call.parameter & 0xff);
  std::vector<AnyVec> x;
  x.reserve(call.operands.size());
  for (const AnyVec& operand : call.operands) x.push_back(cast(operand, static_cast<DType>(call.parameter >> 8)));
  if (function == Elementwise::where) return select(cast<bool>(call.operands[0]), x[1], x[2]);
  if (function == Elementwise::clamp) return clamp(x[0], x[1], x[2]);
  return x.size() == 1 ? unary(function, x[0]) : binary(function, x[0], x[1]);
}

AnyVec convert(const Call& call) { return cast(call.operands[0], call.type); }

}  // namespace

Expression Term::expression(DType type) const {
  if (!number_) return expression_;
  if (is_integer(type) && is_integer(number_->type())) {
    const long double span = std::ldexp(1.0L, static_cast<int>(8 * element_bytes(type)));
    const long double least = is_unsigned(type) ? 0 : -span / 2;
    if (whole_ < least || whole_ >= least + span) fail("the number {:.0f} does not fit {}", whole_, name(type));
  }
  check_castable("a number", number_->type(), type);
  return Expression::scalar(cast(*number_, type));
}

DType meeting_type(std::span<const Term> terms) {
  return impl::meet(terms, [](const Term& term) { return impl::TermType{term.type(), term.is_number()}; });
}

Expression elementwise(Elementwise function, std::span<const Term> terms) {
  const Row& row = rows[static_cast<std::size_t>(function)];
  if (terms.size() != row.count) fail("{} takes {} operands, not {}", row.name, row.count, terms.size());
  for (const Term& term : terms) check_castable(row.name, term.type(), DType::F32);
  const DType met = meeting_type(terms.subspan(function == Elementwise::where ? 1 : 0));
  check_takes(row, met);
  const DType working = working_type(function, met);
  InlineVector<Expression, 3> operands;
  for (const Term& term : terms) {
    const bool is_condition = function == Elementwise::where && operands.empty();
    operands.emplace_back(term.expression(is_condition ? DType::Bool : working));
  }
  return Expression::apply(built_in, result_type(function, met), operands,
                           static_cast<unsigned>(working) << 8 | static_cast<unsigned>(function));
}

Expression converted(const Expression& input, DType type) {
  if (input.type() == type && input.kind() == Expression::Kind::Tensor) return input;
  check_castable("cast", input.type(), type);
  return Expression::apply(convert, type, {input});
}

}  // namespace cubist::ops
