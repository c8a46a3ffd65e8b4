// Slices, bounds, structs in memory, shared and local arrays, atomics and barriers.
#include <array>

#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

using Body = FunctionRef<void(const Slice<int>&)>;

class Memory : public OnDevice {
protected:
  /// For a kernel with a stray access, which the `check` device reports instead.
  void expect_stray(const Values<int>& before, const Values<int>& after, Body body) const {
    if (on_check()) {
      EXPECT_ERROR("memory_test.cpp:", run_on<int>(queue(), before, {1, 1}, body));
    } else {
      EXPECT_EQ(run_on<int>(queue(), before, {1, 1}, body), after);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Memory, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

/// With `a[0]` equal to 1, this is `value`, which the optimiser cannot know.
template <class T>
Val<T> opaque(const Slice<int>& a, T value) {
  return cast<T>(a[0]) * value;
}

template <class I>
void read_and_write(const Slice<int>& a, const Slice<int>& target, const I& index) {
  a[1] = target[index];
  target[index] = 7;
}

TEST_P(Memory, AStrayReadGivesZeroAndAStrayWriteIsDropped) {
  const auto expect = [&](Body body) { expect_stray({1, 2, 3}, {1, 0, 3}, body); };
  expect([](const auto& a) { read_and_write(a, a, opaque(a, 3U)); });
  expect([](const auto& a) { read_and_write(a, a, opaque(a, -1)); });
  expect([](const auto& a) { read_and_write(a, a, opaque<std::int8_t>(a, -1)); });
  expect([](const auto& a) { read_and_write(a, a, opaque(a, 1LL << 32)); });
  expect([](const auto& a) { read_and_write(a, a, opaque(a, -(1LL << 32))); });
  expect([](const auto& a) { read_and_write(a, a, opaque(a, (1ULL << 63) + 2)); });
  expect([](const auto& a) { read_and_write(a, a, 1LL << 32); });
  expect([](const auto& a) { read_and_write(a, a, -1); });
  expect([](const auto& a) { read_and_write(a, a.slice(1), opaque(a, -1)); });
  expect([](const auto& a) { read_and_write(a, a.slice(0, 2), opaque(a, 2)); });
  expect([](const auto& a) { read_and_write(a, shared<int>(4), opaque(a, 4)); });
  expect([](const auto& a) { read_and_write(a, local<int>(4), opaque(a, 1LL << 32)); });
  expect([](const auto& a) { read_and_write(a, local<int>(0), 0); });
  expect([](const auto& a) { a[1] = constant_table(Values<int>{5, 6})[opaque(a, 2)]; });
  expect([](const auto& a) { a[1] = constant_table(Values<int>{})[0]; });
  expect([](const auto& a) { a[1] = atomic_add(a, opaque(a, 3), 1); });
  expect([](const auto& a) { a[1] = vectorized(a, 2)[0][opaque(a, 2)]; });
}

void wide_stray(Slice<int> a, Index large, I32 index) {
  a[1] = a[index] + a[large] + cast<int>(large >> 32) + cast<int>(index_bits());
}

TEST_P(Memory, ANegativeIndexIsOutsideWhenIndicesAreWide) {
  const Buffer<int> buffer = queue().upload(Values<int>{5, 5});
  if (on_check()) {
    EXPECT_ERROR("memory_test.cpp:", launch<wide_stray>(queue(), {1, 1}, buffer, 1ULL << 32, -1));
  } else {
    launch<wide_stray>(queue(), {1, 1}, buffer, 1ULL << 32, -1);
    EXPECT_EQ(queue().read(buffer), (Values<int>{5, 65}));
  }
}

void add(Slice<const Vec<int>> a, Slice<const Vec<int>> b, Slice<Vec<int>> sum, bool guarded) {
  const auto i = absolute_pos();
  if_ (!guarded || i < sum.size()) sum[i] = a[i] + b[i];
}

TEST_P(Memory, SpareUnitsTouchNothing) {
  for (const int width : {1, 2}) {
    const Buffer<int> all = queue().upload(Values<int>(24, -1));
    launch<add>(queue(), {1, 32}, vectorized(queue().upload(counting<int>(8)), width),
                vectorized(queue().upload(counting<int>(8, 3)), width), vectorized(all.slice(8, 8), width), on_check());
    Values<int> expected(24, -1);
    for (int i = 0; i < 8; ++i) expected[8 + i] = 3 + 2 * i;
    EXPECT_EQ(queue().read(all), expected);
  }
}

TEST_P(Memory, EmptyBuffersAndGridsDoNothing) {
  const Buffer<int> none = queue().empty<int>(0);
  launch<add>(queue(), {1, 32}, none, {}, vectorized(none, 4), on_check());
  EXPECT_EQ(run_on<int>(queue(), {7, 8}, {{0, 0, 0}, 32}, [](const Slice<int>& a) { a[0] = 1; }), (Values<int>{7, 8}));
}

void carry(Slice<Vec<float>> points) {
  const auto i = absolute_pos();
  if_ (i >= points.size()) return;
  auto point = points[i];
  for (const auto& step : range(4)) point = select(step % 2 == 0, point + 1, point - 1);
  points[i] = point;
}

TEST_P(Memory, VectorsOfThreeSurviveALoopAtEveryLength) {
  const Values<float> values = counting<float>(3 * 70);
  const Buffer<float> buffer = queue().upload(values);
  for (std::size_t length = 0; length <= 67; ++length) {
    launch<carry>(queue(), cover(length + 1, 32), vectorized(buffer.slice(3, 3 * length), 3));
  }
  EXPECT_EQ(queue().read(buffer), values);
}

TEST_P(Memory, SubSlicesAreCutShortAtTheEnd) {
  const auto sizes = run_on<int>(queue(), {1, 0, 0, 0, 0, 0, 0, 9}, {1, 1}, [](const Slice<int>& a) {
    I32 offset = opaque(a, 6);
    const Slice<int> tail = a.slice(offset, 5);
    offset = 0;
    Output<int>{a.slice(1)}(tail.size(), tail[1], a.slice(opaque(a, 1LL << 32)).size(),
                            a.slice(opaque(a, -1), 2).size(), a.slice(2, opaque(a, -1)).size(),
                            a.slice(2, 4).slice(1, 1ULL << 40).size());
  });
  EXPECT_EQ(sizes, (Values<int>{1, 2, 9, 0, 0, 0, 3, 9}));
}

TEST_P(Memory, SlicesCopyAndIterate) {
  const auto values = run_on<int>(queue(), counting<int>(6), {1, 1}, [](const Slice<int>& a) {
    const Slice<int> kept = local<int>(2);
    kept.copy_from(a.slice(3));
    a.copy_from(kept);
    for (auto& x : a.slice(4)) x *= 10;
  });
  EXPECT_EQ(values, (Values<int>{3, 4, 2, 3, 40, 50}));
}

TEST_P(Memory, SlicesAreReinterpretedFromAnyStart) {
  const auto values = run_on<int>(queue(), {1, 2, 3, 4, 5, 6, 0x04030201, 0, 0, 0, 0}, {1, 1}, [](const Slice<int>& a) {
    const Slice<Vec<int>> pairs = vectorized(a.slice(a[0], 5), 2);
    const Slice<std::uint8_t> bytes = reinterpret<std::uint8_t>(a.slice(6, 1));
    pairs[1] += pairs[0];
    Output<int>{a.slice(7)}(pairs.size(), bytes[2], reinterpret<std::uint16_t>(bytes.slice(2))[0],
                            reinterpret<int>(pairs.slice(1))[1]);
  });
  EXPECT_EQ(values, (Values<int>{1, 2, 3, 6, 8, 6, 0x04030201, 2, 3, 0x0403, 8}));
}

TEST_P(Memory, UnitsWriteComponentsOfOneVectorWithoutARace) {
  const auto values = results<int>(queue(), 8, {1, 4}, [](const Slice<int>& a) {
    const Slice<Vec<int>> vectors = vectorized(a, 4);
    vectors[1][unit_pos()] = cast<int>(unit_pos()) + 1;
    switch_(unit_pos(), {0, 3}, [&](int k) { vectors[0][k] = 9; });
  });
  EXPECT_EQ(values, (Values<int>{9, 0, 0, 9, 1, 2, 3, 4}));
}

struct Particle {
  U8 kind;
  Float3 position;
  F64 mass;
  std::array<I16, 2> cells;
  Bool alive;
  U32 hits[2];
};

struct HostParticle {
  std::uint8_t kind;
  float position[3];
  double mass;
  std::int16_t cells[2];
  bool alive;
  std::array<unsigned, 2> hits;
  bool operator==(const HostParticle&) const = default;
};

void move_particles(Slice<Particle> particles) {
  const Slice<Particle> staged = shared<Particle>(2);
  staged[unit_pos()] = particles[unit_pos()];
  sync_cube();
  Particle& p = particles[unit_pos()];
  p = staged[1 - unit_pos()];
  p.position += Float3{1, 2, 3} * cast<float>(p.mass);
  p.cells[1] = -p.cells[0];
  p.alive = !p.alive;
  atomic_add(p.hits[1], cast<unsigned>(p.kind));
}

TEST_P(Memory, StructsHaveTheCLayout) {
  const auto buffer = queue().upload(
      Values<HostParticle>{{1, {1, 1, 1}, 2, {3, 0}, true, {5, 6}}, {2, {0, 0, 0}, 1, {4, 0}, false, {7, 8}}});
  launch<move_particles>(queue(), {1, 2}, buffer);
  EXPECT_EQ(queue().read(buffer), (Values<HostParticle>{{2, {1, 2, 3}, 1, {4, -4}, true, {7, 10}},
                                                        {1, {3, 5, 7}, 2, {3, -3}, false, {5, 7}}}));
}

TEST_P(Memory, ConstantTablesHoldNumbersAndStructs) {
  struct Entry {
    U8 key;
    I32 value;
  };
  struct HostEntry {
    std::uint8_t key;
    int value;
  };
  const auto values = results<int>(queue(), 3, {1, 3}, [](const Slice<int>& a) {
    const HostEntry entries[] = {{1, 100}, {2, 200}, {3, 300}};
    const Entry entry = constant_table<Entry>(entries)[2 - unit_pos()];
    a[unit_pos()] = constant_table(std::array{10, 20, 30})[unit_pos()] + entry.value + cast<int>(entry.key);
  });
  EXPECT_EQ(values, (Values<int>{313, 222, 131}));
}

TEST_P(Memory, SharedAndLocalArraysOfVectors) {
  const auto values = run_on<int>(queue(), counting<int>(6), {1, 2}, [](const Slice<int>& a) {
    const auto vectors = vectorized(a, 3);
    const auto tile = shared<Vec<int>>(2, 3, Alignment{128});
    const auto own = local<Vec<int>>(2, 3);
    tile[unit_pos()] = vectors[unit_pos()];
    own[unit_pos()] = 100;
    sync_cube();
    vectors[unit_pos()] = tile[1 - unit_pos()] + own[unit_pos()];
  });
  EXPECT_EQ(values, (Values<int>{103, 104, 105, 100, 101, 102}));
}

void expect_old_values(const Queue& queue, bool ordered) {
  const auto order = [=](Order wanted) { return ordered ? wanted : Order::Relaxed; };
  const auto values =
      run_on<int>(queue, {12, 12, 12, 12, 12, 10, 10, 10, 10, 10, 0, 0}, {1, 1}, [=](const Slice<int>& a) {
        I32 old = atomic_add(a, 0, 5);
        old += atomic_sub(a, 1, 5, order(Order::Release));
        old += atomic_min(a, 2, 5, order(Order::Acquire), Scope::Cube);
        old += atomic_max(a[3], 5);
        old += atomic_exchange(a, 4, 5, order(Order::AcquireRelease), Scope::System);
        old += atomic_and(a, 5, 6);
        old += atomic_or(a, 6, 6);
        old += atomic_xor(a, 7, 6);
        old += atomic_compare_exchange(a, 8, 12, 5);
        old += atomic_compare_exchange(a, 9, 10, 5);
        if (ordered) fence();
        atomic_store(a, 10, old, order(Order::Release));
        a[11] = atomic_load(a, 0, order(Order::Acquire));
      });
  EXPECT_EQ(values, (Values<int>{17, 7, 5, 12, 5, 2, 14, 12, 10, 5, 110, 17}));
}

TEST_P(Memory, AtomicsGiveTheOldValue) { expect_old_values(queue(), false); }

TEST_P(Memory, AtomicsThatOrderGiveTheOldValue) {
  SKIP_WITHOUT(acquire_release);
  expect_old_values(queue(), true);
}

TEST_P(Memory, AtomicsOnFloatsAndVectors) {
  const auto values = results<float>(queue(), 3, {4, 32}, [](const Slice<float>& a) {
    atomic_add(vectorized(a, 2), 0, concat(F32(1), 0.5));
    atomic_sub(a, 2, 2);
  });
  EXPECT_EQ(values, (Values<float>{128, 64, -256}));
}

TEST_P(Memory, AUniformLoadNeedsNoOtherBarrier) {
  const auto sums = results<unsigned>(queue(), 256, {1, 256}, [](const Slice<unsigned>& out) {
    const auto cell = shared<unsigned>(1);
    if_ (unit_pos() == 0) cell[0] = 1023;
    const U32 count = uniform_load(cell, 0);
    if_ (unit_pos() == 255) cell[0] = 42;
    U32 sum = atomic_uniform_load(cell, 0);
    for (const auto& i : range(count)) sum += i;
    out[unit_pos()] = sum;
  });
  EXPECT_EQ(sums, Values<unsigned>(256, 522753 + 42));
}

TEST_P(Memory, UnitsThatHaveReturnedDoNotHoldUpABarrier) {
  const auto values = run_on<int>(queue(), counting<int>(4), {1, 64}, [](const Slice<int>& a) {
    for (const auto& round : range(2)) {
      if_ (unit_pos() >= 4) return;
      const I32 next = a[(unit_pos() + 1) % 4];
      sync_cube();
      a[unit_pos()] = next + round;
      sync_cube();
    }
  });
  EXPECT_EQ(values, (Values<int>{3, 4, 1, 2}));
}

TEST_P(Memory, UncheckedCodeGivesTheSameAnswerAndTheCheckerStillSeesSubSlices) {
  EXPECT_EQ(run_on<int>(queue(), {1, 2}, {1, 1}, [](const Slice<int>& a) { unchecked([&] { a[a[0]] += 5; }); }),
            (Values<int>{1, 7}));
  if (!on_check()) return;
  EXPECT_ERROR("memory_test.cpp:", run_on<int>(queue(), {1, 2}, {1, 1}, [](const Slice<int>& a) {
                 const auto scope = unchecked();
                 a.slice(0, 1)[a[0]] = 5;
               }));
}

void accumulate_tile(Slice<Vec<int>> tile, Vec<int>& sum, I32& component) {
  for (const auto& vector : tile) sum += vector;
  component += 100;
}

TEST_P(Memory, CallsTakeSharedMemoryVectorsAndComponents) {
  const auto values = run_on<int>(queue(), counting<int>(4, 1), {1, 1}, [](const Slice<int>& a) {
    const auto tile = shared<Vec<int>>(2, 2);
    tile.copy_from(vectorized(a, 2));
    Vec<int> sum = splat<int>(0, 2);
    Vec<int> other = sum;
    call<accumulate_tile>(tile, sum, other[1]);
    call<accumulate_tile>(vectorized(a, 2).slice(1), sum, other[a[0]]);
    vectorized(a, 4)[0] = concat(sum, other);
  });
  EXPECT_EQ(values, (Values<int>{7, 10, 0, 200}));
}

}  // namespace
