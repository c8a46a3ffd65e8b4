#include <cubist/ops.hpp>

#include <numeric>

#include "rows.hpp"
#include "sort_examples.inc"

namespace {

using namespace cubist::test;

DEVICE_SUITE(Sort);

struct Expected {
  Expected(const HostTensor& keys, ops::SortAxis along, std::int64_t k) {
    std::vector<std::vector<double>> orders;
    values = with_rows(keys, along.axis, k, [&](const std::vector<double>& row) {
      const double* data = row.data();
      std::vector<double>& order = orders.emplace_back(row.size());
      std::ranges::iota(order, 0);
      std::stable_sort(order.data(), order.data() + order.size(), [&](double i, double j) {
        if (along.direction == ops::Direction::Descending) std::swap(i, j);
        const double a = data[static_cast<std::size_t>(i)], b = data[static_cast<std::size_t>(j)];
        return a < b || (!std::isnan(a) && std::isnan(b));
      });
      order.resize(k);
      std::vector<double> sorted = order;
      for (double& x : sorted) x = data[static_cast<std::size_t>(x)];
      return sorted;
    });
    std::size_t next = 0;
    indices = with_rows(keys, along.axis, k, [&](const std::vector<double>&) { return orders[next++]; });
  }

  HostTensor values, indices;
};

/// Keys that differ in every byte, with ties and with the values that floats treat apart.
HostTensor hard_keys(Cases& c, const Dims& shape, DType type) {
  const double most = type == DType::Bool ? 1 : std::ldexp(1, std::min<int>(8 * element_bytes(type), 50) - 1) - 1;
  const bool is_signed = !ops::is_unsigned(type) && type != DType::Bool;
  HostTensor keys = ops::is_float(type) ? c.values(shape, -5, 5)
                                        : c.integers(shape, is_signed ? std::llround(-most) : 0,
                                                     std::llround(ops::is_unsigned(type) ? 2 * most : most));
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double nan = std::nan("");
  for (double& x : keys.values) {
    if (c.one_in(8)) x = ops::is_float(type) ? c.pick({0.0, -0.0, 1.0, infinity, -infinity, nan, -nan}) : 1;
  }
  return keys;
}

class Sorting {
public:
  Sorting(const Queue& q, std::uint64_t seed) : q_(q), c_(seed) {}

  void check(const Dims& shape, std::size_t axis, DType type, std::optional<std::int64_t> k = {}) {
    if (!supports(q_, type)) return;
    const Placed in = c_.input(q_, hard_keys(c_, shape, type), type);
    const bool descends = c_.one_in(2);
    const auto number = static_cast<std::int64_t>(axis);
    const ops::SortAxis along = descends ? ops::descending(number) : number;
    const Expected expected(in.values, along, k.value_or(shape[axis]));
    SCOPED_TRACE(in.text() + (descends ? ", descending along " : ", along ") + std::to_string(axis));
    in_each_shape(q_, [&] {
      const Placed values = c_.output(q_, expected.values.shape, type);
      const Placed indices = c_.output(q_, expected.values.shape,
                                       supports(q_, DType::I64) ? c_.pick({DType::I32, DType::I64}) : DType::I32);
      if (!k) ops::sort_indexed(q_, in, along, values, indices);
      if (k && descends) ops::top_k(q_, in, *k, number, values, indices);
      if (k && !descends) ops::bottom_k(q_, in, *k, number, values, indices);
      EXPECT_TRUE(matches(q_, values, expected.values)) << values.text();
      EXPECT_TRUE(matches(q_, indices, expected.indices)) << indices.text();
    });
  }

private:
  const Queue& q_;
  Cases c_;
};

TEST_P(Sort, EveryTypeOfKey) {
  Sorting sorting(queue(), seed() + 1);
  for (int type = 0; type <= static_cast<int>(DType::E2M1); type += takes_a_sample() ? 9 : 1) {
    sorting.check({3, 29}, 1, static_cast<DType>(type));
  }
}

TEST_P(Sort, RowsOfEachLength) {
  Sorting sorting(queue(), seed() + 2);
  sorting.check({2, 65, 3}, 1, DType::BF16);
  sorting.check({9001, 2}, 0, DType::I16);
  if (takes_a_sample()) return;
  sorting.check({1, 70}, 0, DType::F32);
  sorting.check({3, 700}, 1, DType::F32);
  sorting.check({5, 2, 7}, 1, DType::I32);
  sorting.check({9, 64}, 1, DType::F32);
  sorting.check({300}, 0, DType::F64);
  sorting.check({8500}, 0, DType::U8);
  sorting.check({on_check() ? 8200 : 70001}, 0, DType::F32);
  sorting.check({16400}, 0, DType::F16);
  if (!on_check()) sorting.check({2, 20000}, 1, DType::I64);
}

TEST_P(Sort, AnyShape) {
  Cases c(seed());
  Sorting sorting(queue(), seed());
  for (int round = 0; round < (takes_a_sample() ? 1 : 6); ++round) {
    const Dims shape = c.shape(c.integer(1, 3), 4000);
    const auto axis = static_cast<std::size_t>(c.integer(0, std::ssize(shape) - 1));
    const std::int64_t k = c.integer(1, shape[axis] / c.pick({1, 5, 50}) + 1);
    const DType type = c.pick({DType::F32, DType::BF16, DType::I8, DType::U32, DType::F64});
    sorting.check(shape, axis, type, k < shape[axis] && c.one_in(2) ? std::optional(k) : std::nullopt);
  }
}

TEST_P(Sort, TheFirstFew) {
  Sorting sorting(queue(), seed() + 3);
  sorting.check({300, 3}, 0, DType::F16, 20);
  if (takes_a_sample()) return;
  sorting.check({4, 40}, 1, DType::F32, 3);
  sorting.check({2, 17001}, 1, DType::U8, 150);
  sorting.check({2, 3000}, 1, DType::F64, 1);
  sorting.check({8300}, 0, DType::U8, 4000);
  sorting.check({17000}, 0, DType::I16, 4100);
  if (!on_check()) sorting.check({140000}, 0, DType::F32, 33);
}

TEST_P(Sort, PairsKeysAloneAndInPlace) {
  const Queue& q = queue();
  Cases c(4);
  for (const std::int64_t length : {50, 200, 8300}) {
    const HostTensor keys = c.integers({length}, -300, 300);
    const Expected expected(keys, 0, length);
    HostTensor counting({length});
    std::ranges::iota(counting.values, 0);
    in_each_shape(q, [&] {
      const AnyTensor sorted = upload(q, keys, DType::I16);
      const AnyTensor values = upload(q, counting, DType::F32);
      const AnyTensor indices = ops::empty(q, DType::U16, {length});
      ops::argsort(q, sorted, 0, indices);
      EXPECT_TRUE(matches(q, indices, expected.indices));
      EXPECT_TRUE(matches(q, ops::sort(q, sorted), expected.values));
      ops::sort_pairs(q, sorted, values, 0, sorted, values);
      EXPECT_TRUE(matches(q, sorted, expected.values));
      EXPECT_TRUE(matches(q, values, expected.indices));
    });
    if (takes_a_sample()) break;
  }
}

TEST_P(Sort, KeepsEachKeysBits) {
  const std::vector<unsigned> bits{0xffc00001, 0x80000000, 1, 0, 0x7f800002, 0x80000001};
  const Tensor<float> keys{Buffer<float>(queue().upload(bits).memory()), {6}};
  EXPECT_EQ(queue().read(Buffer<unsigned>(ops::sort(queue(), keys).buffer().memory())),
            (std::vector<unsigned>{0x80000001, 0x80000000, 0, 1, 0xffc00001, 0x7f800002}));
}

TEST_P(Sort, TheFirstFewOfRisingAndEqualKeys) {
  if (takes_a_sample()) GTEST_SKIP() << "set CUBIST_TEST_ALL";
  HostTensor keys({3, 1003}, 127);
  for (std::int64_t i = 0; i < 1003; ++i) keys[{0, i}] = static_cast<double>((i >> 2) - 128);
  for (std::int64_t i = 0; i < 1003; ++i) keys[{1, i}] = -128;
  const Expected expected(keys, ops::descending(1), 7);
  in_each_shape(queue(), [&] {
    const AnyTensor values = ops::empty(queue(), DType::I8, {3, 7});
    const AnyTensor indices = ops::empty(queue(), DType::I32, {3, 7});
    ops::top_k(queue(), upload(queue(), keys, DType::I8), 7, 1, values, indices);
    EXPECT_TRUE(matches(queue(), values, expected.values));
    EXPECT_TRUE(matches(queue(), indices, expected.indices));
  });
}

TEST_P(Sort, EmptyAndBadInput) {
  const Queue& q = queue();
  const AnyTensor x = ops::zeros(q, DType::F32, {2, 200});
  EXPECT_EQ(ops::sort(q, ops::empty(q, DType::F32, {3, 0})).shape(), (Dims{3, 0}));
  EXPECT_EQ(ops::top_k(q, x, 0).indices.shape(), (Dims{2, 0}));
  EXPECT_ERROR("sort: a tensor of shape [2, 200] has no axis -3", ops::sort(q, x, -3));
  EXPECT_ERROR("argsort: elements of c32 have no order", ops::argsort(q, ops::empty(q, DType::C32, {2})));
  EXPECT_ERROR("top_k: axis 0 of the shape [2, 200] has no 3 elements", ops::top_k(q, x, 3, 0));
  EXPECT_ERROR("an output of i8 cannot hold the integers up to 199",
               ops::argsort(q, x, 1, ops::empty(q, DType::I8, x.shape())));
  EXPECT_ERROR("the output has the type i32, not f32", ops::sort(q, x, 1, ops::empty(q, DType::I32, x.shape())));
  EXPECT_ERROR("sort_pairs: the two outputs overlap", ops::sort_pairs(q, x, x, 1, x, x));
  constexpr auto wide_digits = [] { ops::cube_rank({unit_pos()}, 9); };
  EXPECT_ERROR("a digit has 1 to 8 bits, not 9", launch<wide_digits>(q, {1, 64}));
  constexpr auto unequal = [] {
    std::vector<U32> keys(2), values(1);
    ops::cube_sort(keys, values);
  };
  EXPECT_ERROR("a unit has 2 keys and 1 values", launch<unequal>(q, {1, 64}));
}

TEST_P(Sort, TheGuidesExamples) {
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{30, 50, 30, 40}, {4});
  EXPECT_EQ(ops::read(q, oldest_first(q, x, ops::upload(q, std::vector{1, 2, 3, 4}, {4}))), (std::vector{2, 4, 1, 3}));
  SKIP_WITHOUT(int64);
  EXPECT_EQ(ops::read(q, best_two(q, x)), (std::vector<std::int64_t>{1, 3}));

  const Tensor<float> tile = ops::normal(q, {256}, ops::Seed{1});
  std::vector<float> expected = ops::read(q, tile);
  std::ranges::sort(expected);
  launch<sort_tile>(q, {1, 64}, tile.buffer());
  EXPECT_EQ(ops::read(q, tile), expected);
}

}  // namespace
