// A convolution is a product of its input's windows and its filters, with a matrix for each group.
#include <cubist/ops/conv.hpp>

#include "ops/conv/geometry.hpp"

namespace cubist::ops {
namespace product {

Factor windows_of(const AnyTensor& input, const Slides& slides, bool is_bounded) {
  Factor factor{input.buffer(), input.offset()};
  factor.lines.push({input.shape()[0], input.strides()[0]});
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    const Slide& slide = slides[axis];
    const std::int64_t stride = input.strides()[axis + 2];
    const int window = is_bounded ? static_cast<int>(axis) : -1;
    factor.offset -= slide.padding * stride;
    factor.lines.push({slide.results(), slide.stride * stride, window, slide.stride});
    factor.depth.push({slide.taps, slide.dilation * stride, window, slide.dilation});
    if (is_bounded) factor.windows[factor.window_count++] = {-slide.padding, slide.size};
  }
  return factor;
}

}  // namespace product

namespace {

using namespace product;

Slides checked_slides(const Dims& input, const Dims& weights, const ConvOptions& options) {
  const auto refuse = [&](std::string_view reason) {
    fail("conv: cannot slide weights of {} over an input of {}: {}", weights.text(), input.text(), reason);
  };
  if (input.size() < 3 || input.size() > 2 + max_windows || weights.size() != input.size()) {
    refuse("both need the same 3, 4 or 5 axes");
  }
  if (options.groups < 1 || weights[0] % options.groups != 0 || input[1] % options.groups != 0 ||
      input[1] / options.groups != weights[1]) {
    refuse(fmt::format("their channels do not make {} groups", options.groups));
  }
  const std::size_t rank = input.size() - 2;
  // Small enough that no product of two overflows, and that a coordinate in the padding is never taken for another.
  constexpr std::int64_t most = std::int64_t{1} << 30;
  const auto entry = [&](const Dims& list, std::size_t axis, std::string_view what, std::int64_t least) {
    if (list.size() != 1 && list.size() != rank) fail("conv: the {} {} needs 1 or {} entries", what, list.text(), rank);
    const std::int64_t value = list[list.size() == 1 ? 0 : axis];
    if (value < least || value >= most) fail("conv: the {} {} must be from {} to 2^30 - 1", what, list.text(), least);
    return value;
  };
  Slides slides;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Slide& slide =
        slides.emplace_back(input[axis + 2], weights[axis + 2], entry(options.stride, axis, "stride", 1),
                            entry(options.padding, axis, "padding", 0), entry(options.dilation, axis, "dilation", 1));
    if (slide.taps == 0 || slide.taps - 1 >= ceil_div(slide.size + 2 * slide.padding, slide.dilation)) {
      refuse(fmt::format("no window fits axis {}", axis + 2));
    }
  }
  return slides;
}

bool has_channels_last(const AnyTensor& tensor) { return tensor.shape()[1] > 1 && tensor.strides()[1] == 1; }

/// The axes with the channels moved to the end.
Dims channels_last_order(std::size_t rank) {
  Dims order{0};
  for (std::size_t axis = 2; axis < rank; ++axis) order.push_back(static_cast<std::int64_t>(axis));
  order.push_back(1);
  return order;
}

AnyTensor empty_channels_last(const Queue& queue, DType type, const Dims& shape) {
  Dims strides = shape;
  std::int64_t stride = 1;
  const Dims order = channels_last_order(shape.size());
  for (std::size_t i = order.size(); i-- > 0; stride *= shape[order[i]]) strides[order[i]] = stride;
  return {empty(queue, type, shape).buffer(), shape, strides};
}

/// The tensor as `type`, with its channels last, and with zeros after each group's to make `channels` of them.
AnyTensor with_channels(const Queue& queue, const AnyTensor& tensor, DType type, std::int64_t groups,
                        std::int64_t channels) {
  Dims shape = tensor.shape();
  const std::int64_t own = shape[1] / groups;
  if (type == tensor.type() && own == channels && (shape[1] == 1 || has_channels_last(tensor))) return tensor;
  shape[1] = groups * channels;
  AnyTensor copy = empty_channels_last(queue, type, shape);
  if (own < channels) evaluate(queue, Expression::scalar(cast(0, type)), copy);
  const auto in_groups = [&](const AnyTensor& whole) {
    Dims extents = whole.shape(), strides = whole.strides();
    extents.push_back(groups);
    strides.push_back(strides[1] * (extents[1] / groups));
    extents[1] = own;
    return AnyTensor(whole.buffer(), extents, strides, whole.offset());
  };
  evaluate(queue, in_groups(tensor), in_groups(copy));
  return copy;
}

/// The input as a tensor map's image, if its windows are within what those can hold.
std::optional<Image> image_of(const AnyTensor& input, const Slides& slides) {
  const std::int64_t most = slides.size() == 3 ? 15 : 127;
  Image image{input.permuted(channels_last_order(input.rank())), {}, {}, {1}};
  for (const Slide& slide : slides) {
    if (slide.span() > most || slide.padding > most || slide.stride > 8) return std::nullopt;
    image.lower.push_back(-slide.padding);
    image.upper.push_back(slide.padding + 1 - slide.span());
    image.steps.push_back(slide.stride);
  }
  image.steps.push_back(1);
  const auto is_mappable = [&](std::int64_t stride) { return stride == 1 || (stride > 0 && stride % 16 == 0); };
  if (!std::ranges::all_of(input.strides(), is_mappable) || input.offset() % 16 != 0) return std::nullopt;
  return image;
}

void convolve(const Queue& queue, const AnyTensor& given_input, const AnyTensor& given_weights, const Slides& slides,
              const ConvOptions& options, const Expression& stored, const AnyTensor& out) {
  const std::int64_t groups = options.groups, filters = given_weights.shape()[0] / groups;
  std::int64_t channels = given_weights.shape()[1];
  Result result{&stored, &out, 0, pixel_axes, 2};
  if (groups > 1 && channels == 1 && filters == 1) {
    return convolve_depthwise(queue, with_channels(queue, given_input, given_input.type(), 1, groups), given_weights,
                              slides, result);
  }

  // Vectors run along the channels, and matrix units need whole ones. With one tap they can run along the pixels.
  const DeviceFeatures& features = queue.device().properties().features;
  const bool is_padded = std::ranges::any_of(slides, &Slide::padding);
  const bool is_pointwise =
      !is_padded && std::ranges::all_of(slides, [](const Slide& s) { return s.taps * s.stride == 1; });
  DType input_type = given_input.type(), weight_type = given_weights.type();
  const DType wanted = matrix_type(input_type, options.allow_tf32);
  if (!is_pointwise && filters > 4 && is_gpu_shaped(queue.device()) && features.matrix.contains(wanted) &&
      input_type == weight_type) {
    input_type = weight_type = wanted;
    const auto width = static_cast<std::int64_t>(16 / element_bytes(wanted));
    channels = ceil_div(channels, width) * width;
  }
  const AnyTensor input = is_pointwise ? given_input : with_channels(queue, given_input, input_type, groups, channels);
  const AnyTensor weights =
      is_pointwise ? given_weights : with_channels(queue, given_weights, weight_type, 1, channels);
  const std::optional<Image> image =
      features.tensor_maps && groups == 1 && !is_pointwise ? image_of(input, slides) : std::nullopt;

  if (groups > 1) result.columns_per_batch = filters;
  Problem problem{windows_of(input, slides, is_padded || image), {weights.buffer(), weights.offset()}, result};
  if (image) problem.a.image = &*image;
  problem.a.batch.push({groups, channels * input.strides()[1]});
  problem.a.depth.push({channels, input.strides()[1]});
  problem.b.batch.push({groups, filters * weights.strides()[0]});
  problem.b.lines.push({filters, weights.strides()[0]});
  for (std::size_t axis = 2; axis < weights.rank(); ++axis) {
    problem.b.depth.push({weights.shape()[axis], weights.strides()[axis]});
  }
  problem.b.depth.push({channels, weights.strides()[1]});
  problem.allow_tf32 = options.allow_tf32;
  problem.measure();
  multiply(queue, problem);
}

}  // namespace

Dims conv_shape(const Dims& input, const Dims& weights, const ConvOptions& options) {
  const Slides slides = checked_slides(input, weights, options);
  Dims shape{input[0], weights[0]};
  for (const Slide& slide : slides) shape.push_back(slide.results());
  return shape;
}

AnyTensor conv(const Queue& queue, const Expression& input, const Expression& weights, const ConvOptions& options) {
  sum_type("conv", input.type(), weights.type());
  const Dims shape = conv_shape(input.shape(), weights.shape(), options);
  const DType type = product_type(input.type(), weights.type());
  const AnyTensor tensor = as_tensor(queue, input);
  AnyTensor out = has_channels_last(tensor) ? empty_channels_last(queue, type, shape) : empty(queue, type, shape);
  conv(queue, tensor, weights, options, out);
  return out;
}

void conv(const Queue& queue, const Expression& input, const Expression& weights, const ConvOptions& options,
          const AnyTensor& out) {
  check_output("conv", out, conv_shape(input.shape(), weights.shape(), options));
  const AnyTensor image = as_tensor(queue, input), filters = as_tensor(queue, weights);
  const auto run = [&](const Expression& stored, const AnyTensor& to) {
    convolve(queue, image, filters, checked_slides(input.shape(), weights.shape(), options), options, stored, to);
  };
  store_product("conv", queue, options.epilogue, image, filters, out, std::ref(run));
}

}  // namespace cubist::ops
