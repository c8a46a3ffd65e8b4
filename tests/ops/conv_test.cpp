#include <cubist/ops.hpp>

#include "products.hpp"

namespace cubist::test {
namespace {

#include "conv_examples.inc"

DEVICE_SUITE(Conv);

HostTensor host_conv(const HostTensor& input, const HostTensor& weights, const ops::ConvOptions& options) {
  const auto entry = [](const Dims& list, std::size_t axis) { return list[list.size() == 1 ? 0 : axis - 2]; };
  HostTensor result(ops::conv_shape(input.shape, weights.shape, options));
  const std::int64_t filters = weights.shape[0], channels = weights.shape[1];
  const auto taps = std::ssize(weights.values) / filters / channels;
  const auto pixels = std::ssize(input.values) / input.shape[0] / input.shape[1];
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Dims at = result.coordinates(i);
    const std::int64_t first = at[0] * input.shape[1] + at[1] / (filters / options.groups) * channels;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const Dims within = weights.coordinates(tap);
      std::int64_t pixel = 0;
      bool inside = true;
      for (std::size_t axis = 2; axis < at.size(); ++axis) {
        const std::int64_t x = at[axis] * entry(options.stride, axis) - entry(options.padding, axis) +
                               within[axis] * entry(options.dilation, axis);
        inside &= x >= 0 && x < input.shape[axis];
        pixel = pixel * input.shape[axis] + x;
      }
      for (std::int64_t c = 0; inside && c < channels; ++c) {
        result.values[i] +=
            input.values[(first + c) * pixels + pixel] * weights.values[(at[1] * channels + c) * taps + tap];
      }
    }
  }
  return result;
}

Tolerance tolerance_of(const AnyTensor& weights) {
  return product_tolerance(weights.type(), weights.type(),
                           static_cast<std::int64_t>(weights.size()) / weights.shape()[0]);
}

/// With dense tensors of four axes, whose channels are first or last.
void expect_dense(const Queue& q, DType type, const Dims& of_input, const Dims& of_weights, bool channels_last,
                  const ops::ConvOptions& options = {}) {
  SCOPED_TRACE(of_input.text() + " by " + of_weights.text());
  Cases cases(1);
  const HostTensor input = factor_values(cases, of_input, type).rounded(type);
  const HostTensor weights = factor_values(cases, of_weights, type).rounded(type);
  const AnyTensor first = upload(q, input, type), w = upload(q, weights, type);
  const AnyTensor x = channels_last ? ops::contiguous(q, first.permuted({0, 2, 3, 1})).permuted({0, 3, 1, 2}) : first;
  const HostTensor expected = host_conv(input, weights, options);
  in_each_shape(q, [&] {
    const AnyTensor result = ops::conv(q, x, w, options);
    EXPECT_TRUE((channels_last ? result.permuted({0, 2, 3, 1}) : result).is_contiguous());
    EXPECT_TRUE(matches(q, result, expected, tolerance_of(w)));
  });
}

TEST_P(Conv, EitherChannelOrder) {
  expect_dense(queue(), DType::F32, {2, 8, 7, 6}, {12, 8, 3, 3}, true, {.padding = {1}});
  if (takes_a_sample()) return;
  expect_dense(queue(), DType::F16, {2, 3, 13, 12}, {16, 3, 5, 5}, false, {.stride = {2}, .padding = {2}});
  expect_dense(queue(), DType::BF16, {1, 16, 6, 6}, {24, 8, 2, 3}, true, {.dilation = {2, 1}, .groups = 2});
}

TEST_P(Conv, Pointwise) {
  expect_dense(queue(), DType::F32, {2, 104, 3, 4}, {208, 104, 1, 1}, false);
  if (!takes_a_sample()) expect_dense(queue(), DType::F32, {1, 440, 3, 3}, {440, 440, 1, 1}, true);
}

TEST_P(Conv, Depthwise) {
  expect_dense(queue(), DType::F32, {2, 8, 5, 11}, {8, 1, 3, 3}, true, {.padding = {1}, .groups = 8});
  if (takes_a_sample()) return;
  expect_dense(queue(), DType::BF16, {1, 6, 9, 20}, {6, 1, 2, 5}, false,
               {.stride = {2}, .padding = {0, 2}, .groups = 6});
  expect_dense(queue(), DType::I8, {1, 3, 4, 30}, {3, 1, 1, 3}, true, {.stride = {1, 3}, .dilation = {2}, .groups = 3});
}

TEST_P(Conv, WindowsByTensorMaps) {
  SKIP_WITHOUT(warpgroups);
  expect_dense(queue(), DType::BF16, {3, 64, 7, 6}, {16, 64, 3, 2}, true, {.padding = {1}});
  expect_dense(queue(), DType::F16, {3, 128, 12, 9}, {8, 128, 2, 1}, false, {.stride = {2, 1}, .dilation = {3}});
}

TEST_P(Conv, SeededShapesStridesAndTypes) {
  const Queue& q = queue();
  Cases cases(seed());
  for (int i = 0; i < (properties().is_gpu ? 80 : takes_a_sample() ? 2 : on_check() ? 30 : 8); ++i) {
    const DType type = cases.pick({DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16, DType::I8});
    ops::ConvOptions options{{}, {}, {}, cases.pick({1, 1, 2, 4})};
    const std::int64_t channels = cases.pick({1, 1, 3, 8}), filters = cases.pick({1, 1, 5, 16});
    Dims of_input{cases.integer(1, 2), channels * options.groups}, of_weights{filters * options.groups, channels};
    const std::int64_t rank = cases.integer(1, 3);
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      const std::int64_t taps = cases.integer(1, 3), dilation = cases.integer(1, 2), padding = cases.integer(0, 2);
      options.stride.push_back(cases.integer(1, 3));
      options.padding.push_back(padding);
      options.dilation.push_back(dilation);
      of_weights.push_back(taps);
      of_input.push_back(std::max<std::int64_t>((taps - 1) * dilation - 2 * padding, 0) + cases.integer(1, 18 / rank));
    }
    if (!supports(q, type)) continue;
    const Placed x = cases.input(q, factor_values(cases, of_input, type), type);
    const Placed w = cases.input(q, factor_values(cases, of_weights, type), type);
    const HostTensor expected = host_conv(x.values, w.values, options);
    in_each_shape(q, [&] {
      const Placed out = cases.output(q, expected.shape, ops::product_type(type, type));
      SCOPED_TRACE(x.text() + " by " + w.text() + " to " + out.text());
      ops::conv(q, x.tensor, w.tensor, options, out.tensor);
      EXPECT_TRUE(matches(q, out, expected, tolerance_of(w.tensor)));
    });
  }
}

TEST_P(Conv, EmptyOperands) {
  const Queue& q = queue();
  EXPECT_EQ(ops::conv(q, ops::empty<float>(q, {0, 2, 5}), ops::empty<float>(q, {3, 2, 2})).shape(), (Dims{0, 3, 4}));
  EXPECT_TRUE(matches(q, ops::conv(q, ops::empty<float>(q, {1, 0, 5}), ops::empty<float>(q, {3, 0, 2})),
                      HostTensor({1, 3, 4})));
}

TEST_P(Conv, Example) {
  const Queue& q = queue();
  const auto image = ops::upload(q, std::vector<float>{1, 2, 3, 4}, {1, 1, 2, 2});
  const auto weights = upload(q, HostTensor({2, 1, 3, 3}, 1), DType::F32).as<float>();
  const auto bias = ops::upload(q, std::vector<float>{1, -11}, {2});
  EXPECT_TRUE(matches(q, conv_layer(q, image, weights, bias), HostTensor({1, 2, 2, 2}, {11, 11, 11, 11, 0, 0, 0, 0})));
}

TEST(ConvErrors, ShowBothShapes) {
  const Dims x{1, 4, 5, 5}, w{6, 4, 3, 3};
  EXPECT_ERROR(
      "conv: cannot slide weights of [6, 4, 3] over an input of [1, 4, 5, 5]: both need the same 3, 4 or 5 axes",
      ops::conv_shape(x, {6, 4, 3}));
  EXPECT_ERROR("their channels do not make 2 groups", ops::conv_shape(x, w, {.groups = 2}));
  EXPECT_ERROR("their channels do not make 0 groups", ops::conv_shape(x, w, {.groups = 0}));
  EXPECT_ERROR("no window fits axis 3", ops::conv_shape(x, w, {.dilation = {2, 3}}));
  EXPECT_ERROR("conv: the stride [1, 1, 1] needs 1 or 2 entries", ops::conv_shape(x, w, {.stride = {1, 1, 1}}));
  EXPECT_ERROR("conv: the padding [-1] must be from 0 to", ops::conv_shape(x, w, {.padding = {-1}}));
  const Queue q(Device::open("check"));
  const auto input = ops::zeros<float>(q, x);
  EXPECT_ERROR("conv: cannot multiply f32 by bool", ops::conv(q, input, ops::zeros<bool>(q, w)));
  EXPECT_ERROR("conv: the output has the shape [1, 4, 5, 5], not [1, 6, 3, 3]",
               ops::conv(q, input, ops::zeros<float>(q, w), {}, input));
}

}  // namespace
}  // namespace cubist::test
