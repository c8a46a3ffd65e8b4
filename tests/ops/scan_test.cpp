#include <cubist/ops.hpp>

#include <numeric>

#include "rows.hpp"
#include "scan_examples.inc"

namespace {

using namespace cubist::test;

DEVICE_SUITE(Scan);

HostTensor scanned(const HostTensor& in, ops::ScanAxis along, double identity, double (*combine)(double, double)) {
  return with_rows(in, along.axis, in.shape[along.axis], [&](std::vector<double> row) {
    double total = identity;
    for (double& x : row) {
      const double before = std::exchange(total, combine(total, x));
      x = along.is_exclusive ? before : total;
    }
    return row;
  });
}

HostTensor summed(const HostTensor& in, ops::ScanAxis along) {
  return scanned(in, along, 0, [](double a, double b) { return a + b; });
}

TEST_P(Scan, SumsInAnyLayout) {
  in_each_shape(queue(), [&] {
    for (int round = 0; round < (takes_a_sample() ? 2 : 10); ++round) {
      Cases c(100 * seed() + round);
      const Dims shape = c.shape(c.integer(1, 4), 6000);
      const std::int64_t axis = c.integer(0, std::ssize(shape) - 1);
      const ops::ScanAxis along = c.one_in(2) ? axis : ops::exclusive(axis);
      const Placed in = c.input(queue(), c.integers(shape, -9, 9),
                                c.pick({DType::F32, DType::BF16, DType::I8, DType::I32, DType::F16}));
      const Placed out = c.output(queue(), shape, ops::is_float(in.tensor.type()) ? in.tensor.type() : DType::I32);
      ops::cumsum(queue(), in.tensor, along, out);
      EXPECT_TRUE(matches(queue(), out, summed(in.values, along))) << in.text() << ", " << out.text() << ", " << axis;
    }
  });
}

/// Short and ragged rows, loops of tiles, and look-backs of one and two levels.
std::vector<std::pair<Dims, int>> each_method(bool small) {
  std::vector<std::pair<Dims, int>> cases{{{700, 3}, 1},  {{9, 333}, 1},   {{3, 1021}, 1},    {{2, 17001}, 1},
                                          {{3, 1100}, 0}, {{70, 5, 8}, 0}, {{2, 2100, 3}, 1}, {{800, 12}, 0}};
  if (!small) cases.insert(cases.end(), {{{2200001}, 0}, {{20, 20003}, 1}, {{9000, 36}, 0}});
  return cases;
}

TEST_P(Scan, KeepsTheOrderOfItsOperands) {
  constexpr auto latest = [](const I32& earlier, const I32& later) { return select(later != 0, later, earlier); };
  Cases c(1);
  for (const auto& [shape, axis] : each_method(true)) {
    if (takes_a_sample() && shape[axis] != 333 && shape[axis] != 2100) continue;
    HostTensor values = c.integers(shape, 1, 1000);
    for (double& x : values.values) x = c.one_in(shape[axis] / 5 + 1) ? x : 0;
    const ops::ScanAxis along = ops::exclusive(axis);
    const HostTensor expected = scanned(values, along, 0, [](double a, double b) { return b != 0 ? b : a; });
    const Tensor<int> in = upload(queue(), values, DType::I32).as<int>();
    in_each_shape(queue(), [&] {
      EXPECT_TRUE(matches(queue(), ops::scan(queue(), in, along, latest, 0), expected)) << shape.text();
    });
  }
}

TEST_P(Scan, SumsByEachMethod) {
  Cases c(2);
  for (const auto& [shape, axis] : each_method(on_check())) {
    if (takes_a_sample() && shape[axis] != 17001 && shape[axis] != 800) continue;
    const HostTensor values = c.integers(shape, -9, 9);
    const HostTensor expected = summed(values, axis);
    const AnyTensor in = upload(queue(), values, DType::F32);
    in_each_shape(
        queue(), [&] { EXPECT_TRUE(matches(queue(), ops::cumsum(queue(), in, axis), expected)) << shape.text(); },
        values.size() > 100000);
  }
}

TEST_P(Scan, GivesTheSameBitsOnEachRun) {
  if (on_check() || takes_a_sample()) GTEST_SKIP() << "no cube waits for another that runs beside it";
  const Tensor<float> in = ops::normal(queue(), {3'000'000}, ops::Seed{1});
  in_each_shape(
      queue(),
      [&] {
        const std::vector<float> first = ops::read(queue(), ops::cumsum(queue(), in, 0));
        for (int run = 0; run < 3; ++run) EXPECT_TRUE(ops::read(queue(), ops::cumsum(queue(), in, 0)) == first);
      },
      true);
}

TEST_P(Scan, TypesAndOperators) {
  if (takes_a_sample()) GTEST_SKIP() << "set CUBIST_TEST_ALL";
  const Queue& q = queue();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const auto row = [&](const std::vector<double>& values) { return HostTensor({values.size()}, values); };
  in_each_shape(q, [&] {
    EXPECT_TRUE(matches(q, ops::cumprod(q, upload(q, row({2, -3, 0.5}), DType::F16), 0), row({2, -6, -3})));
    EXPECT_TRUE(matches(q, ops::cummax(q, upload(q, row({-2, -3, nan, 5}), DType::F32), -1), row({-2, -2, nan, nan})));
    EXPECT_TRUE(
        matches(q, ops::cummin(q, upload(q, row({5, 7, -1, 0}), DType::I8), ops::exclusive(0)), row({127, 5, 5, -1})));
    // In bf16 itself, a sum of ones would stop at 256.
    const HostTensor ones({2048}, 1);
    EXPECT_TRUE(matches(q, ops::cumsum(q, upload(q, ones, DType::BF16), 0), summed(ones, 0)));
    if (!features().int64) return;
    const HostTensor large({13000}, 2e9);
    EXPECT_TRUE(matches(q, ops::cumsum(q, upload(q, large, DType::I32), 0), summed(large, 0)));
    EXPECT_TRUE(matches(q, ops::cumsum(q, upload(q, row({1, 0, 1}), DType::Bool), 0), row({1, 1, 2})));
  });
  const Tensor<c32> turns = ops::upload(q, std::vector<c32>(2, c32{0, 1}), {2});
  EXPECT_EQ(ops::read(q, ops::cumprod(q, turns, 0))[1].real(), -1);
}

TEST_P(Scan, OutputsMayOverlapAndInputsMayBeTransposed) {
  const Queue& q = queue();
  Cases c(3);
  const HostTensor values = c.integers({5, 1023}, -9, 9);
  in_each_shape(q, [&] {
    const AnyTensor same = upload(q, values, DType::F32);
    ops::cumsum(q, same, 1, same);
    EXPECT_TRUE(matches(q, same, summed(values, 1)));
    const AnyTensor crossed = upload(q, values, DType::F32);
    ops::cumsum(q, crossed, 1, crossed.flipped(0));
    EXPECT_TRUE(matches(q, crossed.flipped(0), summed(values, 1)));
  });
  const AnyTensor turned = upload(q, c.integers({256, 256}, -9, 9), DType::F32).permuted({1, 0});
  EXPECT_TRUE(matches(q, ops::cumsum(q, turned, 1), summed(read(q, turned), 1)));
}

TEST_P(Scan, EmptyAndBadInput) {
  const Queue& q = queue();
  const AnyTensor x = ops::zeros(q, DType::F32, {2, 3});
  EXPECT_EQ(ops::cumsum(q, ops::empty(q, DType::F32, {0, 3}), 1).shape(), (Dims{0, 3}));
  EXPECT_ERROR("cumsum: a tensor of shape [2, 3] has no axis 2", ops::cumsum(q, x, 2));
  EXPECT_ERROR("cumprod: the output has the shape [3, 2], not [2, 3]", ops::cumprod(q, x, 0, x.permuted({1, 0})));
  EXPECT_ERROR("cummax: elements of c32 have no order", ops::cummax(q, ops::empty(q, DType::C32, {2}), 0));
  EXPECT_ERROR("an e2m1x2 is two numbers", ops::cumsum(q, ops::empty(q, DType::E2M1x2, {2}), 0));
}

void scan_affine_maps(const Slice<unsigned>& out, unsigned spacing) {
  using Map = std::pair<U32, U32>;
  const auto compose = [](const Map& f, const Map& g) { return Map{f.first * g.first, f.second * g.first + g.second}; };
  const auto result = ops::cube_scan(Map{2 * unit_pos() + 3, unit_pos()}, {1, 0}, compose, spacing);
  out[unit_pos()] = result.before.second + 3 * result.through.second + 5 * result.total.second;
}

TEST_P(Scan, InACubeOfAnySize) {
  for (const auto& [units, spacing] : {std::pair{1U, 1U}, {7, 1}, {100, 1}, {128, 4}, {42, 3}, {128, 64}}) {
    std::vector<unsigned> expected(units);
    for (unsigned column = 0; column < spacing; ++column) {
      unsigned total = 0;
      for (unsigned unit = column; unit < units; unit += spacing) {
        const unsigned before = std::exchange(total, total * (2 * unit + 3) + unit);
        expected[unit] = before + 3 * total;
      }
      for (unsigned unit = column; unit < units; unit += spacing) expected[unit] += 5 * total;
    }
    const Buffer<unsigned> out = queue().empty<unsigned>(units);
    launch<scan_affine_maps>(queue(), {1, units}, out, spacing);
    EXPECT_EQ(queue().read(out), expected) << units << " units, " << spacing << " apart";
  }
  EXPECT_ERROR("a spacing of 3 does not divide the cube's 64 units",
               launch<scan_affine_maps>(queue(), {1, 64}, queue().empty<unsigned>(64), 3));
}

TEST_P(Scan, TheGuidesExamples) {
  SKIP_WITHOUT(int64);
  const Queue& q = queue();
  EXPECT_EQ(ops::read(q, starts_of(q, ops::upload(q, std::vector{3, 1, 4}, {3}))),
            (std::vector<std::int64_t>{0, 3, 4}));
  const Tensor<float> gaps = ops::upload(q, std::vector<float>{0, 2, 0, 0, 5, 0}, {6});
  fill_forward(q, gaps);
  EXPECT_EQ(ops::read(q, gaps), (std::vector<float>{0, 2, 2, 2, 5, 5}));

  std::vector<int> numbers(256);
  std::ranges::iota(numbers, 0);
  const Buffer<int> odd = q.empty<int>(128);
  const Buffer<unsigned> running = q.empty<unsigned>(128);
  launch<keep_odd>(q, {1, 128}, q.upload(numbers), odd, running);
  std::erase_if(numbers, [](int n) { return n % 2 == 0; });
  EXPECT_EQ(q.read(odd), numbers);
  EXPECT_EQ(q.read(running).back(), 127U * 64);
  if (!features().planes) return;
  EXPECT_ERROR("a cube of 33 units is not whole planes", launch<keep_odd>(q, {1, 33}, odd, odd, running));
}

}  // namespace
