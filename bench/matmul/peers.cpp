#include "peers.hpp"

#include <cstdlib>

#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::bench {
namespace {

bool is_transposed(const AnyTensor& matrices) { return matrices.strides()[2] != 1; }
int pitch(const AnyTensor& matrices) { return static_cast<int>(matrices.shape()[is_transposed(matrices) ? 1 : 2]); }

template <class T = void>
T* address(const AnyTensor& tensor) {
  return reinterpret_cast<T*>(tensor.buffer().memory().address);
}

/// Calls a C function with exactly these types of arguments.
template <class Result = int, class... Args>
auto function(const SharedLibrary& library, const char* name) {
  Result (*pointer)(Args...) = nullptr;
  library.bind(pointer, name);
  return pointer;
}

template <class... Args>
void call_cublas(const char* name, Args... arguments) {
  static const SharedLibrary library("cuBLAS", std::array<std::string, 2>{"libcublasLt.so.13", "libcublasLt.so.12"});
  if (const int status = function<int, Args...>(library, name)(arguments...)) fail("{} gave status {}", name, status);
}

int cuda_type(DType type) {
  return type == DType::F32 ? 0 : type == DType::F16 ? 2 : type == DType::BF16 ? 14 : 28;  // Or e4m3.
}

}  // namespace

std::function<void()> openblas(const AnyTensor& a, const AnyTensor& b, const AnyTensor& out) {
  // Its idle threads would otherwise spin on through our turn.
  setenv("OPENBLAS_THREAD_TIMEOUT", "20", 0);
  static const SharedLibrary library("OpenBLAS", std::array{std::string("libopenblas.so.0")});
  const auto gemm = function<void, int, int, int, int, int, int, float, float*, int, float*, int, float, float*, int>(
      library, "cblas_sgemm");
  const auto gemv =
      function<void, int, int, int, int, float, float*, int, float*, int, float, float*, int>(library, "cblas_sgemv");
  return [=] {
    constexpr int row_major = 101, plain = 111, transposed = 112;
    const auto m = static_cast<int>(a.shape()[1]), k = static_cast<int>(a.shape()[2]),
               n = static_cast<int>(b.shape()[2]);
    for (std::int64_t i = 0; i < a.shape()[0]; ++i) {
      float *left = address<float>(a) + i * m * k, *right = address<float>(b) + i * k * n;
      float* to = address<float>(out) + i * m * n;
      if (m > 1) {
        gemm(row_major, is_transposed(a) ? transposed : plain, is_transposed(b) ? transposed : plain, m, n, k, 1, left,
             pitch(a), right, pitch(b), 0, to, n);
      } else if (is_transposed(b)) {
        gemv(row_major, plain, n, k, 1, right, k, left, 1, 0, to, 1);
      } else {
        gemv(row_major, transposed, k, n, 1, right, n, left, 1, 0, to, 1);
      }
    }
  };
}

std::function<void()> cublas(const Gpu& gpu, const AnyTensor& a, const AnyTensor& b, const AnyTensor& out) {
  constexpr int compute_f32 = 68, transpose_first = 3, transpose_second = 4, batch_count = 5, batch_stride = 6;
  const cuda::ContextScope scope(cuda::api(), gpu.context);
  static void* handle = nullptr;
  if (!handle) call_cublas("cublasLtCreate", &handle);
  // Its matrices are column-major, so it multiplies the transposes in the other order.
  const auto layout = [](const AnyTensor& matrices) {
    const std::int64_t size = matrices.shape()[1] * matrices.shape()[2], rows = pitch(matrices);
    const auto count = static_cast<int>(matrices.shape()[0]);
    void* made = nullptr;
    call_cublas("cublasLtMatrixLayoutCreate", &made, cuda_type(matrices.type()), rows, size / rows, rows);
    call_cublas("cublasLtMatrixLayoutSetAttribute", made, batch_count, &count, sizeof count);
    call_cublas("cublasLtMatrixLayoutSetAttribute", made, batch_stride, &size, sizeof size);
    return std::shared_ptr<void>(made, [](void* old) { call_cublas("cublasLtMatrixLayoutDestroy", old); });
  };
  void* made = nullptr;
  call_cublas("cublasLtMatmulDescCreate", &made, compute_f32, cuda_type(DType::F32));
  const std::shared_ptr<void> product(made, [](void* old) { call_cublas("cublasLtMatmulDescDestroy", old); });
  const int first = is_transposed(b), second = is_transposed(a);
  call_cublas("cublasLtMatmulDescSetAttribute", made, transpose_first, &first, sizeof first);
  call_cublas("cublasLtMatmulDescSetAttribute", made, transpose_second, &second, sizeof second);
  const AnyTensor room = ops::empty(gpu.queue, DType::U8, {32 << 20});
  return [=, &gpu, of_a = layout(a), of_b = layout(b), of_out = layout(out)] {
    const float one = 1, zero = 0;
    const void* best_algorithm = nullptr;
    call_cublas("cublasLtMatmul", handle, product.get(), &one, address(b), of_b.get(), address(a), of_a.get(), &zero,
                address(out), of_out.get(), address(out), of_out.get(), best_algorithm, address(room), room.size(),
                gpu.stream);
  };
}

}  // namespace cubist::bench
