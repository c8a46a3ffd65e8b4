// A kernel of one's own as a Python module: a transformer's residual sum and the RMS norm after it, in one launch.
// residual_norm.py makes a PyTorch custom op of it.
#include <cubist/ops/cube_reduce.hpp>
#include <cubist/ops/tensors.hpp>
#include <cubist/python.hpp>

using namespace cubist;
namespace nb = nanobind;

namespace {

using Rows = TensorSlice<const AnyVec>;

/// One cube takes one row. Each unit reads back its own part of the sum, from the cache.
void residual_norm(Rows x, Rows residual, TensorSlice<const Vec<float>> weight, F32 epsilon, TensorSlice<AnyVec> sum,
                   TensorSlice<AnyVec> normed) {
  const Index row = cube_pos();
  const Index vectors = x.shape(1) / x.width();
  F32 squares = 0;
  for (auto i : range(unit_pos(), vectors, cube_dim())) {
    const AnyVec rounded = cast(cast<float>(x[row, i]) + cast<float>(residual[row, i]), sum.type());
    sum[row, i] = rounded;
    const Vec<float> wide = cast<float>(rounded);
    squares += dot(wide, wide);
  }
  squares = ops::cube_reduce(squares, [](const F32& a, const F32& b) { return a + b; });
  const F32 scale = rsqrt(squares / cast<float>(x.shape(1)) + epsilon);
  for (auto i : range(unit_pos(), vectors, cube_dim())) {
    normed[row, i] = cast(cast<float>(sum[row, i]) * scale * weight[{i}], normed.type());
  }
}

void run(nb::handle x_array, nb::handle residual_array, nb::handle weight_array, float epsilon, nb::handle sum_array,
         nb::handle normed_array) {
  python::Call call;
  const AnyTensor x = call.input(x_array, "x");
  const AnyTensor residual = call.input(residual_array, "residual");
  const Tensor<float> weight = call.input<float>(weight_array, "weight");
  const AnyTensor sum = call.output(sum_array, "sum");
  const AnyTensor normed = call.output(normed_array, "normed");
  if (x.rank() != 2 || weight.shape() != Dims{x.shape()[1]} || residual.shape() != x.shape() ||
      sum.shape() != x.shape() || normed.shape() != x.shape()) {
    throw nb::value_error("expected matrices of one shape, and a weight for each column");
  }
  call.run([&](const Queue& queue) {
    const unsigned width = best_width(queue.device(), x, residual, weight, sum, normed);
    const unsigned units = queue.device().properties().is_gpu ? 256 : 1;
    launch<residual_norm>(queue, {x.shape()[0], units}, vectorized(x, width), vectorized(residual, width),
                          vectorized(weight, width), epsilon, vectorized(sum, width), vectorized(normed, width));
  });
}

}  // namespace

NB_MODULE(residual_norm_kernel, module) { module.def("run", run); }
