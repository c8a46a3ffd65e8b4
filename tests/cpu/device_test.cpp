// The backend around the compiled code, and what that code is made of.
#include <cfenv>
#include <cstdlib>
#include <thread>

#include "backends/cpu/host.hpp"
#include "backends/cpu/llvm_api.hpp"
#include "cpu/harness.hpp"
#include "ir/text.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

using targets::llvm::Isa;

class ScopedVariable {
public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { setenv(name_, old_.c_str(), 1); }

private:
  const char* name_;
  std::string old_;
};

std::string llvm_text(const TestKernel& kernel, Isa isa) {
  return targets::llvm::translate(*ir::parse(kernel.text()), isa).text;
}

TEST(CpuBackend, AMissingLibLlvmSaysWhatToInstall) {
  const ScopedVariable library("CUBIST_LLVM", "libLLVM-that-is-missing.so");
  EXPECT_THROW(backends::cpu::LlvmApi{}, DeviceError);
  EXPECT_ERROR("libLLVM-that-is-missing.so", backends::cpu::LlvmApi{});
  EXPECT_ERROR("needs libLLVM 16 or newer: install it (`apt install libllvm", backends::cpu::LlvmApi{});
}

TEST(CpuBackend, ALibraryWithoutTheFunctionsIsRefused) {
  const ScopedVariable library("CUBIST_LLVM", "libm.so.6");
  EXPECT_ERROR("libm.so.6 has no function LLVMGetVersion", backends::cpu::LlvmApi{});
}

TEST(CpuBackend, TheEnvironmentChoosesTheInstructionSet) {
  const ScopedVariable old("CUBIST_CPU_ISA", "sse2");
  EXPECT_EQ(backends::cpu::choose_isa(), Isa::Sse2);
  const ScopedVariable unknown("CUBIST_CPU_ISA", "neon");
  EXPECT_ERROR("CUBIST_CPU_ISA: unknown instruction set \"neon\"; choose sse2, avx2 or avx512",
               backends::cpu::choose_isa());
}

TEST(LlvmTarget, InlinePtxIsRefusedAtTheUsersLine) {
  EXPECT_ERROR("user.cpp:7: inline_ptx needs a CUDA device", llvm_text({R"(
    %clock = inline_ptx "mov.u32 %0, %clock;" : u32 @"user.cpp":7
    store %out, %i, true, %clock)"},
                                                                       Isa::Avx2));
}

TEST(LlvmTarget, NeighbouringUnitsShareOneUnmaskedAccess) {
  const std::string text = llvm_text({.body = "store %out, %i, true, %x", .units = 256}, Isa::Avx2);
  EXPECT_TRUE(contains(text, "= load <"));
  EXPECT_TRUE(contains(text, "store <"));
  EXPECT_FALSE(contains(text, "masked"));
}

TEST(LlvmTarget, AOneUnitCubeKeepsItsVectorsAsTheyAre) {
  const std::string text = llvm_text({.body = R"(
    %tiles = view %out : ptr<global, [f32x64]>
    %tile = load %tiles, %i, true : f32x64
    %square = mul %tile, %tile
    store %tiles, %i, true, %square)",
                                      .units = 1},
                                     Isa::Avx512);
  EXPECT_TRUE(contains(text, "fmul <64 x float>"));
  EXPECT_FALSE(contains(text, "shufflevector"));
}

ISA_SUITE(CpuDevice);

TEST_P(CpuDevice, TheProgramsRoundingModeNeitherReachesKernelsNorChanges) {
  const TestKernel convert{R"(
    %real = cast %x : f32
    %word = reinterpret %real : u32
    store %out, %i, true, %word)"};
  const Words nearest = run(convert);
  std::fesetround(FE_UPWARD);
  const Words out = run(convert);
  const volatile float one = 1;
  const volatile float sum = one + 1e-20F;
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(out, nearest);
  EXPECT_GT(sum, 1);
}

TEST_P(CpuDevice, ThreadsCompileAndLaunchTogether) {
  const TestKernel mirror{.body = R"(
    %tile = alloc : ptr<shared, [64 x u32]>
    store %tile, %unit, true, %x
    sync_cube
    %opposite = sub u32(63), %unit
    %seen = load %tile, %opposite, true : u32
    store %out, %i, true, %seen)",
                          .cubes = 256};
  Words expected(buffer_words);
  for (unsigned i = 0; i < buffer_words; ++i) expected[i] = test_input()[i ^ 63];
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) threads.emplace_back([&] { EXPECT_EQ(run(mirror), expected); });
}

TEST_P(CpuDevice, AnObjectFileLoadsAsOftenAsItIsAsked) {
  const TestKernel copy{.body = "store %out, %i, true, %x", .units = 8};
  const targets::Code object = driver().assemble(driver().translate(*ir::parse(copy.text())));
  EXPECT_EQ(object.text.substr(1, 3), "ELF");
  for (int round = 0; round < 2; ++round) {
    auto first = driver().load(object);
    const auto second = driver().load(object);
    first.reset();
    Words out(8);
    const std::array<std::uint64_t, 3> slots{reinterpret_cast<std::uint64_t>(test_input().data()),
                                             reinterpret_cast<std::uint64_t>(out.data())};
    driver().create_stream()->launch(*second, 1, slots);
    EXPECT_EQ(out, Words(test_input().begin(), test_input().begin() + 8));
  }
}

TEST_P(CpuDevice, NamesAndSourceLinesReachTheObjectFileAsText) {
  const auto module = ir::parse(R"(cubist 1
    launch units(1, 1, 1) plane(32)
    kernel "odd \" name\0a"(%out: ptr<global, [u32]>) {
      store %out, u32(0), true, u32(1) @"a \"b\".cpp":7
      return
    })");
  const targets::Code object = driver().assemble(targets::llvm::translate(*module, GetParam(), true));
  EXPECT_TRUE(contains(object.entry, "cubist_odd___name_"));
  EXPECT_NE(object.text.find(".debug_line"), std::string::npos);
  EXPECT_NE(object.text.find("a \"b\".cpp"), std::string::npos);
}

TEST_P(CpuDevice, ALargeFillRepeatsAPatternOfAnySize) {
  constexpr std::size_t count = 1'000'001;
  const std::array pattern{std::byte{1}, std::byte{2}, std::byte{3}};
  std::vector<std::byte> memory(3 * count + 1);
  driver().create_stream()->fill(reinterpret_cast<backends::Address>(memory.data()), pattern, count);
  std::size_t right = 0;
  for (std::size_t i = 0; i < 3 * count; ++i) right += memory[i] == pattern[i % 3] ? 1 : 0;
  EXPECT_EQ(right, 3 * count);
  EXPECT_EQ(memory.back(), std::byte{0});
}

TEST_P(CpuDevice, MoreMemoryThanTheMachineHasIsRefused) {
  EXPECT_THROW(driver().allocate(std::size_t{1} << 50), OutOfMemory);
  EXPECT_ERROR("cannot allocate 1125899906842624 bytes", driver().allocate(std::size_t{1} << 50));
}

}  // namespace
}  // namespace cubist::test
