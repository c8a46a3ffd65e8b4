#include <cubist/ops/reduce.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>

#include "reduce_examples.inc"
#include "support.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;
using ops::Reduction;
using enum ops::Reduction;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

double reference(Reduction reduction, std::vector<double> line) {
  const auto count = static_cast<double>(line.size());
  const double sum = std::accumulate(line.begin(), line.end(), 0.0);
  if (reduction == Sum || reduction == Mean) return reduction == Sum ? sum : sum / count;
  if (reduction == Product) return std::accumulate(line.begin(), line.end(), 1.0, std::multiplies());
  if (reduction == Variance) {
    double squares = 0;
    for (const double x : line) squares += (x - sum / count) * (x - sum / count);
    return squares / count;
  }
  std::size_t best = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (reduction == MaxAbs) line[i] = std::abs(line[i]);
    const bool wins = reduction == Min || reduction == ArgMin ? line[i] < line[best] : line[i] > line[best];
    if (wins || (std::isnan(line[i]) && !std::isnan(line[best]))) best = i;
  }
  return reduction >= ArgMin ? static_cast<double>(best) : line[best];
}

/// With the reduced axes kept.
HostTensor reference(Reduction reduction, const HostTensor& input, const Dims& axes) {
  Dims shape = input.shape;
  for (const std::int64_t axis : axes) shape[axis] = 1;
  HostTensor result(shape);
  std::iota(result.values.begin(), result.values.end(), 0);
  const HostTensor owners = result.broadcast(input.shape);
  std::vector<std::vector<double>> lines(result.size());
  for (std::size_t i = 0; i < input.size(); ++i)
    lines[static_cast<std::size_t>(owners.values[i])].push_back(input.values[i]);
  for (std::size_t i = 0; i < result.size(); ++i) result.values[i] = reference(reduction, std::move(lines[i]));
  return result;
}

class Reduce : public OnDevice {
protected:
  DType narrowed(DType type) const { return supports(queue(), type) ? type : DType::I32; }

  void check(Cases& cases, Reduction reduction, const Placed& in, const Dims& axes, Arrangement arrangement) {
    SCOPED_TRACE(testing::Message() << "reduction " << static_cast<int>(reduction) << " over " << axes.text() << " of "
                                    << in.text());
    const HostTensor expected = reference(reduction, in.values, axes);
    const DType type = narrowed(ops::reduced_type(reduction, in.tensor.type()));
    const Placed out = cases.output(queue(), expected.shape, type, arrangement);
    ops::reduce(queue(), reduction, in.tensor, axes, {}, out.tensor);
    // Whole numbers and powers of two make sums and products exact.
    const double ulps = epsilon(type) > 1e-6 ? 1 : 32;
    const bool is_exact = reduction != Mean && reduction != Variance;
    EXPECT_TRUE(matches(queue(), out, expected, is_exact ? Tolerance{} : Tolerance{ulps}));
  }

  static HostTensor values_for(Cases& cases, Reduction reduction, const Dims& shape, DType type) {
    HostTensor values = cases.integers(shape, ops::is_unsigned(type) ? 0 : -50, 50);
    if (reduction != Product) return values;
    for (double& x : values.values) x = x < 0 ? -1 : 1;
    for (int i = 0; i < 6; ++i) values.values[cases.integer(0, std::ssize(values.values) - 1)] *= 2;
    return values;
  }
};
INSTANTIATE_TEST_SUITE_P(, Reduce, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(Reduce, AgreesWithAReferenceOnRandomCases) {
  using enum DType;
  Cases cases(seed());
  in_each_shape(queue(), [&] {
    for (int i = 0; i < (takes_a_sample() ? 5 : on_check() ? 90 : 27); ++i) {
      const auto reduction = static_cast<Reduction>((2 * i + (GetParam() == "webgpu")) % 9);
      const DType type = narrowed(cases.pick({F32, F32, BF16, F16, F64, E4M3, I8, U8, I32, I64, Bool}));
      const Dims shape = cases.shape(cases.integer(0, 4), on_check() ? 3000 : 40'000);
      Dims axes;
      for (const std::int64_t axis : cases.permutation(shape.size())) {
        if (axes.size() == 0 || cases.one_in(3)) axes.push_back(axis);
      }
      const HostTensor values = values_for(cases, reduction, shape, type);
      // A broadcast factor would overflow.
      const Placed in = reduction == Product ? cases.input(queue(), values, type, Arrangement::Mixed)
                                             : cases.input(queue(), values, type);
      check(cases, reduction, in, axes, cases.pick({Arrangement::Contiguous, Arrangement::Mixed}));
    }
  });
}

TEST_P(Reduce, EachWayOfSharingOutTheWork) {
  struct Case {
    Dims shape, axes;
  };
  // Short, odd and long rows; few and many columns; a middle axis; and several stages.
  const Case all[] = {{{9000, 8}, {1}},   {{700, 3}, {1}},  {{5, 1031}, {1}},       {{2, 70'001}, {1}},
                      {{70'000, 4}, {0}}, {{300, 70}, {0}}, {{6, 4200}, {0}},       {{3, 4001}, {0}},
                      {{9, 200, 3}, {1}}, {{140'000}, {0}}, {{20, 6, 300}, {0, 2}}, {{30, 8, 7}, {0, 2}}};
  Cases cases(2);
  std::size_t turn = 0;
  in_each_shape(queue(), [&] {
    for (const auto& [shape, axes] : all) {
      if (takes_a_sample() && !cases.one_in(3)) continue;
      const Reduction reduction = std::array{Sum, ArgMax, Variance}[turn++ % 3];
      const DType type = cases.pick({DType::F32, DType::BF16});
      const HostTensor values = values_for(cases, reduction, shape, type);
      check(cases, reduction, cases.input(queue(), values, type, Arrangement::Contiguous), axes,
            Arrangement::Contiguous);
    }
  });
}

TEST_P(Reduce, NaNPropagatesAndTheFirstIndexWins) {
  Cases cases(3);
  HostTensor values({5, 100}, 1);
  values[{0, 37}] = values[{0, 70}] = not_a_number;
  values[{0, 3}] = infinity;
  for (int i = 0; i < 100; ++i) values[{1, i}] = -infinity;
  values[{2, 99}] = not_a_number;
  values[{3, 41}] = values[{3, 40}] = values[{3, 90}] = 7;
  in_each_shape(queue(), [&] {
    for (const Reduction reduction : {Sum, Min, MaxAbs, ArgMin, ArgMax}) {
      const Arrangement arrangement = reduction == ArgMin ? Arrangement::Flipped : Arrangement::Contiguous;
      check(cases, reduction, cases.input(queue(), values, DType::F32, arrangement), {1}, Arrangement::Contiguous);
    }
  });
}

TEST_P(Reduce, NarrowFloatsAccumulateInF32) {
  const Tensor<f16> hundreds = ops::upload(queue(), std::vector<f16>(1024, 100), {1024});
  EXPECT_EQ(ops::read(queue(), ops::mean(queue(), hundreds))[0], 100);
  const Tensor<float> wide = ops::empty<float>(queue(), {});
  ops::sum(queue(), hundreds, 0, wide);
  EXPECT_EQ(ops::read(queue(), wide)[0], 102'400);
}

TEST_P(Reduce, LongSumsAndLargeMeansStayAccurate) {
  if (on_check() || takes_a_sample()) GTEST_SKIP() << "too slow here";
  const Tensor<float> tenths = ops::upload(queue(), std::vector<float>(1 << 10, 0.1F), {1 << 10});
  const Tensor<float> many = tenths.broadcast({1 << 15, 1 << 10});
  EXPECT_NEAR(ops::read(queue(), ops::mean(queue(), many))[0], 0.1F, 1e-6);
  EXPECT_NEAR(ops::read(queue(), ops::mean(queue(), many, 0))[5], 0.1F, 1e-6);

  const HostTensor offset = Cases(4).values({50'000}, 10'000, 10'001).rounded(DType::F32);
  const AnyTensor in = upload(queue(), offset, DType::F32);
  const AnyTensor variance = ops::variance(queue(), in, 0, {.keep_dims = true});
  EXPECT_TRUE(matches(queue(), variance, reference(Variance, offset, {0}), {.absolute = 1e-4}));
  EXPECT_TRUE(matches(queue(), ops::variance(queue(), in, 0, {.keep_dims = true}), read(queue(), variance)));
}

TEST_P(Reduce, MoreThanTwoToThe32Elements) {
  if (on_check() || takes_a_sample()) GTEST_SKIP() << "too slow here";
  SKIP_WITHOUT(int64);
  std::vector<std::uint8_t> row(1 << 16, 1);
  row[777] = 2;
  const auto bytes = ops::upload(queue(), row, {row.size()}).broadcast({(1 << 16) + 1, row.size()});
  const Tensor<std::uint32_t> wrapped = ops::empty<std::uint32_t>(queue(), {});
  ops::sum(queue(), bytes, ops::every_axis, wrapped);
  EXPECT_EQ(ops::read(queue(), wrapped)[0], 65'537U * 65'537U);
}

TEST_P(Reduce, TypesAndShapesOfResults) {
  const Queue& q = queue();
  const Tensor<std::int8_t> x = ops::upload(q, std::vector<std::int8_t>{-128, 2, 3, 100, 100, 100}, {2, 3});
  EXPECT_EQ(ops::read(q, ops::max_abs(q, x, -1)), (std::vector<std::uint8_t>{128, 100}));
  EXPECT_EQ(ops::read(q, ops::variance(q, x, 0, {.correction = 1}))[1], 4802);
  EXPECT_EQ(ops::max(q, x, {}).shape(), x.shape());
  EXPECT_EQ(ops::max(q, x, 1, {.keep_dims = true}).shape(), (Dims{2, 1}));
  const Tensor<c32> z = ops::upload(q, std::vector<c32>{{1, 2}, {3, 4}}, {2});
  EXPECT_EQ(ops::read(q, ops::mean(q, z))[0], c32(2, 3));
  EXPECT_EQ(ops::read(q, ops::product(q, z))[0], c32(-5, 10));
  EXPECT_ERROR("max: the elements cannot be c32", ops::max(q, z));
  SKIP_WITHOUT(int64);
  EXPECT_EQ(ops::read(q, ops::sum(q, x, 1)), (std::vector<std::int64_t>{-123, 300}));
}

TEST_P(Reduce, WithAnOperatorOfYourOwn) {
  std::vector<unsigned> words(1001);
  for (unsigned i = 0; i < words.size(); ++i) words[i] = ~(i == 1000 ? 1U << 20 : i & 0x55);
  const ops::Reducing both{[](const auto& a, const auto& b) { return a & b; }, ~0U};
  const Tensor<unsigned> in = ops::upload(queue(), words, {1001});
  in_each_shape(queue(), [&] { EXPECT_EQ(ops::read(queue(), ops::reduce(queue(), both, in))[0], ~0x100055U); });
  EXPECT_EQ(ops::read(queue(), ops::reduce(queue(), both, in.sliced(0, 0, 0)))[0], ~0U);
  EXPECT_ERROR("reduce: the operator is null", ops::reduce(queue(), {nullptr, 0}, in));
}

TEST_P(Reduce, EmptyTensors) {
  const Queue& q = queue();
  const Tensor<float> x = ops::empty<float>(q, {2, 0});
  EXPECT_TRUE(matches(q, ops::sum(q, x, 1), HostTensor({2}, 0)));
  EXPECT_TRUE(matches(q, ops::product(q, x), HostTensor({}, 1)));
  EXPECT_TRUE(matches(q, ops::mean(q, x, 1), HostTensor({2}, not_a_number)));
  EXPECT_EQ(ops::max(q, x, 0).shape(), Dims{0});
  EXPECT_ERROR("min: a reduced axis of the shape [2, 0] has no elements to choose from", ops::min(q, x, 1));
}

TEST_P(Reduce, IntoItsOwnInputAndUnderCapture) {
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{1, 2, 3, 4}, {2, 2});
  const Graph graph = q.capture([&] { ops::sum(q, x, 1, x.sliced(0, 1, 1).reshaped({2})); });
  q.replay(graph);
  q.replay(graph);
  EXPECT_EQ(ops::read(q, x), (std::vector<float>{1, 2, 3, 10}));
}

TEST_P(Reduce, TheGuidesExamples) {
  const Queue& q = queue();
  const auto make = [&]<class T>(T, const HostTensor& values) {
    return upload(q, values, dtype_of<T>).template as<T>();
  };
  const HostTensor values({2, 2}, {3, -4, 5, 12});
  const Tensor<float> x = make(0.0F, values), ones = make(0.0F, HostTensor({2}, 1));
  EXPECT_TRUE(matches(q, column_sums(q, make(bf16(), values)), {{2}, {8, 8}}));
  EXPECT_EQ(squared_error(q, x, ones), 41.5);
  EXPECT_TRUE(matches(q, channel_variances(q, x.reshaped({2, 2, 1, 1})), {{1, 2, 1, 1}, {2, 128}}));
  const Tensor<int> labels = ops::empty<int>(q, {2});
  classify(q, make(f16(), values), labels);
  EXPECT_EQ(ops::read(q, labels), (std::vector{0, 1}));
  EXPECT_TRUE(matches(q, row_lengths(q, x), {{2}, {5, 13}}, {2}));
  const Tensor<bf16> mask = make(bf16(), {{2}, {0, -infinity}});
  EXPECT_TRUE(matches(q, attention_weights(q, make(bf16(), values), mask), {{2, 2}, {1, 0, 1, 0}}));
  launch<centre_rows>(q, {2, 2}, x.buffer());
  EXPECT_EQ(ops::read(q, x), (std::vector{3.5F, -3.5F, -3.5F, 3.5F}));
  normalize_in_place(q, x, ones, ones);
  EXPECT_TRUE(matches(q, x, {{2, 2}, {2, 0, 0, 2}}, {.absolute = 1e-6}));
}

TEST_P(Reduce, FusesAnExpressionOfSeveralLayouts) {
  Cases cases(5);
  in_each_shape(queue(), [&] {
    for (const std::int64_t axis : {0, 1}) {
      const Placed a = cases.input(queue(), cases.integers({40, 600}, -9, 9), DType::BF16);
      const Placed b = cases.input(queue(), cases.integers({600}, -9, 9), DType::F32);
      const Placed c = cases.input(queue(), cases.integers({40, 1}, -9, 9), DType::I8);
      HostTensor each = a.values;
      for (std::size_t i = 0; i < each.size(); ++i) {
        each.values[i] = each.values[i] * b.values.values[i % 600] + c.values.values[i / 600];
      }
      const AnyTensor sums = ops::sum(queue(), a.tensor * b.tensor + c.tensor, axis, {.keep_dims = true});
      EXPECT_TRUE(matches(queue(), sums, reference(Sum, each, {axis})));
    }
  });
  // An expression need not read any tensor.
  const ops::Expression twos = ops::Expression::scalar(F32(2)).broadcast({3, 500});
  EXPECT_TRUE(matches(queue(), ops::sum(queue(), twos, 1), HostTensor({3}, 1000)));
  EXPECT_TRUE(matches(queue(), ops::softmax(queue(), twos), HostTensor({3, 500}, 0.002), {2}));
}

TEST(ReduceMistakes, ShowTheNumbers) {
  const Queue q(Device::open("check"));
  const Tensor<float> x = ops::zeros<float>(q, {2, 300});
  EXPECT_ERROR("sum: a tensor of shape [2, 300] has no axis -3", ops::sum(q, x, -3));
  EXPECT_ERROR("mean: the axes [1, -1] name axis 1 twice", ops::mean(q, x, {1, -1}));
  EXPECT_ERROR("sum: the output has the shape [3], not [2]", ops::sum(q, x, 1, ops::empty<float>(q, {3})));
  EXPECT_ERROR("sum: the output cannot be e2m1x2", ops::sum(q, x, 1, ops::empty<e2m1x2>(q, {2})));
  EXPECT_ERROR("argmax: an output of u8 cannot hold the integers up to 299",
               ops::argmax(q, x, 1, ops::empty<std::uint8_t>(q, {2})));
  EXPECT_ERROR("an output of f32 cannot hold the integers", ops::argmin(q, x, 1, ops::empty<float>(q, {2})));
  EXPECT_ERROR("variance: the correction is 0 or more, not -1", ops::variance(q, x, 1, {.correction = -1}));
}

}  // namespace
