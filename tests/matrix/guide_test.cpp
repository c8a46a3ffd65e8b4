// The examples of docs/matrices.md, docs/async.md and docs/tiles.md.
#include "async_examples.inc"
#include "matrices_examples.inc"
#include "matrix/support.hpp"
#include "tiles_examples.inc"

namespace cubist::test {
namespace {

MATRIX_SUITE(Guides);

TEST_P(Guides, RectifyAProduct) {
  const Numbers a = small_numbers(256);
  const Numbers b = small_numbers(128);
  const Buffer<float> c = queue().empty<float>(128);
  launch<rectified_product>(queue(), {1, plane()}, put(a, DType::F16).as<f16>(), put(b, DType::F16).as<f16>(), c);
  Numbers expected = product(a, transposed(b, 16), 16);
  for (double& each : expected) each = std::max(each, 0.0);
  EXPECT_EQ(get(c), expected);
}

TEST_P(Guides, DoubleRows) {
  SKIP_WITHOUT(tensor_maps);
  Numbers numbers = counting(240);
  const Tensor<float> rows(put(numbers, DType::F32).as<float>(), {12, 20});
  double_rows(queue(), rows);
  for (double& each : numbers) each *= 2;
  EXPECT_EQ(get(rows.buffer()), numbers);
}

TEST_P(Guides, MultiplyTensorsOfAnySize) {
  using Shape = std::array<std::size_t, 3>;
  for (const auto [m, n, k] : {Shape{35, 40, 136}, Shape{7, 33, 41}}) {
    if (takes_a_sample() && m == 7) continue;
    const Numbers a = small_numbers(m * k);
    const Numbers b = small_numbers(k * n);
    const AnyTensor left(put(a, DType::F16), {m, k});
    const AnyTensor right(put(b, DType::F16), {k, n});
    const Tensor<float> c(queue().empty<float>(m * n), {m, n});
    multiply_tensors(queue(), left, right, c);
    EXPECT_EQ(get(c.buffer()), product(a, b, k));
    if (!assembles() || m == 7) continue;
    assemble<tiled_product>("sm_80", "cp.async.cg", 128, vectorized(left, 8), vectorized(right, 8), c, 32);
  }
}

}  // namespace
}  // namespace cubist::test
