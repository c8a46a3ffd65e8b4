// Each distribution is an expression of the element's position, the seed's four words and its own scalars.
#include <cubist/ops/random.hpp>

#include <cmath>

#include "ops/common.hpp"
#include "ops/random/draw.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

template <class... Scalars>
Expression drawn(Function function, DType type, const Dims& shape, Seed seed, const Scalars&... scalars) {
  const auto word = [](std::uint64_t bits) { return Expression::scalar(U32(static_cast<unsigned>(bits))); };
  return Expression::apply(function, type,
                           {Expression::position(shape), word(seed.value), word(seed.value >> 32), word(seed.offset),
                            word(seed.offset >> 32), Expression::scalar(scalars)...});
}

Draw draw_of(const Call& call) {
  const auto word = [&](int i) { return cast<unsigned>(call.operands[i][0]); };
  const AnyVec& positions = call.operands[0];
  return Draw::at({{word(1), word(2)}, {word(3), word(4)}, {}}, positions,
                  call.spreads[0] == Spread::AlignedRun && positions.width() % 4 == 0);
}

/// One of the distribution's own scalars.
Any scalar_of(const Call& call, int i) { return call.operands[5 + i][0]; }

void require_float(std::string_view op, DType type) {
  const DTypeSet allowed{DType::F16, DType::BF16, DType::Flex32, DType::F32, DType::F64};
  if (!allowed.contains(type)) fail("{}: the type must be f16, bf16, flex32, f32 or f64, not {}", op, name(type));
}

/// The nearest number of the type, and the one below that.
std::pair<double, double> nearest_and_below(DType type, double value) {
  if (type == DType::F64) return {value, std::nextafter(value, -INFINITY)};
  return with_type<f16, bf16, float>(type == DType::Flex32 ? DType::F32 : type, [&]<class T>() {
    using Bits = std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t>;
    const auto nearest = static_cast<T>(value == 0 ? -0.0 : value);
    const auto below = static_cast<Bits>(std::bit_cast<Bits>(nearest) + (static_cast<double>(nearest) > 0 ? -1 : 1));
    return std::pair<double, double>(nearest, std::bit_cast<T>(below));
  });
}

bool is_finite_in(DType type, double value) {
  return std::abs(value) <=
         (type == DType::F64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max());
}

AnyVec uniform_values(const Call& call) {
  const Draw draw = draw_of(call);
  const AnyVec fractions = call.type == DType::F64 ? AnyVec(draw.uniform64()) : AnyVec(draw.uniform());
  return cast(min(fma(fractions, scalar_of(call, 0), scalar_of(call, 1)), scalar_of(call, 2)), call.type);
}

AnyVec normal_values(const Call& call) {
  const Draw draw = draw_of(call);
  const AnyVec standard = call.type == DType::F64 ? AnyVec(draw.normal64()) : AnyVec(draw.normal());
  return cast(fma(standard, scalar_of(call, 0), scalar_of(call, 1)), call.type);
}

AnyVec bernoulli_values(const Call& call) {
  return cast(draw_of(call).bernoulli(cast<float>(scalar_of(call, 0))), call.type);
}

AnyVec integer_values(const Call& call) {
  const Draw draw = draw_of(call);
  const Any count = scalar_of(call, 1);
  const AnyVec steps = count.type() == DType::U32 ? AnyVec(draw.below(cast<unsigned>(count)))
                                                  : AnyVec(mul_hi(draw.bits64(), cast<std::uint64_t>(count)));
  return cast(steps, call.type) + scalar_of(call, 0);
}

AnyVec any_word(const Call& call) { return cast(draw_of(call).bits(), call.type) + scalar_of(call, 0); }

void fill(std::string_view op, const Queue& queue, const Expression& values, const AnyTensor& out) {
  check_output(op, out, out.shape());
  evaluate(queue, values, out);
}

}  // namespace

Expression uniform(DType type, const Dims& shape, Seed seed, double low, double high) {
  require_float("uniform", type);
  const double least = nearest_and_below(type, low).first;
  const auto [limit, greatest] = nearest_and_below(type, high);
  if (least >= limit) fail("uniform: no {} is from {} up to {}", name(type), low, high);
  if (!is_finite_in(type, limit - least)) {
    fail("uniform: the range from {} to {} is not finite in {}", low, high, name(type));
  }
  const DType computed = computed_type(type);
  return drawn(uniform_values, type, shape, seed, cast(limit - least, computed), cast(least, computed),
               cast(greatest, computed));
}

Expression normal(DType type, const Dims& shape, Seed seed, double mean, double deviation) {
  require_float("normal", type);
  if (!is_finite_in(type, mean) || !is_finite_in(type, deviation) || deviation < 0) {
    fail("normal: the mean and deviation must be finite, and the deviation not negative, but they are {} and {}", mean,
         deviation);
  }
  return drawn(normal_values, type, shape, seed, cast(deviation, computed_type(type)), cast(mean, computed_type(type)));
}

Expression bernoulli(DType type, const Dims& shape, Seed seed, double probability) {
  if (type == DType::UE8M0 || type == DType::E2M1x2) fail("bernoulli: one {} cannot be 0 or 1", name(type));
  if (std::isnan(probability) || probability < 0 || probability > 1) {
    fail("bernoulli: a probability is from 0 to 1, not {}", probability);
  }
  return drawn(bernoulli_values, type, shape, seed, cast(probability, DType::F32));
}

Expression integers(DType type, const Dims& shape, Seed seed, std::int64_t low, std::int64_t high) {
  if (!is_integer(type)) fail("integers: {} is not an integer type", name(type));
  if (low >= high) fail("integers: no integer is from {} up to {}", low, high);
  const int bits = std::min(8 * static_cast<int>(element_bytes(type)) - (is_unsigned(type) ? 0 : 1), 63);
  if (low >> bits < (is_unsigned(type) ? 0 : -1) || (high - 1) >> bits > 0) {
    fail("integers: {} cannot hold each from {} up to {}", name(type), low, high);
  }
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  if (count == std::uint64_t{1} << 32) return drawn(any_word, type, shape, seed, cast(low, type));
  return drawn(integer_values, type, shape, seed, cast(low, type),
               cast(count, count >> 32 == 0 ? DType::U32 : DType::U64));
}

void uniform(const Queue& queue, Seed seed, double low, double high, const AnyTensor& out) {
  fill("uniform", queue, uniform(out.type(), out.shape(), seed, low, high), out);
}

void normal(const Queue& queue, Seed seed, double mean, double deviation, const AnyTensor& out) {
  fill("normal", queue, normal(out.type(), out.shape(), seed, mean, deviation), out);
}

void bernoulli(const Queue& queue, Seed seed, double probability, const AnyTensor& out) {
  fill("bernoulli", queue, bernoulli(out.type(), out.shape(), seed, probability), out);
}

void integers(const Queue& queue, Seed seed, std::int64_t low, std::int64_t high, const AnyTensor& out) {
  fill("integers", queue, integers(out.type(), out.shape(), seed, low, high), out);
}

}  // namespace cubist::ops
