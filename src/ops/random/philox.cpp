#include <cubist/ops/philox.hpp>

#include <cubist/lang/units.hpp>

#include "ops/random/draw.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

impl::Halves halves(std::uint64_t number) {
  return {static_cast<unsigned>(number), static_cast<unsigned>(number >> 32)};
}
impl::Halves halves(const Index& number) {
  return {cast<unsigned>(number), index_bits() == 64 ? cast<unsigned>(number >> 32) : U32(0)};
}

}  // namespace

Vec<unsigned> philox(const Vec<unsigned>& counter, const Vec<unsigned>& key) {
  if (counter.width() != 4 || key.width() != 2) {
    fail("philox takes a counter of 4 words and a key of 2, not {} and {}", counter.width(), key.width());
  }
  const auto word = [&](int i) { return extract(counter, i, 1); };
  return concat(scramble({word(0), word(1), word(2), word(3)}, key[0], key[1]));
}

Random::Random(Seed seed) : state_{halves(seed.value), halves(seed.offset), {}} {}

Random Random::stream(const Index& id) const {
  Random result = *this;
  result.state_.stream = halves(id);
  return result;
}

Random Random::skipped(const Index& groups) const {
  const impl::Halves step = halves(groups);
  const U32 low = state_.offset.low + step.low;
  Random result = *this;
  result.state_.offset = {low, state_.offset.high + step.high + cast<unsigned>(low < step.low)};
  return result;
}

impl::PhiloxState Random::take(unsigned count) {
  if (count < 1 || count > 1024) fail("a kernel draws from 1 to 1024 random numbers at once, not {}", count);
  impl::PhiloxState before = state_;
  *this = skipped((count + 3) / 4);
  return before;
}

Vec<unsigned> Random::bits(unsigned count) { return Draw(take(count), count).bits(); }
Vec<float> Random::uniform(unsigned count) { return Draw(take(count), count).uniform(); }
Vec<float> Random::normal(unsigned count) { return Draw(take(count), count).normal(); }
Vec<bool> Random::bernoulli(const F32& probability, unsigned count) {
  return Draw(take(count), count).bernoulli(probability);
}
Vec<unsigned> Random::below(const U32& limit, unsigned count) { return Draw(take(count), count).below(limit); }
Vec<std::uint64_t> Random::bits64(unsigned count) { return Draw(take(count), count).bits64(); }
Vec<double> Random::uniform64(unsigned count) { return Draw(take(count), count).uniform64(); }
Vec<double> Random::normal64(unsigned count) { return Draw(take(count), count).normal64(); }

}  // namespace cubist::ops
