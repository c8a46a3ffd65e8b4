// Opening devices, checking launches, and what kernels report.
#include <cfenv>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "kernels.hpp"

namespace cubist::test {
namespace {

DEVICE_SUITE(Launching);

TEST(Devices, AreRefusedByName) {
  EXPECT_ERROR("unknown device \"gpu\": expected one of cuda, ", Device::open("gpu"));
  EXPECT_ERROR("unknown device \"cpu:x\"", Device::open("cpu:x"));
  EXPECT_ERROR("unknown device \"cpu:-1\"", Device::open("cpu:-1"));
  EXPECT_ERROR("there is no device cpu:1, as cpu has 1", Device::open("cpu:1"));
  EXPECT_EQ(Device::open("cpu:0"), Device::open("cpu"));
}

TEST(Devices, OpenIfAndOnlyIfTheyAreListedAsAvailable) {
  for (const DeviceListing& listing : Device::list()) {
    const std::string error = error_of([&] { EXPECT_EQ(Device::open(listing.name).name(), listing.name); });
    EXPECT_EQ(error, listing.unavailable.empty() ? "no error" : listing.unavailable);
  }
}

TEST(Devices, FollowTheEnvironment) {
  setenv("CUBIST_DEVICE", "check", 1);
  EXPECT_EQ(Device::open().name(), "check");
  setenv("CUBIST_DEVICE", "abacus", 1);
  EXPECT_ERROR("unknown device \"abacus\"", Device::open());
  unsetenv("CUBIST_DEVICE");
  EXPECT_NE(Device::open().name(), "check");
}

void too_much_shared(Slice<unsigned> out) {
  auto tile = shared<unsigned>(1 << 20);
  tile[unit_pos()] = 1;
  out[0] = tile[unit_pos()];
}

TEST_P(Launching, RefusesWhatTheDeviceCannotRunAndStaysUsable) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(4));
  EXPECT_ERROR("cannot launch cubes of 2048 x 1 x 1 units", launch<add_kernel>(q, {1, 2048}, x, x, 1));
  EXPECT_ERROR("allows 1 to 1024 units", launch<add_kernel>(q, {1, {64, 32}}, x, x, 1));
  EXPECT_ERROR("cannot launch cubes of 0 x 1 x 1 units", launch<add_kernel>(q, {1, 0}, x, x, 1));
  EXPECT_ERROR("cannot launch -1 x 1 x 1 cubes", launch<add_kernel>(q, {-1, 32}, x, x, 1));
  EXPECT_ERROR("cannot launch 4294967296 x 1 x 1 cubes", launch<add_kernel>(q, {1LL << 32, 32}, x, x, 1));
  for (int attempt = 0; attempt < 3; ++attempt) {
    EXPECT_ERROR("too_much_shared needs 4194304 bytes of shared memory", launch<too_much_shared>(q, {1, 1}, x));
  }
  EXPECT_ERROR("launch_test.cpp:", launch<too_much_shared>(q, {1, 1}, x));

  const auto foreign = Queue(other_than(q.device())).upload(count_up(4));
  EXPECT_ERROR("argument 2 is a buffer of device c", add(q, x, foreign, 1));
  EXPECT_ERROR("but the queue is on " + q.device().name(), q.read(foreign));
  EXPECT_ERROR("cannot write 3 elements into 4", q.write(x, count_up(3)));
  EXPECT_ERROR("cannot take 3 elements at offset 2 from a buffer of 4", x.slice(2, 3));
  add(q, x, x, 1);
  EXPECT_EQ(q.read(x), count_up(4, 1));
}

void count_visits(Slice<std::uint8_t> out) { out[absolute_pos()] += 1; }

TEST_P(Launching, RunsEachUnitOfALongGridOnce) {
  const unsigned units = on_check() ? 1 : 256;
  const auto out = queue().zeros<std::uint8_t>(std::size_t{204800} * units);
  launch<count_visits>(queue(), {204800, units}, out);
  EXPECT_TRUE(queue().read(out) == std::vector<std::uint8_t>(out.size(), 1));
}

void poke(Slice<std::uint8_t> out, Index at) { out[at] = 7; }
void fill_bytes(Slice<Vec<std::uint8_t>> out) {
  if_ (absolute_pos() < out.size()) out[absolute_pos()] = splat<std::uint8_t>(9, out.width());
}
void fill_halves(Slice<f16> out) {
  if_ (absolute_pos() < out.size()) out[absolute_pos()] = 1;
}
void transpose(Slice<const unsigned> in, Slice<unsigned> out, Index side) {
  auto x = absolute_pos(Axis::X);
  auto y = absolute_pos(Axis::Y);
  if_ (x < side && y < side) out[x * side + y] = in[y * side + x];
}
void number(Slice<unsigned> out) {
  if_ (absolute_pos() < out.size()) out[absolute_pos()] = cast<unsigned>(absolute_pos());
}

TEST_P(Launching, ReachesPastFourGibibytes) {
  const Queue& q = queue();
  if (on_check()) GTEST_SKIP() << "too large to interpret";
  if (q.device().properties().memory_bytes < std::size_t{12} << 30) GTEST_SKIP() << "needs 12 GiB of memory";
  if (properties().max_buffer_bytes < std::size_t{7} << 30) GTEST_SKIP() << "needs a `max_buffer_bytes` of 7 GiB";
  const auto at = [&](const auto& buffer, std::size_t i) { return q.read(buffer.slice(i, 1))[0]; };
  constexpr std::size_t far = std::size_t{1} << 32;
  {
    const auto bytes = q.empty<std::uint8_t>(far + 16);
    launch<fill_bytes>(q, cover(bytes.size() / 16), vectorized(bytes, 16));
    launch<poke>(q, {1, 1}, bytes, far);
    EXPECT_EQ(at(bytes, 0), 9);
    EXPECT_EQ(at(bytes, far), 7);
    EXPECT_EQ(at(bytes, far + 15), 9);
  }
  q.device().trim_memory();
  {
    const auto halves = q.empty<f16>(3270680000);
    q.fill(halves.slice(halves.size() - 1, 1), f16(0));
    launch<fill_halves>(q, cover(halves.size()), halves);
    EXPECT_EQ(static_cast<float>(at(halves, halves.size() - 1)), 1);
  }
  q.device().trim_memory();
  {
    constexpr std::size_t side = 23200;
    const auto in = q.empty<unsigned>(side * side);
    const auto out = q.empty<unsigned>(side * side);
    launch<number>(q, cover(in.size()), in);
    launch<transpose>(q, {{side / 16, side / 16}, {16, 16}}, in, out, side);
    const Words last_row = q.read(out.slice(side * (side - 1), side));
    for (std::size_t i = 0; i < side; ++i) ASSERT_EQ(last_row[i], i * side + side - 1);
  }
  q.device().trim_memory();
}

/// Each unit writes its positions, less one unit of each cube that leaves early.
void positions(Slice<unsigned> out, bool has_barrier) {
  auto tile = shared<unsigned>(cube_dim());
  tile[unit_pos()] = cast<unsigned>(cube_pos(Axis::X) + 10 * cube_pos(Axis::Y) + 100 * cube_pos(Axis::Z));
  sync_cube();
  if_ (unit_pos() == 1) return;
  if (has_barrier) sync_cube();
  out[absolute_pos()] = tile[cube_dim() - 1 - unit_pos()] + cast<unsigned>(1000 * cube_count() + 1000000 * cube_pos());
}

TEST_P(Launching, TakesItsCubeCountsFromABuffer) {
  const Queue& q = queue();
  for (const bool has_barrier : {false, true}) {
    for (const Dim3& cubes : {Dim3{3, 2, 2}, Dim3{on_check() ? 9 : 9000}, Dim3{0, 0, 0}, Dim3{5, 0, 1}}) {
      const Dim3 units{4, has_barrier ? 1 : 2};
      const auto direct = q.zeros<unsigned>(cubes.count() * units.count() + 1);
      const auto by_buffer = q.zeros<unsigned>(direct.size());
      const auto counts = q.upload(Words{unsigned(cubes.x), unsigned(cubes.y), unsigned(cubes.z)});
      launch<positions>(q, {cubes, units}, direct, has_barrier);
      launch<positions>(q, indirect(counts, units), by_buffer, has_barrier);
      EXPECT_EQ(q.read(by_buffer), q.read(direct));
    }
  }
  EXPECT_ERROR("needs a buffer of 3 cube counts, not 2", indirect(q.zeros<unsigned>(2), 32));
}

void count_into_counts(Slice<unsigned> counts) { atomic_add(counts, 0, 1); }

TEST_P(Launching, ReadsItsCubeCountsBeforeTheKernelChangesThem) {
  const unsigned cubes = on_check() ? 50 : 50000;
  const auto counts = queue().upload(Words{cubes, 1, 1});
  launch<count_into_counts>(queue(), indirect(counts, 1), counts);
  EXPECT_EQ(queue().read(counts)[0], 2 * cubes);
}

void store_comptime(Slice<unsigned> out, unsigned value) { out[0] = value; }

TEST(KernelCache, NamesAnArgumentThatKeepsItCompilingOnce) {
  const Queue q(Device::open("check"));
  const auto out = q.zeros<unsigned>(1);
  testing::internal::CaptureStderr();
  for (unsigned value = 0; value < 80; ++value) launch<store_comptime>(q, {1, 1}, out, value);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(said, "store_comptime has been compiled for over 32 values of argument 2"));
  EXPECT_EQ(said.find("cubist:"), said.rfind("cubist:"));
  EXPECT_EQ(q.read(out)[0], 79U);
}

TEST(KernelCache, TellsLongKeysApart) {
  const Queue q(Device::open("cpu"));
  const auto out = q.zeros<unsigned>(1);
  const auto last = kernel("last", [](Slice<unsigned> to, const Words& values) { to[0] = values.back(); });
  for (const unsigned first : {0, 1, 0}) {
    Words values(500);
    values.back() = first;
    last(q, {1, 1}, out, values);
    EXPECT_EQ(q.read(out)[0], first);
  }
}

void third(Slice<float> out) {
  F32 one = 1;
  out[0] = one / 3 - one / 4;
}

TEST_P(Launching, IgnoresTheHostsRoundingMode) {
  const auto out = queue().zeros<float>(1);
  std::fesetround(FE_DOWNWARD);
  launch<third>(queue(), {1, 1}, out);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(queue().read(out)[0], 1.0F / 3 - 0.25F);
}

void chatter() {
  for (auto i : range(10000)) print("{}", i % 10);
}

TEST(Reports, AreCutWithAWordWhenTheBufferIsFull) {
  const Queue q(Device::open("cpu"));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  launch<chatter>(q, {1, 64});
  q.wait();
  EXPECT_TRUE(contains(testing::internal::GetCapturedStderr(), "printed over 4 MiB of values between two waits"));
  EXPECT_EQ(testing::internal::GetCapturedStdout().size(), ((1U << 20) - 5) / 2);
}

TEST(Dump, WritesTheIrAndTheCodeUnderASafeName) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::path(testing::TempDir()) / ("cubist_dump_" + std::to_string(getpid()));
  const Queue q(Device::open("cpu"));
  const auto out = q.zeros<unsigned>(1);
  const auto named = kernel("../a b", [](Slice<unsigned> to, unsigned value) { to[0] = value; });
  setenv("CUBIST_DUMP", folder.c_str(), 1);
  named(q, {1, 1}, out, 1);
  setenv("CUBIST_DUMP", "/dev/null/dump", 1);
  EXPECT_ERROR("for CUBIST_DUMP: Not a directory", named(q, {1, 1}, out, 2));
  unsetenv("CUBIST_DUMP");

  std::set<std::string> files;
  for (const fs::path& file : fs::directory_iterator(folder))
    files.insert(file.stem().string().substr(0, 7) + file.extension().string());
  EXPECT_EQ(files, (std::set<std::string>{"___a_b-.cir", "___a_b-.ll"}));
  fs::remove_all(folder);
}

}  // namespace
}  // namespace cubist::test
