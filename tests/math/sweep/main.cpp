// math_sweep [STRIDE [FUNCTION...]]
//
// Checks each f32 math function against its f64 version, which the tests check against MPFR, on every STRIDE-th f32; a
// binary function gets a pseudo-random second operand. Runs on the default device. Prints the greatest error and a
// checksum of the results, which must be the same on every device.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "math/functions.hpp"

namespace {

using namespace cubist;
using ir::Opcode;

constexpr unsigned inputs_per_unit = 256;
constexpr unsigned units = 256;

U32 scramble(U32 bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 15)) * 0x9e3779b1U;
  return bits ^ (bits >> 15);
}

/// Mostly one for which the function is neither trivial nor out of range.
F32 second_operand(Opcode code, F32 x) {
  const U32 random = scramble(reinterpret<unsigned>(x));
  const F32 unit = cast<float>(reinterpret<int>(random)) * 0x1p-31F;
  if (code == Opcode::Pow || code == Opcode::Powi) {
    const F32 y = unit * 155 / log2(abs(x));
    return select(x < 0, round(y), y);
  }
  return select((random & 3) == 0, reinterpret<float>(scramble(random)), x * unit * 4);
}

/// Infinite for a wrong sign or a wrong NaN. Infinity counts as 2^128.
F32 ulp_error(F32 result, F64 exact) {
  const F64 wanted = min(abs(exact), 0x1p128);
  const F64 got = min(abs(cast<double>(result)), 0x1p128);
  const U64 exponent = clamp(reinterpret<std::uint64_t>(wanted) >> 52, 1023 - 126, 1023 + 127);
  const F64 error = abs(got - wanted) * reinterpret<double>((2 * 1023 + 23 - exponent) << 52);
  const Bool same_sign = (reinterpret<int>(result) < 0) == (reinterpret<std::int64_t>(exact) < 0);
  const Bool is_wrong = (isnan(result) != isnan(exact)) | !(same_sign | isnan(exact));
  return select(is_wrong, HUGE_VALF, cast<float>(error));
}

/// `totals` gets the greatest error's bits above its input's, and the checksum.
void sweep_kernel(Slice<std::uint64_t> totals, U32 stride, U32 last, Opcode code) {
  U64 worst = 0;
  U32 checksum = 0;
  const U32 first = cast<unsigned>(cube_pos()) * (units * inputs_per_unit) + unit_pos();
  for (const U32& step : range(U32(inputs_per_unit))) {
    const U32 bits = min(first + step * units, last) * stride;
    const F32 x = reinterpret<float>(bits);
    const F32 y = test::is_unary(code) ? x : second_operand(code, x);
    const I32 n = cast<int>(y) ^ cast<int>(select(abs(y) > 0x1p24F, bits & 0x7f, 0));
    const F32 result = test::apply_function<float>(code, x, y, n)[0];
    const F64 exact = test::apply_function<double>(code, cast<double>(x), cast<double>(y), n)[0];
    const U32 error = reinterpret<unsigned>(ulp_error(result, exact));
    worst = max(worst, cast<std::uint64_t>(error) << 32 | cast<std::uint64_t>(bits));
    checksum += scramble(select(isnan(result), 1, reinterpret<unsigned>(result)) + scramble(bits));
  }
  atomic_max(totals, 0, worst);
  atomic_add(totals, 1, cast<std::uint64_t>(checksum));
}

bool sweep(const Queue& queue, const ir::OpInfo& function, unsigned stride) {
  const unsigned last = 0xffffffffU / stride;
  const Buffer<std::uint64_t> buffer = queue.zeros<std::uint64_t>(2);
  launch<sweep_kernel>(queue, {last / (units * inputs_per_unit) + 1, units}, buffer, stride, last, function.code);
  const std::vector<std::uint64_t> totals = queue.read(buffer);
  const auto error = std::bit_cast<float>(static_cast<unsigned>(totals[0] >> 32));
  const auto input = std::bit_cast<float>(static_cast<unsigned>(totals[0]));
  const bool is_good = error <= test::ulp_bound<float>(function.code);
  fmt::print("{:<7} {:.3f} ULP at {:<16} checksum {:08x}{}\n", function.name, error, input,
             static_cast<unsigned>(totals[1]), is_good ? "" : "  OVER THE BOUND");
  std::fflush(stdout);
  return is_good;
}

}  // namespace

int main(int argc, char** argv) try {
  const int stride = argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 1;
  if (stride < 1) throw Error("usage: math_sweep [STRIDE [FUNCTION...]], with a stride of 1 or more");
  std::vector<ir::OpInfo> chosen;
  const std::span<const ir::OpInfo> all = test::math_functions();
  for (int i = 2; i < argc; ++i) {
    const auto found = std::ranges::find_if(all, [&](const ir::OpInfo& op) { return op.name == argv[i]; });
    if (found == all.end()) throw Error(fmt::format("{} is not a function of the math library", argv[i]));
    chosen.push_back(*found);
  }
  if (chosen.empty()) chosen.assign(all.begin(), all.end());

  const Queue queue;
  fmt::print("{}, stride {}\n", queue.device().properties().description, stride);
  bool is_good = true;
  for (const ir::OpInfo& function : chosen) is_good &= sweep(queue, function, static_cast<unsigned>(stride));
  return is_good ? 0 : 1;
} catch (const Error& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
