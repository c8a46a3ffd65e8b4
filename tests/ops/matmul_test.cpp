#include <cubist/ops.hpp>

#include "products.hpp"

namespace cubist::test {
namespace {

#include "matmul_examples.inc"

DEVICE_SUITE(Matmul);

using enum Arrangement;

/// Of factors with at least two axes each.
HostTensor host_product(const HostTensor& a, const HostTensor& b) {
  HostTensor product(ops::matmul_shape(a.shape, b.shape));
  const std::size_t rank = product.shape.size();
  const auto m = product.shape[rank - 2], n = product.shape[rank - 1], k = a.shape[a.shape.size() - 1];
  Dims of_a = product.shape, of_b = product.shape;
  of_a[rank - 1] = of_b[rank - 2] = k;
  const HostTensor left = a.broadcast(of_a), right = b.broadcast(of_b);
  for (std::int64_t row = 0; row * n < std::ssize(product.values); ++row) {
    double* sums = &product.values[row * n];
    for (std::int64_t i = 0; i < k; ++i) {
      const double factor = left.values[row * k + i], *line = &right.values[(row / m * k + i) * n];
      for (std::int64_t j = 0; j < n; ++j) sums[j] += factor * line[j];
    }
  }
  return product;
}

HostTensor transposed(const HostTensor& matrix) {
  HostTensor result({matrix.shape[1], matrix.shape[0]});
  for (std::size_t i = 0; i < result.size(); ++i) {
    result.values[i] = matrix.values[i % matrix.shape[0] * matrix.shape[1] + i / matrix.shape[0]];
  }
  return result;
}

struct Case {
  std::int64_t m, n, k;
  DType type = DType::F32;
  bool a_transposed = false, b_transposed = false;
};

/// A dense matrix in either order.
Placed matrix(const Queue& q, Cases& cases, std::int64_t rows, std::int64_t columns, DType type, bool is_transposed) {
  const Dims shape = is_transposed ? Dims{columns, rows} : Dims{rows, columns};
  Placed placed = cases.input(q, factor_values(cases, shape, type), type, Contiguous);
  if (is_transposed) {
    placed.tensor = placed.tensor.permuted({1, 0});
    placed.values = transposed(placed.values);
  }
  return placed;
}

void expect_product(const Queue& q, const Placed& a, const Placed& b, const Placed& out) {
  SCOPED_TRACE(a.text() + " times " + b.text() + " to " + out.text());
  ops::matmul(q, a.tensor, b.tensor, {}, out.tensor);
  const Tolerance tolerance =
      product_tolerance(a.tensor.type(), b.tensor.type(), a.tensor.shape()[a.tensor.rank() - 1]);
  EXPECT_TRUE(matches(q, out, host_product(a.values, b.values), tolerance));
}

void expect_cases(const Queue& q, std::initializer_list<Case> list, bool only_gpu_shaped = false) {
  Cases cases(1);
  for (const auto& [m, n, k, type, a_transposed, b_transposed] : list) {
    if (!supports(q, type)) continue;
    const Placed a = matrix(q, cases, m, k, type, a_transposed), b = matrix(q, cases, k, n, type, b_transposed);
    in_each_shape(q, [&] {
      if (only_gpu_shaped && !ops::is_gpu_shaped(q.device())) return;
      expect_product(q, a, b, cases.output(q, {m, n}, ops::product_type(type, type), Contiguous));
    });
  }
}

TEST_P(Matmul, TilesInEachOrder) {
  expect_cases(queue(), {{53, 35, 19, DType::F32, true, true}});
  if (takes_a_sample()) return;
  expect_cases(queue(), {{60, 64, 20}, {17, 70, 600, DType::F32, false, true}, {9, 520, 40}});
  expect_cases(queue(), {{128, 256, 12, DType::F32, true}, {20, 13, 2100, DType::F64}, {100, 90, 9, DType::I8}});
}

TEST_P(Matmul, FewRowsInEachOrder) {
  expect_cases(queue(), {{1, 72, 300}, {1, 37, 141, DType::F32, false, true}, {3, 40, 64, DType::BF16, false, true}});
  if (takes_a_sample()) return;
  expect_cases(
      queue(),
      {{4, 1043, 35, DType::F16}, {50, 2, 33, DType::I8, true}, {1, 1, 70001}, {2, 16, 9000}, {7, 9, 1, DType::F64}});
}

TEST_P(Matmul, SeededShapesStridesAndTypes) {
  const Queue& q = queue();
  Cases cases(seed());
  const int count = properties().is_gpu ? 120 : takes_a_sample() ? 1 : on_check() ? 40 : 10;
  const std::int64_t most = properties().is_gpu ? 200 : 40;
  for (int i = 0; i < count; ++i) {
    const DType type = cases.pick(
        {DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16, DType::E4M3, DType::E5M2, DType::I8, DType::U8});
    const DType other = cases.one_in(4) ? (ops::is_float(type) ? DType::BF16 : DType::I8) : type;
    const auto extent = [&] { return cases.one_in(2) ? cases.integer(1, most) : cases.integer(1, most / 8) * 8; };
    const std::int64_t m = extent(), n = extent(), k = extent();
    Dims of_a, of_b;
    for (std::int64_t axes = cases.integer(0, 2); axes > 0; --axes) {
      const std::int64_t batch = cases.integer(2, 3);
      if (of_a.size() > 0 || !cases.one_in(4)) of_a.push_back(cases.one_in(4) ? 1 : batch);
      if (of_b.size() > 0 || !cases.one_in(4)) of_b.push_back(cases.one_in(4) ? 1 : batch);
    }
    for (const std::int64_t each : {m, k}) of_a.push_back(each);
    for (const std::int64_t each : {k, n}) of_b.push_back(each);
    if (!supports(q, type)) continue;
    const Placed a = cases.input(q, factor_values(cases, of_a, type), type);
    const Placed b = cases.input(q, factor_values(cases, of_b, other), other);
    const Dims shape = ops::matmul_shape(of_a, of_b);
    in_each_shape(q, [&] { expect_product(q, a, b, cases.output(q, shape, ops::product_type(type, other))); });
  }
}

TEST_P(Matmul, MatrixUnitsInEachOrder) {
  if (!features().matrix.contains(DType::F16)) GTEST_SKIP() << GetParam() << " has no matrix units";
  using enum DType;
  expect_cases(queue(),
               {{32, 32, 32, BF16},
                {40, 56, 72, F16, true, true},
                {61, 63, 35, F16, true},
                {24, 16, 1100, F16},
                {256, 256, 24, F16, false, true},
                {33, 60, 64, I8},
                {64, 48, 32, E5M2, false, true},
                {70, 34, 18, F64},
                {128, 64, 9, F64, true, true}},
               true);
}

TEST_P(Matmul, WarpgroupsInEachOrder) {
  SKIP_WITHOUT(warpgroups);
  using enum DType;
  expect_cases(queue(),
               {{256, 256, 328, BF16},
                {251, 509, 67, F16, true, true},
                {136, 72, 40, BF16, true},
                {16, 264, 640, BF16, false, true},
                {8, 72, 8192, F16},
                {250, 128, 272, E4M3, false, true},
                {130, 70, 140, I8}},
               true);
}

TEST_P(Matmul, WarpgroupsOnBatchesInAnyArrangement) {
  SKIP_WITHOUT(warpgroups);
  const Queue& q = queue();
  const ops::ForceShape as_on_a_gpu(true);
  Cases cases(seed());
  for (const Arrangement arrangement : {Misaligned, Padded, Permuted, Broadcast}) {
    const Placed a = cases.input(q, cases.values({2, 72, 48}), DType::BF16, arrangement);
    const Placed b = cases.input(q, cases.values({2, 48, 40}), DType::BF16, Contiguous);
    expect_product(q, a, b, cases.output(q, {2, 72, 40}, DType::F32, arrangement == Broadcast ? Stepped : arrangement));
  }
}

TEST_P(Matmul, LargeShapesOnAGpu) {
  if (!properties().is_gpu) GTEST_SKIP() << GetParam() << " is not a GPU";
  using enum DType;
  expect_cases(queue(), {{2304, 4096, 72, BF16},
                         {2051, 2049, 65, F16, true, true},
                         {1536, 1536, 20},
                         {1, 4096, 2048, BF16},
                         {1, 4096, 2048, BF16, false, true},
                         {128, 128, 16384, BF16}});
}

TEST_P(Matmul, Tf32OnlyRoundsTheFactors) {
  const Queue& q = queue();
  Cases cases(4);
  const HostTensor a = cases.values({72, 40}).rounded(DType::TF32), b = cases.values({40, 48}).rounded(DType::TF32);
  in_each_shape(q, [&] {
    const AnyTensor product = ops::matmul(q, upload(q, a, DType::F32), upload(q, b, DType::F32), {.allow_tf32 = true});
    EXPECT_TRUE(matches(q, product, host_product(a, b), product_tolerance(DType::F32, DType::F32, 40)));
  });
}

TEST_P(Matmul, QuantisedWeights) {
  const Queue& q = queue();
  Cases cases(5);
  const auto expect = [&](std::int64_t m, std::int64_t k, const ops::Scheme& scheme) {
    const ops::Quantized weights = ops::quantize(q, upload(q, cases.values({21, k}), DType::F32), scheme);
    const Placed a = matrix(q, cases, m, k, DType::F32, false);
    const HostTensor expected = host_product(a.values, transposed(read(q, ops::dequantize(q, weights))));
    in_each_shape(q, [&] {
      EXPECT_TRUE(
          matches(q, ops::linear(q, a.tensor, weights), expected, product_tolerance(DType::F32, DType::F32, k)));
    });
  };
  expect(1, 256, {ops::Code::Int4, 64, DType::F16});
  if (takes_a_sample()) return;
  expect(2, 37, {ops::Code::Int8, ops::Scheme::whole_row});
  expect(20, 64, ops::schemes::mxfp4);
}

TEST_P(Matmul, VectorsAddNoAxis) {
  const Queue& q = queue();
  const auto m = ops::upload(q, std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  const auto v = ops::upload(q, std::vector<float>{1, 10}, {2});
  EXPECT_TRUE(matches(q, ops::matmul(q, m, v), HostTensor({2, 2}, {21, 43, 65, 87})));
  EXPECT_TRUE(matches(q, ops::matmul(q, v, m), HostTensor({2, 2}, {31, 42, 75, 86})));
  EXPECT_TRUE(matches(q, ops::matmul(q, v, v), HostTensor({}, 101)));
}

F32 leaky(F32 x) { return select(x > 0, x, x / 4); }

TEST_P(Matmul, EpilogueReadsTensorsAndItsOwnOutput) {
  const Queue& q = queue();
  Cases cases(2);
  for (const auto& [m, n, k] : {std::array{21, 44, 16}, {1, 24, 4000}}) {
    const Placed a = matrix(q, cases, m, k, DType::F32, false), b = matrix(q, cases, k, n, DType::F32, false);
    const Placed bias = cases.input(q, cases.values({n}), DType::BF16, Contiguous);
    in_each_shape(q, [&] {
      const Placed x = cases.input(q, cases.values({m, n}), DType::F32, Contiguous);
      const auto residual = [&](const ops::Expression& sums) { return x.tensor + ops::map(leaky, sums + bias.tensor); };
      ops::matmul(q, a.tensor, b.tensor, {residual}, x.tensor);
      HostTensor expected = host_product(a.values, b.values);
      for (std::size_t i = 0; i < expected.size(); ++i) {
        const double sum = expected.values[i] + bias.values.values[i % n];
        expected.values[i] = x.values.values[i] + (sum > 0 ? sum : sum / 4);
      }
      EXPECT_TRUE(matches(q, x, expected, product_tolerance(DType::F32, DType::F32, k)));
    });
  }
}

TEST_P(Matmul, OutputMayBeAFactor) {
  const Queue& q = queue();
  Cases cases(3);
  const Placed a = matrix(q, cases, 64, 64, DType::F32, false);
  expect_product(q, a, a, a);
}

TEST_P(Matmul, EmptyFactors) {
  const Queue& q = queue();
  EXPECT_EQ(ops::matmul(q, ops::empty<float>(q, {0, 3}), ops::empty<float>(q, {3, 2})).shape(), (Dims{0, 2}));
  EXPECT_EQ(ops::matmul(q, ops::empty<float>(q, {0, 2, 3}), ops::empty<float>(q, {3})).shape(), (Dims{0, 2}));
  const auto a = ops::empty<float>(q, {2, 0}), b = ops::empty<float>(q, {0, 3});
  EXPECT_TRUE(matches(q, ops::matmul(q, a, b), HostTensor({2, 3})));
  EXPECT_TRUE(matches(q, ops::matmul(q, a, b, {[](const auto& sums) { return sums + 5; }}), HostTensor({2, 3}, 5)));
}

TEST_P(Matmul, F32KeepsAllItsBits) {
  const Queue& q = queue();
  HostTensor identity({64, 64});
  for (int i = 0; i < 64; ++i) identity[{i, i}] = 1;
  const HostTensor values({64, 64}, 1024.5);
  const AnyTensor a = upload(q, identity, DType::F32), b = upload(q, values, DType::F32);
  in_each_shape(q, [&] { EXPECT_TRUE(matches(q, ops::matmul(q, a, b), values)); });
}

TEST_P(Matmul, ManyRowsOfOnes) {
  if (on_check()) GTEST_SKIP() << "too large for an interpreter";
  const Queue& q = queue();
  const AnyTensor ones = upload(q, HostTensor({1024, 1024}, 1), DType::F32);
  EXPECT_TRUE(matches(q, ops::matmul(q, ones.sliced(0, 0, 512), ones), HostTensor({512, 1024}, 1024)));
}

TEST_P(Matmul, ShortRowsAfterAlignedOnes) {
  if (!takes_a_sample()) expect_cases(queue(), {{512, 8, 128}});
  expect_cases(queue(), {{512, 7, 128}});
}

TEST_P(Matmul, Examples) {
  const Queue& q = queue();
  EXPECT_EQ(small_product(q), (std::vector<float>{19, 22, 43, 50}));
  const auto x = ops::upload(q, std::vector<bf16>{bf16(1), bf16(2)}, {1, 2});
  const auto w = ops::upload(q, std::vector<bf16>{bf16(3), bf16(4), bf16(-5), bf16(-6)}, {2, 2});
  const auto bias = ops::upload(q, std::vector<bf16>{bf16(1), bf16(-3)}, {2});
  EXPECT_TRUE(matches(q, dense_layer(q, x, w, bias), HostTensor({1, 2}, {12, 0}), {.absolute = 1e-6}));
  const auto ones = upload(q, HostTensor({2, 256}, 1), DType::F32).as<float>();
  EXPECT_TRUE(matches(q, with_int4_weights(q, ones, ones), HostTensor({2, 2}, 256), {.ulps = 16}));
}

TEST(MatmulErrors, ShowBothFactors) {
  const Queue q(Device::open("check"));
  const auto floats = [&](const Dims& shape) { return ops::zeros<float>(q, shape); };
  const auto a = floats({2, 3}), b = floats({3, 4});
  EXPECT_ERROR("matmul: cannot multiply the shapes [2, 3] and [2, 3]: the first has 3 columns, and the second 2 rows",
               ops::matmul(q, a, a));
  EXPECT_ERROR("[] and [3, 4]: each needs an axis", ops::matmul(q, floats({}), b));
  EXPECT_ERROR("[2, 2, 3] and [5, 3, 4]: their leading axes do not broadcast",
               ops::matmul(q, floats({2, 2, 3}), floats({5, 3, 4})));
  EXPECT_ERROR("matmul: cannot multiply f32 by i32", ops::matmul(q, a, ops::zeros<int>(q, {3})));
  EXPECT_ERROR("matmul: the output has the shape [2, 3], not [2, 4]", ops::matmul(q, a, b, {}, a));
  const ops::Quantized weights(q, {}, {4, 2});
  EXPECT_ERROR("linear: takes the shapes [..., k] and [n, k], not [2, 3] and [4, 2]", ops::linear(q, a, weights));
  EXPECT_ERROR("linear: cannot multiply i32 by quantised weights", ops::linear(q, ops::zeros<int>(q, {2}), weights));
  EXPECT_ERROR("may share memory", ops::matmul(q, a, b, {}, floats({4}).broadcast({2, 4})));
  EXPECT_ERROR("no other op can read them",
               ops::matmul(q, a, b, {[&](const auto& sums) { return sums - ops::max(q, sums); }}));
  EXPECT_ERROR("no other op can read them",
               ops::matmul(q, a, b, {[&](const auto& sums) { return ops::evaluate(q, sums); }}));
  EXPECT_ERROR("matmul: the epilogue turns sums of shape [2, 4] into the shape [5, 2, 4]",
               ops::matmul(q, a, b, {[&](const auto& sums) { return sums + floats({5, 1, 1}); }}));
}

}  // namespace
}  // namespace cubist::test
