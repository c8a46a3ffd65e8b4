// The time to compile a kernel, and to launch one.
#include <optional>

#include "gelu.hpp"
#include "gpu.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"
#include "runtime/device_state.hpp"
#include "sgemm.hpp"
#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist::bench {
namespace {

class Nvrtc {
public:
  explicit Nvrtc(const Device& device) : architecture_("-arch=" + device.properties().target.substr(4)) {
    const SharedLibrary library("NVRTC", std::array<std::string, 2>{"libnvrtc.so.13", "libnvrtc.so.12"});
    library.bind(create_, "nvrtcCreateProgram");
    library.bind(compile_, "nvrtcCompileProgram");
    library.bind(code_size_, "nvrtcGetCUBINSize");
    library.bind(code_, "nvrtcGetCUBIN");
    library.bind(destroy_, "nvrtcDestroyProgram");
  }

  /// Machine code, by NVRTC's quickest route to fully optimised code.
  std::string compile(const std::string& source) const {
    const std::array options{architecture_.c_str(), "-minimal"};
    void* program = nullptr;
    std::size_t size = 0;
    require(create_(&program, source.c_str(), "peer.cu", 0, nullptr, nullptr));
    require(compile_(program, options.size(), options.data()));
    require(code_size_(program, &size));
    std::string code(size, '\0');
    require(code_(program, code.data()));
    require(destroy_(&program));
    return code;
  }

private:
  static void require(int result) {
    if (result != 0) fail("NVRTC failed with error {}", result);
  }

  std::string architecture_;
  int (*create_)(void**, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*compile_)(void*, int, const char* const*) = nullptr;
  int (*code_size_)(void*, std::size_t*) = nullptr;
  int (*code_)(void*, char*) = nullptr;
  int (*destroy_)(void**) = nullptr;
};

/// A small problem, to show that what was compiled works.
struct Problem {
  std::string name;
  Grid grid;
  Buffer<float> out;
  std::vector<float> expected;
  std::function<void(const Peer&)> launch_peer;

  std::string check(const Queue& queue) const {
    const std::vector<float> got = queue.read(out);
    queue.fill(out, NAN);
    return bench::mismatch(got, expected, 1e-5);
  }
};

template <class... Params>
void compare_compilers(Bench& bench, const Gpu& gpu, const Problem& problem, void (*function)(Params...),
                       const std::type_identity_t<Params>&... arguments) {
  const Row row{.name = "compile " + problem.name, .min_rounds = 11};
  if (!bench.wants(row.name)) return;
  const Queue& queue = gpu.queue;
  const cuda::ContextScope scope(cuda::api(), gpu.context);

  std::optional<Kernel<void (*)(Params...)>> ours;
  const auto compile_ours = [&] {
    ours.emplace(problem.name, function);
    return wall_time([&] { ours->prepare(queue, problem.grid, arguments...); })();
  };
  const auto check_ours = [&] {
    ours->launch(queue, problem.grid, arguments...);
    return problem.check(queue);
  };

  const Nvrtc nvrtc(queue.device());
  const std::string source = read_peer(problem.name + ".cu");
  std::optional<Peer> theirs;
  const auto compile_theirs = [&] {
    theirs.reset();
    return wall_time([&] { theirs.emplace(gpu, nvrtc.compile(source), problem.name); })();
  };
  const auto check_theirs = [&] {
    problem.launch_peer(*theirs);
    return problem.check(queue);
  };

  const auto translate = [&] {
    ir::Module module;
    trace(module, queue.device(), problem.grid.units, function, arguments...);
    ir::verify(module);
    passes::define(module);
    queue.device().state().driver->translate(module);
  };
  bench.compare(row, {{"cubist", compile_ours, check_ours},
                      {"NVRTC", compile_theirs, check_theirs},
                      {"cubist up to PTX", wall_time(translate)}});
}

void compare_launches(Bench& bench, const Gpu& gpu, const Problem& problem, const Buffer<float>& in) {
  const Row row{.name = "launch", .seconds = 1};
  if (!bench.wants(row.name)) return;
  const Queue& queue = gpu.queue;
  const Peer peer(gpu, problem.name);
  // A batch is short enough for the driver's queue, so this is the time on the host.
  const auto timed = [&](bool context_is_current, auto work) {
    return [&, context_is_current, work] {
      std::optional<cuda::ContextScope> scope;
      if (context_is_current) scope.emplace(cuda::api(), gpu.context);
      const double seconds = wall_time(work, 200)();
      queue.wait();
      return seconds;
    };
  };
  const auto ours = [&] { launch<examples::gelu_kernel<float>>(queue, problem.grid, in, problem.out); };
  const auto raw = [&] { peer.launch(problem.grid, in.native(), problem.out.native(), static_cast<int>(in.size())); };
  const auto check = [&] { return problem.check(queue); };
  bench.compare(row, {{"cubist", timed(false, ours), check},
                      {"context current", timed(true, ours), check},
                      {"cuLaunchKernel", timed(true, raw), check}});
}

}  // namespace

void run_latency_rows(Bench& bench, const Gpu& gpu) {
  constexpr int side = 16;
  constexpr int count = side * side;
  const std::vector<float> host = random_floats(count, -3, 3);
  const auto in = gpu.queue.upload(host);
  const auto out = gpu.queue.empty<float>(count);

  const Problem gelu{"gelu", cover(count), out, host_gelu(host),
                     [&](const Peer& peer) { peer.launch(cover(count), in.native(), out.native(), count); }};
  const Grid square = examples::sgemm_grid(side, side);
  const Problem sgemm{"sgemm", square, out, host_product(host, host, side, 0, count), [&](const Peer& peer) {
                        peer.launch(square, in.native(), in.native(), out.native(), side, side, side);
                      }};
  compare_launches(bench, gpu, gelu, in);
  compare_compilers(bench, gpu, gelu, examples::gelu_kernel<float>, in, out);
  compare_compilers(bench, gpu, sgemm, examples::tiled_sgemm, in, in, out, side, side, side);
}

}  // namespace cubist::bench
