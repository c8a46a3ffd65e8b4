// Compiled by each host compiler that is installed, and linked into the tests.
#include "probe.hpp"

// Each compiler's kernels stay its own.
namespace {
#include "../four_kernels.hpp"
}

namespace cubist::test {
namespace {

/// `a` starts as {0, 1, 2, ...}.
void ordered(const Slice<int>& a) {
  const Bool no = a[0] != 0;
  const Bool yes = a[0] == 0;
  if_ (no && a[1]++ > 0) a[0] = -1;
  if_ (yes || a[2]++ > 0) a[3] += 10;
  if_ ((no && a[4]++ > 0) || (yes && a[5]++ > 0)) a[6] += 10;
  const bool host_no = a.width() == 0;
  if_ (host_no && a[7]++ > 0) a[0] = -1;
  I32 i = 8;
  a[i++] = i + 100;
  a[i++] += i;
  a[10] = (i - 9) << (i++ - 8);
  a[11] = i << (i -= 10);
}

void run_four(const Queue& q, const Buffer<float>& x, const Buffer<float>& y, const Buffer<unsigned>& image) {
  using namespace four;
  launch<gelu_kernel<float>>(q, {1, 256}, vectorized(x, 4), vectorized(y, 4));
  launch<row_sum>(q, {4, 256}, x, y, 256, {.square = true});
  launch<mandelbrot>(q, {4, 256}, image, 32, 50);
  launch<advance>(q, {4, 256}, {.pos = x, .vel = y}, {.dt = 0.01, .ceiling = 10, .bounce = true});
}

template <class... Params>
void trace_with_defaults(void (*function)(Params...), ir::Module& module) {
  const auto run = [&](Params&... copies) {
    lang::Leaves parameters;
    (parameters.add(copies), ...);
    lang::bind_kernel_parameters(parameters);
    function(copies...);
  };
  const auto trace = [&](const Params&... arguments) {
    lang::trace_kernel(module, {}, "four", [&] { lang::with_copies(run, arguments...); });
  };
  trace(Params{}...);
}

template <auto K>
void trace(ir::Module& module) {
  trace_with_defaults(K, module);
}

const bool added =
    add_probe({__VERSION__,
               ordered,
               run_four,
               {trace<four::gelu_kernel<float>>, trace<four::row_sum>, trace<four::mandelbrot>, trace<four::advance>}});

}  // namespace
}  // namespace cubist::test
