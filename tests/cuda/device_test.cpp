// What is particular to the CUDA driver and to NVIDIA's instructions.
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <thread>

#include "backends/cuda/api.hpp"
#include "fixture.hpp"
#include "support/run_ir.hpp"
#include "support/shared_library.hpp"

namespace cubist {
namespace {

namespace cuda = backends::cuda;
using test::run_ir;
using test::slot;
using Words = std::vector<std::uint32_t>;

CUDA_SUITE(Cuda);

std::string module(unsigned units, std::string_view kernel) {
  return fmt::format("cubist 1\nlaunch units({}, 1, 1) plane(32) aligned\n{}", units, kernel);
}

Words count_up(const Queue& queue) {
  const auto out = queue.zeros<std::uint32_t>(4);
  run_ir(queue, module(4, R"(kernel "k"(%out: ptr<global, [u32]>) {
    %i = unit_pos
    store %out, %i, true, %i
    return
  })"),
         1, {slot(out)});
  return queue.read(out);
}

cuda::ContextHandle current_context() {
  cuda::ContextHandle context = nullptr;
  cuda::api().current_context(&context);
  return context;
}

TEST_P(Cuda, WorksFromANewThreadAndLeavesItNoContext) {
  std::thread([&] {
    EXPECT_EQ(count_up(queue()), (Words{0, 1, 2, 3}));
    EXPECT_EQ(current_context(), nullptr);
  }).join();
}

TEST_P(Cuda, LeavesAnotherContextCurrentAndRefusesItsStreams) {
  const SharedLibrary library("the NVIDIA driver", std::array{std::string("libcuda.so.1")});
  cuda::Result (*create)(cuda::ContextHandle*, unsigned, cuda::DeviceHandle) = nullptr;
  cuda::Result (*destroy)(cuda::ContextHandle) = nullptr;
  library.bind(create, "cuCtxCreate_v2");
  library.bind(destroy, "cuCtxDestroy_v2");
  cuda::ContextHandle other = nullptr;
  cuda::StreamHandle stream = nullptr;
  cuda::check(create(&other, 0, 0), "create a context");
  cuda::check(cuda::api().create_stream(&stream, 0), "create a stream");

  EXPECT_EQ(count_up(queue()), (Words{0, 1, 2, 3}));
  EXPECT_ERROR("not in this device's primary context", Queue::borrow(queue().device(), stream));
  EXPECT_EQ(current_context(), other);
  destroy(other);
}

TEST_P(Cuda, BorrowsStreamsAndMemory) {
  const Device& device = queue().device();
  EXPECT_EQ(count_up(Queue::borrow(device, queue().native())), (Words{0, 1, 2, 3}));
  EXPECT_EQ(count_up(Queue::borrow(device, nullptr)), (Words{0, 1, 2, 3}));

  const auto owned = queue().upload(Words{5, 6, 7});
  EXPECT_EQ(queue().read(device.borrow(owned.native() + 1, 2)), (Words{6, 7}));
  EXPECT_ERROR("the allocation ends after", device.borrow(owned.native(), std::size_t{1} << 30));
  Words host(4);
  EXPECT_ERROR("it is not memory that", device.borrow(host.data(), host.size()));
}

TEST_P(Cuda, KeepsMemoryThatQueuedWorkUses) {
  constexpr std::size_t length = std::size_t{1} << 26;
  const auto kept = queue().empty<std::uint32_t>(length);
  {
    const auto dropped = queue().empty<std::uint32_t>(length);
    for (std::uint32_t round = 1; round <= 50; ++round) {
      queue().fill(dropped, round);
      queue().copy(dropped, kept);
    }
  }
  const Queue other{queue().device()};
  const auto reused = other.zeros<std::uint32_t>(length);
  EXPECT_EQ(queue().read(kept.slice(length - 2, 2)), (Words{50, 50}));
}

TEST_P(Cuda, ReportsFullMemoryAndGoesOn) {
  EXPECT_ERROR("CUDA_ERROR_OUT_OF_MEMORY", queue().empty<char>(queue().device().properties().memory_bytes));
  EXPECT_EQ(count_up(queue()), (Words{0, 1, 2, 3}));
}

TEST_P(Cuda, GivesACubeAllItsSharedMemory) {
  const std::size_t words = queue().device().properties().max_shared_bytes / 4;
  const auto out = queue().zeros<std::uint32_t>(2);
  run_ir(queue(),
         module(2, fmt::format(R"(kernel "k"(%out: ptr<global, [u32]>) {{
    %tile = alloc : ptr<shared, [{} x u32]>
    %i = unit_pos
    %own = mul %i, u32({})
    store %tile, %own, true, %own
    sync_cube
    %other = sub u32({}), %own
    %x = load %tile, %other, true : u32
    store %out, %i, true, %x
    return
  }})",
                               words, words - 1, words - 1)),
         1, {slot(out)});
  EXPECT_EQ(queue().read(out), (Words{static_cast<std::uint32_t>(words - 1), 0}));
}

TEST_P(Cuda, RunsInlinePtxAndQuotesTheDriverOnAMistake) {
  const auto out = queue().zeros<std::uint32_t>(2);
  const auto run = [&](std::string_view text) {
    run_ir(queue(),
           module(2, fmt::format(R"(kernel "k"(%out: ptr<global, [u32]>) {{
      %i = unit_pos
      %x = inline_ptx %i, u32(7) "{}" : u32
      store %out, %i, true, %x
      return
    }})",
                                 text)),
           1, {slot(out)});
  };
  EXPECT_ERROR("frobnicate", run("frobnicate.u32 %0, %1;"));
  run("mov.u32 %0, %%laneid; mad.lo.u32 %0, %1, %2, %0;");
  EXPECT_EQ(queue().read(out), (Words{0, 8}));
}

TEST_P(Cuda, AtomicSumsKeepSubnormals) {
  // Pairs of a cell and an addend, each component of one vector on its own too.
  const std::vector<float> cells{0x1p-149F, 0x1p-140F, 0x1.8p-126F, -0.0F, 0x1p-127F, -0x1.000002p-100F, 1, 0x1p-127F};
  const std::vector<float> addends{0x1p-149F, 0, -0x1p-126F, 0, 0x1p-100F, 0x1p-100F, 2, -0x1p-100F};
  for (const std::string_view type : {"f32", "f32x4"}) {
    const auto sums = queue().upload(cells);
    const auto in = queue().upload(addends);
    run_ir(
        queue(),
        module(type == "f32" ? 8 : 2, fmt::format(R"(kernel "k"(%sums: ptr<global, [{0}]>, %in: ptr<global, [{0}]>) {{
      %i = unit_pos
      %x = load %in, %i, true : {0}
      %old = atomic_add %sums, %i, true, %x
      return
    }})",
                                                  type)),
        1, {slot(sums), slot(in)});
    const std::vector<float> got = queue().read(sums);
    for (std::size_t i = 0; i < got.size(); ++i) {
      EXPECT_EQ(std::bit_cast<std::uint32_t>(got[i]), std::bit_cast<std::uint32_t>(cells[i] + addends[i]))
          << type << " " << i;
    }
  }
}

/// Clamps %x to [0, 1] in several ways that must each take a NaN to 1, and one that must take it to 0.
constexpr std::string_view clamps = R"(kernel "k"(%m: ptr<global, [f32x4]>) {{
  %i = unit_pos
  %in = load %m, %i, true : f32
  %wide = splat %in : f32x3
  %x = cast %wide : {0}x3
  %a1 = min %x, {0}x3(1)
  %a = max %a1, {0}x3(0)
  %below = less %x, {0}x3(1)
  %b1 = select %below, %x, {0}x3(1)
  %positive = less {0}x3(0), %b1
  %b = select %positive, %b1, {0}x3(0)
  %not_above = less_equal %x, {0}x3(1)
  %c1 = select %not_above, %x, {0}x3(1)
  %c = max %c1, {0}x3(0)
  %d0 = max %x, {0}x3(0)
  %d = min %d0, {0}x3(1)
  %all = concat %a, %b, %c, %d : {0}x12
  %out = cast %all : f32x12
  %at = mul %i, u32(3)
  store %m, %at, true, %out {{offset = 80}}
  return
}})";

TEST_P(Cuda, ClampsToZeroAndOneKeepTheirRulesForNan) {
  const std::vector<float> inputs{NAN, -1, 0.5, 1, 2};
  for (const std::string_view type : {"f16", "bf16", "f32", "f64"}) {
    std::vector<float> data(inputs.size() * 16);
    for (std::size_t i = 0; i < inputs.size(); ++i) data[4 * i] = inputs[i];
    const auto buffer = queue().upload(data);
    run_ir(queue(), module(5, fmt::format(clamps, type)), 1, {slot(buffer)});
    const std::vector<float> got = queue().read(buffer.slice(20, 60));
    for (std::size_t i = 0; i < got.size(); ++i) {
      const float x = inputs[i / 12];
      const float expected = i % 12 < 9 ? std::fmax(std::fmin(x, 1.0F), 0.0F) : std::fmin(std::fmax(x, 0.0F), 1.0F);
      EXPECT_EQ(got[i], expected) << type << " " << i;
    }
  }
}

TEST_P(Cuda, AtomicBytesOfOneWordStayApart) {
  const auto counts = queue().zeros<std::uint8_t>(9);
  run_ir(queue(), module(7 * 31, R"(kernel "k"(%counts: ptr<global, [u8]>) {
    %unit = unit_pos
    %place = rem %unit, u32(7)
    %i = add %place, u32(1)
    %step = cast %i : u8
    %old = atomic_add %counts, %i, true, %step
    return
  })"),
         33, {slot(counts)});
  // 31 * 33 is -1 modulo 256.
  EXPECT_EQ(queue().read(counts), (std::vector<std::uint8_t>{0, 255, 254, 253, 252, 251, 250, 249, 0}));
}

TEST_P(Cuda, FoldsAConstantIntoAnAddressOnlyWhereThatIsExact) {
  const auto data = queue().upload(Words{10, 11, 12, 13});
  run_ir(queue(), module(1, R"(kernel "k"(%data: ptr<global, [u32]>, %minus_two: u32, %big: u32) {
    %one = add %minus_two, u32(3)
    %x = load %data, %one, true : u32
    %three = sub %big, u32(400000000)
    %y = load %data, %three, true : u32
    %sum = add %x, %y
    store %data, u32(0), true, %sum
    return
  })"),
         1, {slot(data), 0xfffffffe, 400000003});
  EXPECT_EQ(queue().read(data), (Words{24, 11, 12, 13}));
}

}  // namespace
}  // namespace cubist
