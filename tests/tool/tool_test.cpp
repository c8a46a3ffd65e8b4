// Runs the `cubist` command that is beside this program.
#include <unistd.h>

#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

constexpr const char* source = R"(cubist 1
launch units(1, 1, 1) plane(32)

kernel "answer"(%out: ptr<global, [i32]>) {
  %sum = add i32(40), i32(2)
  store %out, u32(0), true, %sum @"answer.cpp":12
  return
}
)";

class Command : public testing::Test {
protected:
  void SetUp() override {
    if (access(program_.c_str(), X_OK) != 0) GTEST_SKIP() << program_ << " is missing";
    write_file(file, source);
  }

  Exit run(std::vector<std::string> arguments, const std::vector<std::string>& changes = {},
           const std::string& input = "") const {
    std::vector<std::string> settings{"CUBIST_CACHE_DIR=" + sandbox / "cache", "CUBIST_CACHE_SIZE", "CUBIST_DEVICE"};
    settings.insert(settings.end(), changes.begin(), changes.end());
    arguments.insert(arguments.begin(), program_);
    return Process(arguments, settings, input).wait();
  }

  void expect_output(const std::string& part, const std::vector<std::string>& arguments,
                     const std::vector<std::string>& changes = {}) const {
    const Exit exit = run(arguments, changes);
    EXPECT_EQ(exit.status, 0);
    EXPECT_EQ(exit.errors, "");
    EXPECT_TRUE(contains(exit.output, part));
  }

  void expect_refusal(const std::string& part, const std::vector<std::string>& arguments,
                      const std::vector<std::string>& changes = {}) const {
    const Exit exit = run(arguments, changes);
    EXPECT_TRUE(exit.status > 0 && exit.status < 128) << exit.status;
    EXPECT_EQ(exit.output, "");
    EXPECT_TRUE(contains(exit.errors, part));
  }

  const Sandbox sandbox;
  const std::string file = sandbox / "my kernel.cir";

private:
  const std::string program_ = own_path().substr(0, own_path().rfind('/')) + "/cubist";
};

TEST_F(Command, ListsEachBackendOrItsReason) {
  const Exit exit = run({"devices"});
  EXPECT_EQ(exit.status, 0);
  for (const DeviceListing& listing : Device::list()) {
    EXPECT_TRUE(contains(exit.output, listing.name + " "));
    const bool is_present = listing.unavailable.empty();
    EXPECT_TRUE(
        contains(exit.output, is_present ? Device::open(listing.name).properties().description : listing.unavailable));
  }
}

TEST_F(Command, CompilesForEachTargetWithoutItsDevice) {
  expect_output(".target sm_90", {"compile", file, "--target", "ptx:sm_90"});
  expect_output("define void", {"compile", file, "-t", "llvm"});
  expect_output("define void", {"compile", file, "-t", "llvm:avx512"});
  expect_output("wave_size = 64", {"compile", file, "-t", "hip:gfx942"});
  expect_output("wave_size = 32", {"compile", file, "-t", "hip:gfx1100"});
  expect_output("@compute", {"compile", file, "-t", "wgsl"});
  expect_output("kernel void", {"compile", file, "-t", "metal"});
  EXPECT_TRUE(contains(run({"compile", "-", "-t", "ptx:sm_80"}, {}, source).output, ".target sm_80"));
}

TEST_F(Command, OptimisesToTextThatItReadsBack) {
  expect_output("true, i32(42)", {"opt", file});
  expect_output("add i32(40), i32(2)", {"opt", "-p", "eliminate_dead_code,hoist_loop_invariants", file});
  expect_output("@\"answer.cpp\":12", {"opt", file, "--locations"});
  const std::string once = run({"opt", file}).output;
  EXPECT_EQ(run({"opt", "-"}, {}, once).output, once);
}

TEST_F(Command, NamesABadFile) {
  expect_refusal("absent.cir: No such file", {"opt", sandbox / "absent.cir"});
  expect_refusal("Is a directory", {"compile", sandbox / "", "-t", "llvm"});
  for (const std::string& bad : {std::string(),
                                 std::string("\x7f"
                                             "ELF\0\1",
                                             6),
                                 std::string(source, 90), std::string("cubist 99\n")}) {
    write_file(file, bad);
    expect_refusal("my kernel.cir:", {"opt", file});
    expect_refusal("my kernel.cir:", {"compile", file, "-t", "ptx:sm_90"});
  }
  write_file(file, std::string(source).replace(std::string_view(source).find("add"), 3, "ad"));
  expect_refusal("my kernel.cir:5", {"opt", file});
}

TEST_F(Command, NamesABadArgument) {
  expect_output("cache", {"--help"});
  expect_refusal("Usage", {});
  expect_refusal("devises", {"devises"});
  expect_refusal("purge", {"cache", "purge"});
  expect_refusal("--target", {"compile", file});
  expect_refusal("unknown target \"z80\"", {"compile", file, "-t", "z80"});
  expect_refusal("sm_1", {"compile", file, "-t", "ptx:sm_1"});
  expect_refusal("mmx", {"compile", file, "-t", "llvm:mmx"});
  expect_refusal("unknown pass \"polish\"", {"opt", file, "-p", "simplify,polish"});
}

TEST_F(Command, FindsTheCacheAsTheEnvironmentSays) {
  const std::string home = "HOME=" + sandbox / "home";
  expect_output(sandbox / "cache\nsize       0.0 MiB of 1024.0 MiB", {"cache"});
  expect_output(sandbox / "xdg/cubist\n", {"cache"}, {"CUBIST_CACHE_DIR", "XDG_CACHE_HOME=" + sandbox / "xdg", home});
  expect_output(sandbox / "home/.cache/cubist\n", {"cache"}, {"CUBIST_CACHE_DIR=", "XDG_CACHE_HOME=relative", home});
  expect_output("The disk cache is off", {"cache"}, {"CUBIST_CACHE_DIR", "XDG_CACHE_HOME", "HOME"});
  expect_output("of 64.0 MiB", {"cache", "show"}, {"CUBIST_CACHE_SIZE=64M"});
  expect_output("the cache is off", {"cache"}, {"CUBIST_CACHE_SIZE=0"});
  expect_refusal("CUBIST_CACHE_SIZE is \"lots\"", {"cache"}, {"CUBIST_CACHE_SIZE=lots"});
  expect_refusal("cannot list the cache directory " + file, {"cache"}, {"CUBIST_CACHE_DIR=" + file});
}

TEST_F(Command, ShowsExportsClearsAndImports) {
  std::optional<Queue> queue;
  if (const std::string reason = error_of([&] { queue.emplace(Device::open("cpu")); }); !queue) GTEST_SKIP() << reason;
  const Buffer<int> out = queue->zeros<int>(1);
  run_ir(*queue, source, 1, {slot(out)});
  const std::string bundle = sandbox / "kernels.bundle";

  expect_output(" answer\n", {"cache", "show", "--all"});
  expect_output("kernels    1", {"cache", "export", bundle});
  expect_output("Removed", {"cache", "clear"});
  expect_output("kernels    0", {"cache"});
  expect_output("kernels    1 (1 ready for cpu, 0 of them", {"cache", "import", bundle, "--device", "cpu"});
  const std::uint64_t compiled = cache_counters().compiled;
  run_ir(*queue, source, 1, {slot(out)});
  EXPECT_EQ(cache_counters().compiled, compiled);

  expect_refusal("my kernel.cir is not a cubist bundle", {"cache", "import", file});
  expect_refusal("unknown device \"tpu\"", {"cache", "import", bundle, "-d", "tpu"});
  expect_refusal("the disk cache is off", {"cache", "import", bundle}, {"CUBIST_CACHE_SIZE=0"});
  expect_refusal("is read-only, full or too small", {"cache", "import", bundle}, {"CUBIST_CACHE_SIZE=1K"});
}

}  // namespace
}  // namespace cubist::test
