// What the WebGPU backend must build for itself: addresses, byte copies, batches, and bindings of one buffer.
#include <fmt/core.h>

#include <cstring>
#include <numeric>
#include <thread>

#include <cubist/cubist.hpp>

#include "backends/webgpu/api.hpp"
#include "runtime/device_state.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

class Webgpu : public OnDevice {
protected:
  backends::Driver& driver() const { return *queue().device().state().driver; }
};
INSTANTIATE_TEST_SUITE_P(, Webgpu, testing::Values("webgpu"), [](const auto& test) { return test.param; });

template <class T>
std::vector<T> counting(std::size_t count, T first) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}
using Bytes = std::vector<std::uint8_t>;

TEST_P(Webgpu, MovesBytesAtEveryAlignment) {
  const Queue& q = queue();
  const Bytes source = counting<std::uint8_t>(40, 100);
  const auto other = q.upload(source);
  const auto buffer = q.empty<std::uint8_t>(40);
  const auto expect = [&](std::string_view what, auto on_device, auto on_host) {
    Bytes wanted = counting<std::uint8_t>(40, 1);
    q.write(buffer, wanted);
    on_device();
    on_host(wanted.data());
    ASSERT_EQ(q.read(buffer), wanted) << what;
  };
  for (std::size_t to = 0; to < 4; ++to) {
    for (const std::size_t size : {1, 2, 3, 4, 5, 8, 11}) {
      SCOPED_TRACE(fmt::format("{} bytes at {}", size, to));
      const auto part = buffer.slice(to, size);
      const Bytes start(source.data() + to, source.data() + to + size);
      EXPECT_EQ(q.read(other.slice(to, size)), start);
      expect("write", [&] { q.write(part, start); }, [&](auto* all) { std::memcpy(all + to, start.data(), size); });
      for (const std::uint8_t value : {0, 77}) {
        expect("fill", [&] { q.fill(part, value); }, [&](auto* all) { std::memset(all + to, value, size); });
      }
      for (std::size_t from = 0; from < 4; ++from) {
        expect(
            "copy", [&] { q.copy(other.slice(from, size), part); },
            [&](auto* all) { std::memcpy(all + to, &source[from], size); });
        expect(
            "copy within", [&] { q.copy(buffer.slice(to + size + from, size), part); },
            [&](auto* all) { std::memcpy(all + to, all + to + size + from, size); });
      }
    }
  }
}

template <std::size_t size>
void expect_fill(const Queue& q, std::size_t count) {
  using Pattern = std::array<std::uint8_t, size>;
  Pattern pattern;
  for (std::size_t i = 0; i < size; ++i) pattern[i] = static_cast<std::uint8_t>(i % 251 + 1);
  const auto buffer = q.zeros<Pattern>(count + 2);
  q.fill(buffer.slice(1, count), pattern);
  std::vector<Pattern> wanted(count + 2, pattern);
  wanted.front() = wanted.back() = {};
  EXPECT_TRUE(q.read(buffer) == wanted) << size;
}

TEST_P(Webgpu, FillsWithPatternsOfAnySize) {
  expect_fill<7>(queue(), 1000);
  expect_fill<70001>(queue(), 5);
  // More than one dispatch holds.
  expect_fill<1021>(queue(), 66000);
}

void shift_and_add(Slice<const unsigned> in, Slice<unsigned> first, Slice<unsigned> second) {
  auto i = unit_pos();
  first[i] = in[i] + 100;
  second[i] += in[i];
  first[i] += second[i];
}

TEST_P(Webgpu, BindsOneAllocationSeveralTimes) {
  const Queue& q = queue();
  // Each way in which three arguments can be the same, apart in one allocation, or in different ones.
  for (unsigned choice = 0; choice < 27; ++choice) {
    const std::array allocations{q.upload(counting(16, 1U)), q.upload(counting(16, 50U))};
    std::array wanted{counting(16, 1U), counting(16, 50U)};
    const std::array places{choice % 3, choice / 3 % 3, choice / 9};
    const auto on_device = [&](unsigned n) { return allocations[places[n] / 2].slice(places[n] % 2 * 8, 8); };
    const auto on_host = [&](unsigned n) { return &wanted[places[n] / 2][places[n] % 2 * 8]; };
    launch<shift_and_add>(q, {1, 8}, on_device(0), on_device(1), on_device(2));
    for (unsigned i = 0; i < 8; ++i) {
      on_host(1)[i] = on_host(0)[i] + 100;
      on_host(2)[i] += on_host(0)[i];
      on_host(1)[i] += on_host(2)[i];
    }
    EXPECT_EQ(q.read(allocations[0]), wanted[0]) << choice;
    EXPECT_EQ(q.read(allocations[1]), wanted[1]) << choice;
  }
}

TEST_P(Webgpu, UnitsWriteNeighbouringBytesOfAWord) {
  const Queue& q = queue();
  const auto bytes = q.upload(Bytes(4099, 0xff));
  const auto reverse = kernel("reverse", [](Slice<std::uint8_t> out) {
    auto tile = shared<std::uint8_t>(64);
    tile[unit_pos()] = cast<std::uint8_t>(absolute_pos());
    sync_cube();
    out[absolute_pos()] = tile[63 - unit_pos()];
  });
  reverse(q, {64, 64}, bytes.slice(1, 4096));
  Bytes wanted(4099, 0xff);
  for (unsigned i = 0; i < 4096; ++i) wanted[i + 1] = static_cast<std::uint8_t>(i ^ 63);
  EXPECT_EQ(q.read(bytes), wanted);
}

TEST_P(Webgpu, APlaneBarrierOrdersMemoryInThePlanesThatReachIt) {
  SKIP_WITHOUT(planes);
  const auto pass_on = kernel("pass on", [](Slice<unsigned> out, U32 rounds) {
    auto tile = shared<unsigned>(cube_dim() + 1);
    auto i = unit_pos();
    U32 mine = i;
    if_ (plane_pos() != 1) {
      for (auto round : range(rounds)) {
        tile[i] = mine + round;
        sync_plane();
        if_ (lane_pos() + 1 < plane_size()) mine = tile[i + 1];
        sync_plane();
      }
    }
    atomic_add(out, i, mine);
  });
  const unsigned size = properties().plane_size;
  const auto out = queue().zeros<unsigned>(3 * size);
  pass_on(queue(), {1, 3 * size}, out, 2);
  const std::vector<unsigned> got = queue().read(out);
  for (unsigned i = 0; i < 3 * size; ++i) {
    const unsigned room = size - 1 - i % size;
    EXPECT_EQ(got[i], i / size == 1 || room == 0 ? i : i + std::min(room, 2U) + 1) << i;
  }
}

TEST_P(Webgpu, PassesMoreScalarsThanPushConstantsHold) {
  constexpr unsigned count = 100;
  std::string parameters;
  std::string body;
  for (unsigned i = 0; i < count; ++i) {
    parameters += fmt::format(", %x{}: u64", i);
    body += fmt::format("store %out, u32({0}), true, %x{0}\n", i);
  }
  const std::vector<std::uint64_t> values = counting<std::uint64_t>(count, 0x1234567800000000);
  const auto out = queue().zeros<std::uint64_t>(count);
  std::vector<std::uint64_t> slots{slot(out)};
  slots.insert(slots.end(), values.begin(), values.end());
  run_ir(queue(),
         fmt::format(
             "cubist 1\nlaunch units(1, 1, 1) plane(32)\nkernel \"k\"(%out: ptr<global, [u64]>{}) {{\n{}return\n}}\n",
             parameters, body),
         1, slots);
  EXPECT_EQ(queue().read(out), values);
}

TEST_P(Webgpu, RunsGridsThatNeedSeveralDispatches) {
  const auto mark =
      kernel("mark", [](Slice<unsigned> out) { out[cube_pos()] += cast<unsigned>(cube_count() - cube_pos()); });
  for (const Dim3 cubes : {Dim3{140000}, Dim3{2, 70000}, Dim3{1, 2, 70000}}) {
    const auto out = queue().zeros<unsigned>(140000);
    mark(queue(), {cubes, 1}, out);
    std::vector<unsigned> wanted(140000);
    std::iota(wanted.rbegin(), wanted.rend(), 1);
    EXPECT_TRUE(queue().read(out) == wanted);
  }
}

TEST_P(Webgpu, KeepsTheDriverFromRewritingFloats) {
  const auto tempting = kernel("tempting", [](Slice<const float> in, Slice<float> out) {
    const F32 near_one = in[0];
    const F32 infinite = in[1];
    const F32 square = near_one * near_one;
    out[0] = square;
    out[1] = square - in[2];
    out[2] = (near_one + 16777216.0F) - 16777216.0F;
    out[3] = infinite * 0.0F;
    out[4] = infinite - infinite;
    out[5] = in[3] + 0.0F;
    out[6] = -std::numeric_limits<float>::infinity();
  });
  const auto out = queue().zeros<float>(7);
  tempting(queue(), {1, 1}, queue().upload(std::vector{1 + 0x1p-12F, INFINITY, 1 + 0x1p-11F, -0.0F}), out);
  const std::vector<float> got = queue().read(out);
  EXPECT_EQ(got[1], 0) << "a product with two uses is rounded";
  EXPECT_EQ(got[2], 2);
  EXPECT_TRUE(std::isnan(got[3]) && std::isnan(got[4]));
  EXPECT_FALSE(std::signbit(got[5]));
  EXPECT_EQ(got[6], -INFINITY);
}

TEST_P(Webgpu, StartsWorkThatNothingWaitsFor) {
  const auto x = queue().zeros<unsigned>(4);
  const Event done = queue().record();
  for (int i = 0; i < 10000 && !done.ready(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  EXPECT_TRUE(done.ready());
}

TEST_P(Webgpu, TimesMoreEventsThanABatchHolds) {
  const auto x = queue().empty<unsigned>(1024);
  std::vector<Event> events;
  for (unsigned i = 0; i < 200; ++i) {
    queue().fill(x, i);
    events.push_back(queue().record());
  }
  for (std::size_t i = 1; i < events.size(); ++i) {
    const double seconds = events[i].seconds_since(events[i - 1]);
    EXPECT_TRUE(seconds > 0 && seconds < 10) << i << ": " << seconds;
  }
}

TEST_P(Webgpu, RefusesWhatItCannotDo) {
  const Queue& q = queue();
  const std::size_t most = properties().max_buffer_bytes;
  EXPECT_ERROR(fmt::format("{} bytes on {}: a buffer there has at most {}", most + 1, q.device().name(), most),
               q.empty<char>(most + 1));

  const auto wide = q.zeros<std::uint64_t>(1);
  const unsigned line = __LINE__ + 1;
  const auto count = kernel("count", [](Slice<std::uint64_t> total) { atomic_add(total, 0, 1); });
  EXPECT_ERROR(fmt::format("device_test.cpp:{}: count needs the feature `atomics64`", line), count(q, {1, 1}, wide));

  int on_host = 0;
  EXPECT_ERROR("can borrow only parts of its own buffers", q.device().borrow(&on_host, 1));
  EXPECT_ERROR("can borrow only parts of its own buffers", q.device().borrow(wide.native(), 1000));
  EXPECT_ERROR("has only its own queue", Queue::borrow(q.device(), &on_host));
  EXPECT_EQ(q.read(wide)[0], 0U);
}

TEST_P(Webgpu, ThrowsTheCompilersErrorAndGoesOn) {
  const targets::Code broken{.text = "// takes\n@compute @workgroup_size(1) fn main() { let x = missing; }\n"};
  EXPECT_THROW(driver().load(broken), DeviceError);
  EXPECT_ERROR("missing", driver().load(broken));
  EXPECT_EQ(queue().read(queue().upload(counting(3, 1U))), counting(3, 1U));
}

TEST_P(Webgpu, ThrowsOnceTheDeviceIsLost) {
  // A device of its own, which nothing else needs.
  const std::unique_ptr<backends::Driver> doomed = backends::webgpu_backend().open(0);
  const auto stream = doomed->create_stream();
  const backends::Address memory = doomed->allocate(16);
  std::uint32_t word = 5;
  stream->write(memory, &word, sizeof word);
  stream->wait();

  backends::webgpu::api().destroy_device(static_cast<backends::webgpu::Device*>(stream->native()));
  for (int attempt = 0; attempt < 2; ++attempt) EXPECT_THROW(stream->read(&word, memory, sizeof word), DeviceError);
  EXPECT_THROW(doomed->allocate(16), DeviceError);
  EXPECT_EQ(word, 5U);
}

}  // namespace
}  // namespace cubist::test
