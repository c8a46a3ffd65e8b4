#include "ops/reduce/reducer.hpp"

#include <limits>

#include <cubist/lang/control.hpp>
#include <cubist/ops/types.hpp>

namespace cubist::ops::reduction {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// Chan's formula. The products are grouped so that an empty side gives 0 even beside a huge mean.
Values combine_moments(const Values& a, const Values& b) {
  const AnyVec count = a[0] + b[0];
  const AnyVec share = b[0] / max(count, 1);
  const AnyVec gap = b[1] - a[1];
  const AnyVec step = gap * share;
  return {count, a[1] + step, fma(step, gap * a[0], a[2] + b[2])};
}

/// A NaN beats any number, and the lower index wins a tie.
Values combine_extremes(const Values& a, const Values& b, bool greatest, bool in_order) {
  const auto holds_against = [&](const AnyVec& x, const AnyVec& y) {
    const Vec<bool> holds = greatest ? x >= y : x <= y;
    return is_float(x.type()) ? holds | isnan(x) : holds;
  };
  Vec<bool> keeps = holds_against(a[0], b[0]);
  if (!in_order) keeps = keeps & ((a[1] <= b[1]) | !holds_against(b[0], a[0]));
  return choose(keeps, a, b);
}

Values combine_exponentials(const Reducer& reducer, const Values& a, const Values& b) {
  // The gap between two infinities is NaN, and counts as 0. A NaN among the elements stays in the greatest.
  const AnyVec ratio = reducer.exponential(min(-abs(a[0] - b[0]), 0));
  const Vec<bool> leads = a[0] > b[0];
  return {max_nan(a[0], b[0]), fma(select(leads, b[1], a[1]), ratio, select(leads, a[1], b[1]))};
}

}  // namespace

Values Reducer::identity(unsigned width) const {
  return generate(state_size(), [&](std::size_t i) -> AnyVec {
    if (kind == Kind::Custom) return splat(*constant, width);
    if (i == 0 && has_count()) return cast(0, type);
    // Infinities become an integer type's limits. An index of 0 is right if no element beats them.
    float value = kind == Kind::Product ? 1 : 0;
    if (i == 0 && (kind == Kind::Min || kind == Kind::ArgMin)) value = infinity;
    if (i == 0 && (kind == Kind::Max || kind == Kind::ArgMax || has_exponentials())) value = -infinity;
    return splat(cast(value, state_type(i)), width);
  });
}

Values Reducer::lift(const Values& element) const {
  // The magnitude of the least integer is right once it is unsigned.
  if (kind == Kind::MaxAbs && is_integer(element[0].type())) return {cast(abs(element[0]), type)};
  const AnyVec x = cast(element[0], type);
  if (has_count()) return {cast(1, type), x, splat(cast(-0.0F, type), x.width())};
  if (has_index()) return {x, element[1]};
  if (has_exponentials()) return {x, splat(cast(1, type), x.width())};
  if (kind == Kind::RmsNorm) return {x * x};
  return {kind == Kind::MaxAbs ? abs(x) : x};
}

Values Reducer::combine(const Values& a, const Values& b, bool in_order) const {
  switch (kind) {
  case Kind::Sum: return generate(a.size(), [&](std::size_t i) { return a[i] + b[i]; });
  case Kind::Mean:
  case Kind::RmsNorm: return {a[0] + b[0]};
  case Kind::Product: return {a[0] * b[0]};
  case Kind::Min: return {is_float(type) ? min_nan(a[0], b[0]) : min(a[0], b[0])};
  case Kind::Max:
  case Kind::MaxAbs: return {is_float(type) ? max_nan(a[0], b[0]) : max(a[0], b[0])};
  case Kind::Variance:
  case Kind::LayerNorm: return combine_moments(a, b);
  case Kind::ArgMin:
  case Kind::ArgMax: return combine_extremes(a, b, kind == Kind::ArgMax, in_order);
  case Kind::Softmax:
  case Kind::LogSoftmax: return combine_exponentials(*this, a, b);
  case Kind::Custom: return {cast(custom(a[0], b[0]), type)};
  }
  std::unreachable();
}

Values Reducer::results(const Values& state) const {
  switch (kind) {
  case Kind::Mean: return {state[0] / *constant};
  case Kind::Variance: return {state[2] / *constant};
  case Kind::ArgMin:
  case Kind::ArgMax: return {state[1]};
  case Kind::Softmax:
  case Kind::LogSoftmax: {
    const auto inverse = [&] { return 1 / state[1]; };
    const AnyVec scale = kind == Kind::LogSoftmax ? log(state[1]) : rough ? fast_math(inverse) : inverse();
    return {state[0], select(abs(state[0]) < infinity, scale, std::numeric_limits<float>::quiet_NaN())};
  }
  case Kind::LayerNorm: return {state[1], rsqrt(state[2] / *constant + *epsilon)};
  case Kind::RmsNorm: return {splat(cast(0, type), state[0].width()), rsqrt(state[0] / *constant + *epsilon)};
  default: return state;
  }
}

Values Reducer::combine_all(std::span<const Values> states, bool in_order) const {
  if (states.size() == 1) return states[0];
  const Values earlier = combine_all(states.first(states.size() / 2), in_order);
  return combine(earlier, combine_all(states.subspan(states.size() / 2), in_order), in_order);
}

Values Reducer::fold(const Values& state, unsigned width) const {
  if (width == 1) return state;
  const unsigned half = width / 2;
  const auto from = [&](unsigned first) {
    return generate(state.size(),
                    [&](std::size_t i) { return state[i].width() == 1 ? state[i] : extract(state[i], first, half); });
  };
  const Values lower = from(0);
  return fold(combine(lower, from(half)), half);
}

Values Reducer::meet(const Values& state, Teams teams) const {
  return detail::reduce_teams(
      state, [this](const Values& a, const Values& b) { return combine(a, b); }, teams, Location::here());
}

AnyVec Reducer::exponential(const AnyVec& x) const {
  return rough ? fast_math([&] { return exp(x); }) : exp(x);
}

AnyVec Reducer::normalized(const AnyVec& x, const AnyVec& centre, const AnyVec& scale) const {
  if (kind == Kind::Softmax) return exponential(x - centre) * scale;
  if (kind == Kind::LogSoftmax) return x - centre - scale;
  return (kind == Kind::RmsNorm ? x : x - centre) * scale;
}

}  // namespace cubist::ops::reduction
