#include <cubist/ops/quantize.hpp>

#include <cmath>

#include "ops/common.hpp"
#include "ops/support.hpp"
#include "quantize_examples.inc"

namespace {

using namespace cubist::test;
using ops::Code;
using ops::Scheme;

DEVICE_SUITE(Quantization);

constexpr std::array<float, 16> uneven_table{-1,    -0.7F, -0.5F, -0.4F, -0.3F, -0.2F, -0.1F, 0,
                                             0.05F, 0.15F, 0.25F, 0.35F, 0.45F, 0.6F,  0.75F, 1};

float rounded(float value, DType type) { return static_cast<float>(HostTensor({}, value).rounded(type).values[0]); }

/// docs/library/quantize.md, on the host.
struct Reference {
  const Scheme& scheme;

  DType float_type() const {
    return std::array{DType::E4M3, DType::E5M2, DType::E3M2, DType::E2M3,
                      DType::E2M1}[static_cast<int>(scheme.code) - static_cast<int>(Code::E4M3)];
  }
  float most() const { return static_cast<float>((1 << (bits_of(scheme.code) - 1)) - 1); }
  float step() const { return scheme.code == Code::Fixed8 ? 1.0F / 64 : 1; }
  float limit() const {
    if (!scheme.table.empty()) return 1;
    return scheme.code > Code::Fixed8 ? rounded(1e9, float_type()) : (most() + (scheme.full_range ? 0.5F : 0)) * step();
  }

  float nearest_code(float value) const {
    if (!scheme.table.empty()) {
      std::size_t i = 0;
      while (i < 15 && value > (uneven_table[i] + uneven_table[i + 1]) / 2) ++i;
      return uneven_table[i];
    }
    if (scheme.code > Code::Fixed8) return rounded(value, float_type());
    return std::clamp(std::nearbyint(value / step()), -most() - (scheme.full_range ? 1.0F : 0), most()) * step();
  }

  float scale_for(float wanted) const {
    if (!std::isfinite(wanted)) return NAN;
    const DType type = scheme.scale_type;
    const float least = type == DType::F16 ? 0x1p-24F : type == DType::E4M3 ? 0x1p-9F : 0x1p-126F;
    wanted = std::clamp(wanted, least, type == DType::F16 ? 65504 : type == DType::E4M3 ? 448 : 0x1p126F);
    const float nearest = rounded(wanted, type);
    return nearest >= wanted
               ? nearest
               : nearest + std::max(least, std::ldexp(static_cast<float>(epsilon(type)), std::ilogb(nearest)));
  }

  HostTensor round_trip(HostTensor x) const {
    const auto peak_of = [](std::span<const double> values) {
      float peak = 0;
      for (const double value : values)
        peak = std::isnan(value) ? INFINITY : std::max(peak, std::abs(static_cast<float>(value)));
      return peak;
    };
    const float tensor_scale = scheme.tensor_scale ? std::max(peak_of(x.values) / (limit() * 448), 0x1p-100F) : 1;
    const std::size_t columns =
        scheme.block == Scheme::whole_tensor || x.shape.size() == 0 ? x.size() : x.shape[x.shape.size() - 1];
    const std::size_t block = scheme.block > 0 ? scheme.block : columns;
    for (std::size_t row = 0; row < x.size(); row += columns) {
      for (std::size_t first = 0; first < columns; first += block) {
        const std::span values(&x.values[row + first], std::min(block, columns - first));
        const float scale =
            std::isinf(tensor_scale) ? NAN : scale_for(peak_of(values) / limit() / tensor_scale) * tensor_scale;
        const float inverse = scale < 0x1p-126F ? 0 : 1 / scale;
        for (double& value : values)
          value = std::isnan(scale) ? NAN : nearest_code(static_cast<float>(value) * inverse) * scale;
      }
    }
    return x;
  }
};

Scheme any_scheme(const Queue& q, Cases& c) {
  Scheme scheme{static_cast<Code>(c.integer(0, 8)),
                c.pick<std::int64_t>({Scheme::whole_tensor, Scheme::whole_row, 4, 12, 16, 32, 128, 1000}),
                c.pick({DType::F32, DType::F16, DType::BF16, DType::UE8M0, DType::E4M3})};
  scheme.tensor_scale = scheme.block != Scheme::whole_tensor && c.one_in(4);
  scheme.full_range = scheme.code <= Code::Fixed8 && c.one_in(2);
  if (scheme.code == Code::Int4 && c.one_in(3)) scheme.table = q.upload(uneven_table);
  return scheme;
}

std::string text_of(const Scheme& s) {
  return "code " + std::to_string(static_cast<int>(s.code)) + ", block " + std::to_string(s.block) + ", " +
         name(s.scale_type);
}

/// Their magnitudes drift, so that neighbouring blocks have different scales.
HostTensor drifting_values(Cases& c, const Dims& shape) {
  HostTensor x = c.values(shape);
  for (std::size_t i = 0; i < x.size(); ++i) x.values[i] *= std::exp2(4 * std::sin(static_cast<double>(i) / 37));
  return x;
}

TEST_P(Quantization, RoundTripsMatchTheReference) {
  for (int round = 0; round < (takes_a_sample() ? 8 : on_check() ? 150 : 30); ++round) {
    Cases c(10000 * seed() + round);
    const ops::ForceShape shaped(c.one_in(2));
    const Scheme scheme = any_scheme(queue(), c);
    const Dims shape = c.one_in(2) ? c.shape(c.integer(0, 3), 3000) : Dims{c.integer(1, 5), 32 * c.integer(1, 20)};
    HostTensor values = drifting_values(c, shape);
    if (c.one_in(5)) values.values[c.integer(0, std::ssize(values.values) - 1)] = c.pick({NAN, -INFINITY});
    if (c.one_in(5)) std::ranges::fill_n(values.values.begin(), std::min(std::ssize(values.values), 64L), 0);
    const DType type = c.pick({DType::F32, DType::BF16, DType::F16});
    const Placed in =
        c.one_in(2) ? c.input(queue(), values, type) : c.input(queue(), values, type, Arrangement::Contiguous);
    const Placed out =
        c.one_in(2) ? c.output(queue(), shape, DType::F32) : c.output(queue(), shape, type, Arrangement::Contiguous);
    SCOPED_TRACE("round " + std::to_string(round) + ": " + text_of(scheme) + " of " + in.text() + " to " + out.text());
    ops::dequantize(queue(), ops::quantize(queue(), in.tensor, scheme), out.tensor);
    EXPECT_TRUE(matches(queue(), out, Reference{scheme}.round_trip(in.values)));
  }
}

TEST_P(Quantization, LongAndTransposedRowsMatchTheReference) {
  const Scheme rows{Code::Int8, Scheme::whole_row};
  for (const bool gpu_shaped : {false, true}) {
    const ops::ForceShape shaped(gpu_shaped);
    for (const Dims& shape : {Dims{2, 17001}, Dims{1, 66000}, Dims{3, 4096}}) {
      Cases c(1);
      const Placed in = c.input(queue(), drifting_values(c, shape), DType::F32, Arrangement::Contiguous);
      EXPECT_TRUE(matches(queue(), ops::dequantize(queue(), ops::quantize(queue(), in.tensor, rows)),
                          Reference{rows}.round_trip(in.values)));
    }
  }
  const AnyTensor across = upload(queue(), Cases(2).values({256, 256}), DType::BF16).permuted({1, 0});
  EXPECT_TRUE(matches(queue(), ops::dequantize(queue(), ops::quantize(queue(), across, rows)),
                      Reference{rows}.round_trip(read(queue(), across))));
}

void copy_view(ops::QuantizedView view, Slice<Vec<float>> out, U32 vectors) {
  auto i = absolute_pos();
  if_ (i < out.size()) out[i] = view.read(i / vectors, i % vectors, out.width());
}

/// Through a view, with a margin of a row and a vector or more.
void expect_view_reads(const Queue& q, const ops::Quantized& small, unsigned width, const HostTensor& expected) {
  const std::int64_t vectors = ops::ceil_div(small.columns(), width) + 1;
  HostTensor padded({small.rows() + 1, vectors * width});
  for (std::int64_t i = 0; i < std::ssize(expected.values); ++i)
    padded[{i / small.columns(), i % small.columns()}] = expected.values[i];
  const Tensor<float> out = ops::empty<float>(q, padded.shape);
  launch<copy_view>(q, cover(out.size() / width), small, vectorized(out.buffer(), width),
                    static_cast<unsigned>(vectors));
  EXPECT_TRUE(matches(q, out, padded)) << "width " << width;
}

TEST_P(Quantization, ViewsAndReductionsDecodeAsTheyRead) {
  for (int round = 0; round < (takes_a_sample() ? 2 : 8); ++round) {
    Cases c(10000 * seed() + 500 + round);
    const Scheme scheme = any_scheme(queue(), c);
    const HostTensor values = drifting_values(c, {3, c.pick({37, 64, 96})}).rounded(DType::F32);
    SCOPED_TRACE(text_of(scheme));
    const ops::Quantized small = ops::quantize(queue(), upload(queue(), values, DType::F32), scheme);
    const HostTensor expected = Reference{scheme}.round_trip(values);
    expect_view_reads(queue(), small, c.pick({1, 2, 3, 8, 32}), expected);
    EXPECT_TRUE(matches(queue(), ops::max(queue(), ops::dequantized(small)),
                        HostTensor({}, std::ranges::max(expected.values))));
  }
}

TEST_P(Quantization, DecodesPackedWordsLowestFieldFirst) {
  const Queue& q = queue();
  const auto expect_values = [&](Code code, const std::vector<unsigned>& words, std::vector<double> values) {
    const ops::Quantized small({code}, {16}, q.upload(words), q.upload(std::vector{3.4F}));
    for (double& value : values) value = static_cast<float>(value) * 3.4F;
    EXPECT_TRUE(matches(q, ops::dequantize(q, small), {{16}, values}));
    for (const unsigned width : {1, 8}) expect_view_reads(q, small, width, {{16}, values});
  };
  expect_values(Code::Int4, {0xFEDCBA98, 0x76543210}, {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7});
  expect_values(Code::E2M1, {0x76543210, 0xFEDCBA98},
                {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6});
  expect_values(Code::Int2, {0x001bffe4}, {0, 1, -2, -1, -1, -1, -1, -1, -1, -2, 1, 0, 0, 0, 0, 0});
}

TEST_P(Quantization, EncodesKnownBytes) {
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{24, -1, 3, 10, -20, 25, 0, 4, -8, 12}, {2, 5});
  const ops::Quantized mx = ops::quantize(q, x, ops::schemes::mxfp4);
  EXPECT_EQ(q.read(mx.codes()), (std::vector<std::uint8_t>{0x87, 0x42, 0x0e, 0x05, 0xa1, 0x03}));
  EXPECT_EQ(ops::read(q, Tensor<ue8m0>(mx.scales().as<ue8m0>(), {2})), (std::vector<ue8m0>{4, 8}));
}

TEST_P(Quantization, KeepsGivenScales) {
  const Queue& q = queue();
  const Tensor<float> x = ops::upload(q, std::vector<float>{1, 3, -5, 1000}, {4});
  const ops::Quantized fixed({}, {4}, q.empty<std::int8_t>(4), q.upload(std::vector{2.0F}));
  ops::quantize(q, x, ops::Keep::AllScales, fixed);
  EXPECT_EQ(ops::read(q, ops::dequantized(fixed)), (std::vector<float>{0, 4, -4, 254}));

  const ops::Quantized two_levels(q, ops::schemes::nvfp4, {3});
  q.fill(two_levels.tensor_scale(), 5.0F / 6);
  ops::quantize(q, x.sliced(0, 0, 3), ops::Keep::TensorScale, two_levels);
  EXPECT_EQ(static_cast<float>(q.read(two_levels.scales().as<e4m3>())[0]), 1);
  EXPECT_EQ(q.read(two_levels.codes()), (std::vector<std::uint8_t>{0x62, 0x0f}));

  // Its input may be its own values.
  ops::quantize(q, ops::dequantized(fixed), fixed);
  EXPECT_EQ(ops::read(q, ops::dequantized(fixed)), (std::vector<float>{0, 4, -4, 254}));
}

TEST_P(Quantization, TakesEmptyTensors) {
  for (const Scheme& scheme : {Scheme{}, Scheme{.block = Scheme::whole_row}, ops::schemes::nvfp4}) {
    const ops::Quantized small = ops::quantize(queue(), ops::empty<float>(queue(), {2, 0}), scheme);
    EXPECT_EQ(ops::dequantize(queue(), small).shape(), Dims({2, 0}));
    EXPECT_TRUE(
        matches(queue(), AnyTensor(small.scales(), {small.scales().size()}), HostTensor({small.scales().size()}, 1)));
  }
}

TEST_P(Quantization, TheGuidesExamplesRun) {
  const Queue& q = queue();
  const HostTensor values = Cases(1).values({3, 64}).rounded(DType::BF16);
  const Tensor<bf16> weights = upload(q, values, DType::BF16).as<bf16>();
  EXPECT_TRUE(matches(q, round_trip(q, weights), values, {.absolute = 2.01 / 7 / 2}));
  HostTensor sums({3});
  const HostTensor decoded = Reference{ops::schemes::mxfp4}.round_trip(values);
  for (std::size_t i = 0; i < decoded.size(); ++i) sums.values[i / 64] += decoded.values[i];
  EXPECT_TRUE(matches(q, row_sums(q, weights), sums));
  const Buffer<float> y = q.empty<float>(3);
  multiply(q, ops::quantize(q, weights, ops::schemes::mxfp4), q.upload(std::vector(64, 1.0F)), y);
  EXPECT_TRUE(matches(q, Tensor<float>(y, {3}), sums));
}

TEST(QuantizationMistakes, AreNamed) {
  const Queue q(Device::open("check"));
  const auto make = [&](const Scheme& scheme) { return ops::Quantized(q, scheme, {2, 8}); };
  const Buffer<float> two = q.zeros<float>(2), four = q.zeros<float>(4);
  EXPECT_ERROR("a scheme's scales are f32, f16, bf16, ue8m0 or e4m3, not i8", make({.scale_type = DType::I8}));
  EXPECT_ERROR("whole_row or from 1 to 2^31 - 1, not -2", make({.block = -2}));
  EXPECT_ERROR("a block of 3 codes of 4 bits does not fill whole bytes", make({Code::Int4, 3}));
  EXPECT_ERROR("cannot have a tensor_scale too", make({.tensor_scale = true}));
  EXPECT_ERROR("only a scheme of integer codes can have full_range", make({.code = Code::E2M1, .full_range = true}));
  EXPECT_ERROR("a table of 2 values does not go with its scheme", make({.table = two}));
  EXPECT_ERROR("cannot have the shape [-1]", ops::Quantized(q, {}, {-1}));
  EXPECT_ERROR("shape [2, 8] takes 16 bytes of codes, not 8", ops::Quantized({}, {2, 8}, two, two));
  EXPECT_ERROR("shape [2, 8] takes 1 scales, not 2", ops::Quantized({}, {2, 8}, four, two));
  EXPECT_ERROR("takes 1 tensor scales, not 0", ops::Quantized({Code::Int8, 8, DType::F32, true}, {2, 8}, four, two));
  EXPECT_ERROR("the scheme's scales are ue8m0, not f32", ops::Quantized(ops::schemes::mxint8, {2, 8}, four, two));
  EXPECT_ERROR("quantize: the elements must be real, not c32", ops::quantize(q, ops::zeros<c32>(q, {2}), Scheme{}));
  EXPECT_ERROR("quantize: the output has the shape [2, 8], not [2]", ops::quantize(q, Tensor(two, {2}), make({})));
  EXPECT_ERROR("dequantize: the output has the shape [2], not [2, 8]", ops::dequantize(q, make({}), Tensor(two, {2})));
  EXPECT_ERROR("reads vectors of one or more elements, not 0",
               launch<[](ops::QuantizedView view) { view.read(0, 0, 0); }>(q, {1, 1}, make({})));
}

}  // namespace
