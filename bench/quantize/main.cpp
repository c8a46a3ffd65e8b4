// Quantises and dequantises on the default device, beside a copy that moves as many bytes.
#include <fmt/core.h>

#include <cubist/ops.hpp>

#include "harness/harness.hpp"

namespace cubist::bench {
namespace {

struct Format {
  const char* name;
  ops::Scheme scheme;
  float error;  ///< The most that it may move a number from -1 to 1.
};

void compare(Bench& bench, const Queue& q, const std::string& name, std::size_t bytes,
             const std::function<void()>& work, const std::function<std::string()>& check) {
  const Buffer<std::byte> from = q.zeros<std::byte>(bytes / 32 * 16), to = q.empty<std::byte>(from.size());
  const auto timed = [&](const std::function<void()>& run) {
    return [&q, run] {
      const int repeats = q.device().properties().is_gpu ? 10 : 1;
      const Event start = q.record();
      for (int i = 0; i < repeats; ++i) run();
      return q.record().seconds_since(start) / repeats;
    };
  };
  bench.compare({name, 1e-9 * static_cast<double>(bytes), "GB/s"},
                {{"cubist", timed(work), check}, {"copy", timed([&] { q.copy(from, to); }), [] { return ""; }}});
}

void rows_of(Bench& bench, const Queue& q, const Format& format, DType type, const Dims& shape) {
  const std::string what = fmt::format("{} {} {}", format.name, name(type), shape.text());
  if (!bench.wants("quantize " + what) && !bench.wants("dequantize " + what)) return;
  const AnyTensor x = ops::uniform(q, type, shape, {1}, -1, 1), y = ops::empty(q, type, shape);
  const ops::Quantized small(q, format.scheme, shape);
  const auto wrong_in = [&](const ops::Expression& values) {
    const Tensor<float> worst = ops::empty<float>(q, {});
    ops::max_abs(q, values - x, ops::every_axis, worst);
    const float error = ops::read(q, worst)[0];
    return error <= format.error + 0x1p-8F ? "" : fmt::format("an element moved by {}", error);
  };
  const std::size_t bytes = x.buffer().size_bytes() + small.codes().size() + small.scales().size_bytes();
  const bool reads_twice = format.scheme.tensor_scale || format.scheme.block == ops::Scheme::whole_tensor;
  compare(
      bench, q, "quantize " + what, bytes + (reads_twice ? x.buffer().size_bytes() : 0),
      [&] { ops::quantize(q, x, small); }, [&] { return wrong_in(ops::dequantized(small)); });
  compare(bench, q, "dequantize " + what, bytes, [&] { ops::dequantize(q, small, y); }, [&] { return wrong_in(y); });
}

}  // namespace
}  // namespace cubist::bench

int main(int argc, char** argv) {
  using namespace cubist;
  using ops::Code;
  bench::Bench bench(argc, argv);
  return bench.run([&] {
    const Queue q;
    const std::int64_t rows = q.device().properties().is_gpu ? 16384 : 2048;
    const bench::Format by_rows{"int8 by rows", {Code::Int8, ops::Scheme::whole_row}, 1.0F / 254};
    for (const bench::Format& format : {by_rows,
                                        {"int8", {}, 1.0F / 254},
                                        {"int4 by 32", {Code::Int4, 32, DType::F16}, 1.0F / 14},
                                        {"int2 by 64", {Code::Int2, 64, DType::F16}, 0.5F},
                                        {"mxfp8", ops::schemes::mxfp8_e4m3, 1.0F / 32},
                                        {"mxfp4", ops::schemes::mxfp4, 0.125F},
                                        {"nvfp4", ops::schemes::nvfp4, 1.0F / 6}}) {
      for (const DType type : {DType::BF16, DType::F32}) bench::rows_of(bench, q, format, type, {rows, 8192});
    }
    bench::rows_of(bench, q, by_rows, DType::BF16, {rows, 8191});
  });
}
