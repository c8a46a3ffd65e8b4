// What is particular to the Vulkan driver.
#include <fmt/core.h>

#include <thread>

#include "backends/vulkan/hazards.hpp"
#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "runtime/compiled_kernel.hpp"
#include "runtime/kernels.hpp"
#include "support/run_ir.hpp"
#include "targets/spirv/signature.hpp"
#include "vulkan/fixture.hpp"

namespace cubist::test {
namespace {

namespace vulkan = backends::vulkan;

VULKAN_SUITE(Vulkan);

std::unique_ptr<ir::Module> kernel_of(const DeviceProperties& device, std::string_view parameters,
                                      std::string_view body) {
  return ir::parse(fmt::format("cubist 1\nlaunch units(4, 1, 1) plane({})\nkernel \"k\"({}) {{\n{}\nreturn\n}}\n",
                               device.plane_size, parameters, body));
}

constexpr std::string_view words = "%out: ptr<global, [u32]>";
constexpr std::string_view numbering = "%i = unit_pos\nstore %out, %i, true, %i";

/// Runs loaded code on `count` zeros.
Words run(backends::Driver& driver, const targets::Code& code, std::size_t count, Dim3 cubes = 1) {
  const auto program = driver.load(code);
  const auto stream = driver.create_stream();
  Words out(count);
  const backends::Address address = driver.allocate(4 * count);
  stream->write(address, out.data(), 4 * count);
  stream->launch(*program, cubes, {&address, 1});
  stream->read(out.data(), address, 4 * count);
  driver.release(address);
  return out;
}

TEST_P(Vulkan, IsChosenUnaskedOnlyIfItIsAGpu) {
  unsetenv("CUBIST_DEVICE");
  const Device chosen = Device::open();
  EXPECT_TRUE(chosen.properties().is_gpu || (chosen.name() == "cpu" && !properties().is_gpu)) << chosen.name();
}

TEST_P(Vulkan, NamesItsDriverAndWhatItMeasured) {
  const std::string version = queue().device().state().driver->version();
  fmt::print("{}: {}\n", properties().description, version);
  EXPECT_EQ(static_cast<bool>(contains(version, "f32 subnormals")), features().subnormals);
}

TEST_P(Vulkan, TheValidationLayerIsListening) {
  if (!vulkan::instance().validates) GTEST_SKIP() << "CUBIST_VULKAN_VALIDATE is not 1";
  backends::Driver& driver = *queue().device().state().driver;
  targets::Code code = driver.translate(*kernel_of(properties(), words, numbering));
  // The header's bound on ids is now below most of them.
  code.text[12] = 2;
  EXPECT_ERROR("Vulkan cannot compile a kernel: the validation layer says", driver.load(code));
  EXPECT_EQ(queue().read(queue().upload(count_up(4))), count_up(4));
}

TEST_P(Vulkan, LoadsCodeWithItsPipelineCache) {
  backends::Driver& driver = *queue().device().state().driver;
  const targets::Code plain = driver.translate(*kernel_of(properties(), words, numbering));
  targets::Code code = driver.assemble(plain);
  EXPECT_GE(code.text.size(), plain.text.size() + sizeof(VkPipelineCacheHeaderVersionOne));
  for (int load = 0; load < 2; ++load) EXPECT_EQ(run(driver, code, 4), count_up(4));
  code.text.resize(5);
  EXPECT_ERROR("is cut short", driver.load(code));
  code.entry = "main";
  EXPECT_ERROR("\"main\" is not the signature of a cubist kernel", driver.load(code));
}

TEST_P(Vulkan, StartsWorkThatNobodyWaitsFor) {
  const auto x = queue().upload(count_up(64));
  add(queue(), x, x, 1);
  const Event done = queue().record();
  for (int i = 0; i < 10000 && !done.ready(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(done.ready());
}

TEST_P(Vulkan, OrdersLongChainsAmongUnrelatedWork) {
  const Queue& q = queue();
  std::vector<Buffer<unsigned>> chains(7);
  for (Buffer<unsigned>& chain : chains) chain = q.zeros<unsigned>(2048);
  constexpr unsigned rounds = 100;
  for (unsigned round = 0; round < rounds; ++round) {
    for (unsigned i = 0; i < chains.size(); ++i) {
      add(q, chains[i].slice(0, 1024), chains[i].slice(1024, 1024), i);
      q.copy(chains[i].slice(1024, 1024), chains[i].slice(0, 1024));
    }
  }
  for (unsigned i = 0; i < chains.size(); ++i) EXPECT_EQ(q.read(chains[i]), Words(2048, rounds * i));
}

TEST_P(Vulkan, FillsAnyRange) {
  for (const std::size_t first : {0, 1, 4}) {
    for (const std::size_t count : {1, 4, 7, 200001}) {
      const auto bytes = queue().zeros<char>(first + count + 5);
      queue().fill(bytes.slice(first, count), 9);
      std::vector<char> expected(bytes.size());
      std::fill_n(expected.begin() + first, count, 9);
      EXPECT_TRUE(queue().read(bytes) == expected) << count << " from " << first;
    }
  }
}

TEST_P(Vulkan, TakesMoreArgumentsThanCanBePushed) {
  std::string parameters(words);
  std::string body = "%sum0 = unit_pos\n";
  const auto out = queue().zeros<unsigned>(4);
  std::vector<std::uint64_t> slots{slot(out)};
  for (unsigned i = 1; i <= 400; ++i) {
    parameters += fmt::format(", %x{}: {}", i, i % 3 == 0 ? "f64" : "u8");
    body += fmt::format("%w{0} = cast %x{0} : u32\n%sum{0} = add %sum{1}, %w{0}\n", i, i - 1);
    slots.push_back(i % 3 == 0 ? std::bit_cast<std::uint64_t>(1000.0) : 1);
  }
  SKIP_WITHOUT(float64);
  run_ir(queue(), *kernel_of(properties(), parameters, body + "store %out, %sum0, true, %sum400"), 1, slots);
  EXPECT_EQ(queue().read(out), count_up(4, 133 * 1000 + 267));
}

TEST_P(Vulkan, RunsAGridAsSeveralDispatches) {
  vulkan::Adapter adapter = weakest_adapter();
  adapter.max_dispatch = {2, 3, 2};
  const auto driver = vulkan::open(adapter);
  const auto module = kernel_of(properties(), words, R"(
      %i = absolute_pos {axis = linear}
      %old = load %out, %i, true : u32
      %new = add %old, %i
      store %out, %i, true, %new)");
  EXPECT_EQ(run(*driver, driver->translate(*module), 4 * 5 * 7 * 3, {5, 7, 3}), count_up(4 * 5 * 7 * 3));
}

TEST_P(Vulkan, RefusesAKernelThatNeedsAMissingFeature) {
  vulkan::Adapter adapter = weakest_adapter();
  DeviceFeatures& has = adapter.properties.features;
  has.float64 = has.atomics64 = has.planes = false;
  detail::DeviceState device("weak", vulkan::open(adapter));
  const auto refusal = [&](std::string_view op) {
    const auto module = kernel_of(properties(), words,
                                  fmt::format("%i = unit_pos\n%x = {} @\"mine.cpp\":7\n%y = cast %x : u32\n"
                                              "store %out, %i, true, %y",
                                              op));
    return error_of([&] { const detail::CompiledKernel compiled(device, *module); });
  };
  EXPECT_EQ(refusal("cast %i : f64"), "mine.cpp:7: k needs the feature `float64` for its cast, but weak lacks it");
  EXPECT_TRUE(
      contains(refusal("atomic_add %out, u32(0), true, u64(1)"), "mine.cpp:7: k needs the feature `atomics64`"));
  EXPECT_TRUE(contains(refusal("plane_sum %i"), "mine.cpp:7: k needs the feature `planes`"));
  EXPECT_EQ(refusal("cast %i : f16"), "no error");
}

TEST_P(Vulkan, BorrowsOnlyItsOwnMemory) {
  const Device& device = queue().device();
  const auto x = queue().zeros<char>(1000);
  EXPECT_ERROR("the allocation ends after", device.borrow(x.native(), std::size_t{1} << 30));
  char mine = 0;
  EXPECT_ERROR("can reach only its own buffers", device.borrow(&mine, 1));
  EXPECT_ERROR("cannot borrow a stream", Queue::borrow(device, nullptr));
}

TEST(Hazards, AskForABarrierOnlyAfterAConflict) {
  vulkan::Hazards hazards;
  const auto add = [&](backends::Address first, backends::Address end, bool writes) {
    const vulkan::Use use{first, end, writes};
    return hazards.add({&use, 1});
  };
  EXPECT_FALSE(add(0, 16, false));
  EXPECT_FALSE(add(0, 16, false)) << "two reads";
  EXPECT_FALSE(add(16, 32, true)) << "a write beside them";
  EXPECT_TRUE(add(15, 16, true)) << "a write after a read";
  EXPECT_FALSE(add(16, 32, false)) << "that barrier covers the earlier write too";
  EXPECT_TRUE(add(0, 16, false)) << "a read after a write";
  hazards.fence();
  EXPECT_TRUE(add(64, 65, false));
}

TEST(Signature, PacksTheUsedParametersAndNamesThem) {
  const auto module = kernel_of({}, "%n: u32, %in: ptr<global, [u32]>, %unused: u64, %out: ptr<global, [u32]>",
                                "%x = load %in, %n, true : u32\nstore %out, %n, true, %x");
  const auto signature = targets::spirv::Signature::parse(targets::spirv::translate(*module).entry);
  EXPECT_EQ(signature.text, "push_irxwxxxxxxx");
  EXPECT_EQ(signature.fields.at(1).offset, 8U);
  EXPECT_EQ(signature.bytes, 24U);
}

}  // namespace
}  // namespace cubist::test
