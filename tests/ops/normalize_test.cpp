#include <cubist/ops/normalize.hpp>

#include <algorithm>
#include <cmath>

#include "support.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double test_epsilon = 0.01;

enum Op : std::uint8_t { Softmax, LogSoftmax, LayerNorm, RmsNorm };

HostTensor reference(Op op, HostTensor x, std::size_t axis) {
  const auto length = static_cast<std::size_t>(x.shape[axis]);
  std::size_t stride = 1;
  for (std::size_t inner = axis + 1; inner < x.shape.size(); ++inner) stride *= x.shape[inner];
  for (std::size_t line = 0; line < x.size() / length; ++line) {
    double* const first = x.values.data() + line / stride * stride * length + line % stride;
    double* const end = first + length * stride;
    long double centre = op <= LogSoftmax ? -infinity : 0;
    double sum = 0;
    for (const double* v = first; v != end; v += stride) {
      if (op <= LogSoftmax) centre = std::max<long double>(centre, *v);
      if (op == LayerNorm) centre += *v / static_cast<long double>(length);
    }
    for (double* v = first; v != end; v += stride) {
      *v = static_cast<double>(*v - centre);
      sum += op <= LogSoftmax ? std::exp(*v) : *v * *v / static_cast<double>(length);
    }
    for (double* v = first; v != end; v += stride) {
      *v = op == Softmax      ? std::exp(*v) / sum
           : op == LogSoftmax ? *v - std::log(sum)
                              : *v / std::sqrt(sum + test_epsilon);
    }
  }
  return x;
}

class Normalize : public OnDevice {
protected:
  /// A norm gets a weight and a bias along the axis, each half of the time.
  void check(Cases& cases, Op op, const Placed& in, std::size_t axis, const Placed& out) {
    SCOPED_TRACE(testing::Message() << "op " << +op << " along " << axis << " of " << in.text());
    HostTensor expected = reference(op, in.values, axis);
    ops::NormOptions options{.epsilon = test_epsilon, .axis = static_cast<std::int64_t>(axis)};
    Dims along{expected.shape[axis]};
    while (axis + along.size() < expected.shape.size()) along.push_back(1);
    for (std::optional<ops::Expression>* factor : {&options.weight, &options.bias}) {
      if (op <= LogSoftmax || cases.one_in(2)) continue;
      const Placed placed = cases.input(queue(), cases.values(along), DType::BF16, Arrangement::Contiguous);
      *factor = placed.tensor;
      const HostTensor each = placed.values.broadcast(expected.shape);
      for (std::size_t i = 0; i < each.size(); ++i) {
        double& value = expected.values[i];
        value = factor == &options.weight ? value * each.values[i] : value + each.values[i];
      }
    }
    if (op == Softmax) ops::softmax(queue(), in.tensor, options.axis, out.tensor);
    if (op == LogSoftmax) ops::log_softmax(queue(), in.tensor, options.axis, out.tensor);
    if (op == LayerNorm) ops::layer_norm(queue(), in.tensor, options, out.tensor);
    if (op == RmsNorm) ops::rms_norm(queue(), in.tensor, options, out.tensor);
    const DType type = out.tensor.type();
    const double arithmetic = 32 * std::min(epsilon(type), epsilon(DType::F32));
    const double least = type == DType::F16 ? 0x1p-24 : 0;
    EXPECT_TRUE(
        matches(queue(), out, expected, {element_bytes(type) == 2 ? 1.0 : 32, op == Softmax ? least : arithmetic}));
  }
};
INSTANTIATE_TEST_SUITE_P(, Normalize, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(Normalize, AgreesWithAReferenceOnRandomCases) {
  using enum DType;
  Cases cases(seed());
  in_each_shape(queue(), [&] {
    for (int i = 0; i < (takes_a_sample() ? 4 : on_check() ? 40 : 12); ++i) {
      const DType type = cases.pick({F32, F32, BF16, F16, features().float64 ? F64 : F32, I8});
      const Dims shape = cases.shape(cases.integer(1, 4), on_check() ? 2000 : 20'000);
      const Placed in = cases.input(queue(), cases.values(shape, -4, 4), type);
      const Placed out = cases.output(queue(), shape, ops::fractional_type(type));
      check(cases, static_cast<Op>(i % 4), in, cases.integer(0, std::ssize(shape) - 1), out);
    }
  });
}

TEST_P(Normalize, EachWayOfHoldingALine) {
  struct Case {
    Dims shape;
    std::size_t axis;
  };
  // Short, odd and long rows, short and long columns, and a row that is too long to hold.
  const Case all[] = {{{4000, 3}, 1},   {{600, 131}, 1}, {{3, 4001}, 0}, {{3, 1031}, 1}, {{2, 40'003}, 1},
                      {{1, 36'000}, 1}, {{5, 70}, 0},    {{300, 36}, 0}, {{9000, 32}, 0}};
  Cases cases(2);
  int turn = 0;
  in_each_shape(queue(), [&] {
    for (const auto& [shape, axis] : all) {
      if (takes_a_sample() && !cases.one_in(3)) continue;
      const DType type = cases.pick({DType::F32, DType::BF16});
      const Placed in = cases.input(queue(), cases.values(shape, -4, 4), type, Arrangement::Contiguous);
      check(cases, static_cast<Op>(turn++ % 4), in, axis, cases.output(queue(), shape, type, Arrangement::Contiguous));
    }
  });
}

TEST_P(Normalize, InfinitiesAndNaN) {
  Cases cases(3);
  in_each_shape(queue(), [&] {
    for (const std::int64_t length : {20, 33'000, -17'000}) {
      if (takes_a_sample() && length != 33'000) continue;
      const std::int64_t count = std::abs(length);
      HostTensor values = cases.values({4, count}, 1000, 1004);
      std::fill_n(values.values.begin(), 2 * count - 2, -infinity);
      values[{2, 7}] = infinity;
      values[{3, count - 1}] = std::numeric_limits<double>::quiet_NaN();
      Placed in = cases.input(queue(), values, DType::F32, Arrangement::Contiguous);
      // A negative length stands for an output that is transposed, for which the input is read twice.
      const HostTensor expected = reference(Softmax, in.values, 1);
      const AnyTensor out = length > 0 ? ops::empty(queue(), DType::BF16, values.shape)
                                       : ops::empty(queue(), DType::BF16, {count, 4}).permuted({1, 0});
      ops::softmax(queue(), in.tensor, 1, out);
      EXPECT_TRUE(matches(queue(), out, expected, {1})) << length;
      EXPECT_TRUE(std::isnan(expected[{0, 0}]) && std::isnan(expected[{2, 0}]) && (expected[{1, 0}] == 0));
    }
  });
}

TEST_P(Normalize, ALayerNormOfEqualValuesIsZero) {
  const AnyTensor x = upload(queue(), HostTensor({2, 1043}, 1234.567), DType::F32);
  in_each_shape(queue(), [&] { EXPECT_TRUE(matches(queue(), ops::layer_norm(queue(), x), HostTensor(x.shape(), 0))); });
}

TEST_P(Normalize, InPlaceAndOverlapping) {
  Cases cases(4);
  in_each_shape(queue(), [&] {
    for (const std::size_t axis : {0, 1}) {
      const Placed x = cases.input(queue(), cases.values({19, 37}), DType::F32, Arrangement::Contiguous);
      check(cases, axis == 0 ? LayerNorm : Softmax, x, axis, x);
    }
  });
  const HostTensor values = cases.values({6, 6}).rounded(DType::F32);
  const AnyTensor x = upload(queue(), values, DType::F32);
  ops::softmax(queue(), x, 1, x.permuted({1, 0}));
  EXPECT_TRUE(matches(queue(), x.permuted({1, 0}), reference(Softmax, values, 1), {8}));
}

TEST(NormalizeMistakes, ShowTheNumbers) {
  const Queue q(Device::open("check"));
  const Tensor<float> x = ops::zeros<float>(q, {2, 3});
  EXPECT_EQ(ops::softmax(q, x.sliced(1, 0, 0)).shape(), (Dims{2, 0}));
  EXPECT_ERROR("softmax: a tensor of shape [2, 3] has no axis 2", ops::softmax(q, x, 2));
  EXPECT_ERROR("softmax: the output is of floats, not of i32", ops::softmax(q, x, 1, ops::empty<int>(q, {2, 3})));
  EXPECT_ERROR("rms_norm: the input cannot be of c32", ops::rms_norm(q, ops::empty<c32>(q, {2})));
  EXPECT_ERROR("rms_norm: epsilon is 0 or more, not -1", ops::rms_norm(q, x, {.epsilon = -1}));
  EXPECT_ERROR("layer_norm: a weight of shape [2] does not broadcast to [2, 3]",
               ops::layer_norm(q, x, {.weight = ops::empty<float>(q, {2})}));
  EXPECT_ERROR("log_softmax: the output has the shape [3, 2], not [2, 3]",
               ops::log_softmax(q, x, 1, x.permuted({1, 0})));
}

}  // namespace
