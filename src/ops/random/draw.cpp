// The generator is that of Salmon, Moraes, Dror and Shaw, "Parallel Random Numbers: As Easy as 1, 2, 3" (SC11).
#include "ops/random/draw.hpp"

#include <numbers>
#include <span>

#include <cubist/lang/control.hpp>

namespace cubist::ops {
namespace {

template <class Function>
auto each_of_four(Function function) {
  return std::array{function(0), function(1), function(2), function(3)};
}

Vec<unsigned> counting(unsigned count) {
  std::vector<U32> steps;
  steps.reserve(count);
  for (unsigned i = 0; i < count; ++i) steps.emplace_back(i);
  return concat(steps);
}

// tools/fit/normal.sollya prints these, from the constant term up. Each is within 2e-7.

/// -2 log(1 + f) / f, for 1 + f from 0.70703125 to twice that.
constexpr float log_terms[] = {-0x1.fffffep0F, 0x1.00007ap0F,  -0x1.5559fcp-1F, 0x1.ff62d2p-2F,
                               -0x1.9788p-2F,  0x1.613e8ep-2F, -0x1.4c679p-2F,  0x1.9ebc08p-3F};
/// sin(x pi / 2) / x and cos(x pi / 2) in x^2, for x from -1 to 1.
constexpr float sine_terms[] = {0x1.921fb6p0F, -0x1.4abbd8p-1F, 0x1.466b26p-4F, -0x1.328004p-8F, 0x1.407998p-13F};
constexpr float cosine_terms[] = {0x1.fffffep-1F, -0x1.3bd3a2p0F, 0x1.03bcdp-2F, -0x1.54f172p-6F, 0x1.c1ac2ep-11F};
/// 1 / sqrt(51 / 64 + x), for x up to 3 / 64 in magnitude.
constexpr float root_terms[] = {0x1.1ec702p0F, -0x1.67e076p-1F, 0x1.52a8dcp-1F, -0x1.636b2cp-1F, 0x1.97cb12p-1F};

Vec<float> polynomial(const Vec<float>& x, std::span<const float> terms) {
  if (terms.size() == 2) return fma(x, terms[1], terms[0]);
  return fma(polynomial(x, terms.subspan(1)), x, terms[0]);
}

/// For 0 or a moderate number, with no branch and no division.
Vec<float> root_of(const Vec<float>& x) {
  // Halving and negating the bits does the same to the logarithm, roughly: x y^2 is then from 3 / 4 to 27 / 32.
  const Vec<float> y = reinterpret<float>(0x5f200000U - (reinterpret<unsigned>(x) >> 1));
  const Vec<float> rough = x * y;
  return rough * polynomial(fma(rough, y, -51.0F / 64), root_terms);
}

/// sqrt(-2 log(u)), where u = (word + 1 / 2) / 2^32 is rounded to f32.
Vec<float> radius_of(const Vec<unsigned>& word) {
  constexpr int least_significand = std::bit_cast<int>(0.70703125F);
  const Vec<int> bits = reinterpret<int>(fma(cast<float>(word), 0x1p-32F, 0x1p-33F));
  const Vec<int> exponent = (bits - least_significand) & -0x800000;
  const Vec<float> f = reinterpret<float>(bits - exponent) - 1;
  const Vec<float> of_significand = f * polynomial(f, log_terms);
  return root_of(fma(cast<float>(exponent), -2 * std::numbers::ln2 * 0x1p-23, of_significand));
}

/// Box and Muller's pair of normal numbers. The angle is `turn` / 2^32 of a circle.
std::array<Vec<float>, 2> normal_pair(const Vec<unsigned>& word, const Vec<unsigned>& turn) {
  // On the left half of the circle, take the opposite point and a negative radius.
  const Vec<unsigned> is_left = (turn + 0x40000000U) & 0x80000000U;
  const Vec<float> radius = reinterpret<float>(reinterpret<unsigned>(radius_of(word)) ^ is_left);
  const Vec<float> x = cast<float>(reinterpret<int>(turn + turn)) * 0x1p-31F;
  const Vec<float> square = x * x;
  return {radius * polynomial(square, cosine_terms), radius * x * polynomial(square, sine_terms)};
}

Vec<double> fraction_of(const Vec<std::uint64_t>& bits) { return cast<double>(bits >> 11) * 0x1p-53; }

std::array<Vec<double>, 2> normal_pair(const Vec<std::uint64_t>& bits, const Vec<std::uint64_t>& turn) {
  const Vec<double> radius = sqrt(-2 * log(fma(cast<double>(bits), 0x1p-64, 0x1p-65)));
  const Vec<double> angle = fraction_of(turn) * (2 * std::numbers::pi);
  return {radius * cos(angle), radius * sin(angle)};
}

}  // namespace

Groups<unsigned> scramble(Groups<unsigned> words, U32 first_key, U32 second_key) {
  constexpr unsigned first_factor = 0xD2511F53;
  constexpr unsigned second_factor = 0xCD9E8D57;
  for (int round = 0; round < 10; ++round) {
    words = {mul_hi(words[2], second_factor) ^ words[1] ^ first_key, words[2] * second_factor,
             mul_hi(words[0], first_factor) ^ words[3] ^ second_key, words[0] * first_factor};
    first_key += 0x9E3779B9U;
    second_key += 0xBB67AE85U;
  }
  return words;
}

Draw::Draw(const impl::PhiloxState& state, const Vec<unsigned>& low, const Vec<unsigned>& high, unsigned count)
    : state_(state),
      low_(low + state.offset.low),
      high_(high + state.offset.high + cast<unsigned>(low_ < low)),
      count_(count) {}

Draw::Draw(const impl::PhiloxState& state, unsigned count) : Draw(state, counting((count + 3) / 4), 0, count) {}

Draw Draw::at(const impl::PhiloxState& state, const AnyVec& positions, bool are_whole_groups) {
  const unsigned count = positions.width();
  const AnyVec groups =
      are_whole_groups ? cast(counting((count + 3) / 4), positions.type()) + (positions[0] >> 2) : positions >> 2;
  Draw draw(state, cast<unsigned>(groups), groups.type() == DType::U64 ? cast<unsigned>(groups >> 32) : 0, count);
  if (!are_whole_groups) draw.places_.emplace(cast<unsigned>(positions));
  return draw;
}

// The lower halves come from a stream that no `Index` names.
Groups<unsigned> Draw::words(Half half) const {
  const U32 last = state_.stream.high ^ (half == Half::Lower ? 0x80000000U : 0U);
  return scramble({low_, high_, splat(state_.stream.low, low_.width()), splat(last, low_.width())}, state_.key.low,
                  state_.key.high);
}

Groups<std::uint64_t> Draw::wide_words() const {
  const Groups<unsigned> high = words(Half::Upper);
  const Groups<unsigned> low = words(Half::Lower);
  return each_of_four([&](int i) { return (cast<std::uint64_t>(high[i]) << 32) | cast<std::uint64_t>(low[i]); });
}

template <class T>
Vec<T> Draw::choose(unsigned bit, const Vec<T>& if_clear, const Vec<T>& if_set) const {
  return select((*places_ & bit) == 0, if_clear, if_set);
}

template <class T>
Vec<T> Draw::wanted(const Groups<T>& groups) const {
  if (places_) return choose(1, choose(2, groups[0], groups[2]), choose(2, groups[1], groups[3]));
  std::vector<Val<T>> numbers;
  numbers.reserve(count_);
  for (unsigned i = 0; i < count_; ++i) numbers.push_back(groups[i % 4][i / 4]);
  return concat(numbers);
}

template <class T>
auto Draw::normal_of(const Groups<T>& bits) const {
  if (places_) {
    const auto pair = normal_pair(choose(2, bits[0], bits[2]), choose(2, bits[1], bits[3]));
    return choose(1, pair[0], pair[1]);
  }
  const auto first = normal_pair(bits[0], bits[1]);
  const auto second = normal_pair(bits[2], bits[3]);
  return wanted(std::array{first[0], first[1], second[0], second[1]});
}

Vec<unsigned> Draw::bits() const { return wanted(words(Half::Upper)); }
Vec<float> Draw::uniform() const { return cast<float>(reinterpret<int>(bits() >> 8)) * 0x1p-24F; }
Vec<float> Draw::normal() const { return normal_of(words(Half::Upper)); }

Vec<bool> Draw::bernoulli(const F32& probability) const {
  const U32 threshold = cast<unsigned>(probability * 0x1p31F);
  return (bits() >> 1) < threshold;
}

// The top word of `limit` times 64 random bits. Their lower half can only add a carry, which is rare for a small limit.
Vec<unsigned> Draw::below(const U32& limit) const {
  const Vec<unsigned> high = bits();
  const Vec<unsigned> middle = high * limit;
  Vec<unsigned> result = mul_hi(high, limit);
  if_ (vector_sum(cast<unsigned>(middle > ~limit)) != 0) {
    result += cast<unsigned>(middle + mul_hi(wanted(words(Half::Lower)), limit) < middle);
  }
  return result;
}

Vec<std::uint64_t> Draw::bits64() const { return wanted(wide_words()); }
Vec<double> Draw::uniform64() const { return fraction_of(bits64()); }
Vec<double> Draw::normal64() const { return normal_of(wide_words()); }

}  // namespace cubist::ops
