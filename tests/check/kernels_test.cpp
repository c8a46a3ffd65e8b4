// The check device as users meet it, with kernels written in C++.
#include <cfenv>
#include <thread>

#include <cubist/cubist.hpp>

#include "support/devices.hpp"

namespace cubist::test {
namespace {

class CheckKernels : public testing::Test {
protected:
  Queue queue{Device::open("check")};
};

std::string line(unsigned number) { return "kernels_test.cpp:" + std::to_string(number); }

constexpr unsigned reverse_line = __LINE__;
void reverse(Slice<int> values, bool with_barrier) {
  auto staged = shared<int>(cube_dim());
  staged[unit_pos()] = values[absolute_pos()];
  if (with_barrier) sync_cube();
  values[absolute_pos()] = staged[cube_dim() - 1 - unit_pos()];
}

TEST_F(CheckKernels, MissingBarrierNamesBothLinesAndTheQueueGoesOn) {
  const Buffer<int> values = queue.upload(std::vector{1, 2, 3, 4});
  const std::string error = error_of([&] { launch<reverse>(queue, {1, 4}, values, false); });
  EXPECT_TRUE(contains(error, line(reverse_line + 5) + ": data race"));
  EXPECT_TRUE(contains(error, line(reverse_line + 3)));
  launch<reverse>(queue, {1, 4}, values, true);
  EXPECT_EQ(queue.read(values), (std::vector{4, 3, 2, 1}));
}

void count_unchecked(Slice<unsigned> out) {
  const auto scope = unchecked();
  out[unit_pos()] = unit_pos();
}

TEST_F(CheckKernels, UncheckedAccessIsHeldToItsSlice) {
  const Buffer<unsigned> whole = queue.zeros<unsigned>(16);
  EXPECT_ERROR("index 5 is out of range for length 5", launch<count_unchecked>(queue, {1, 8}, whole.slice(2, 5)));
}

struct Padded {
  U8 tag;
  F64 value;
};

void copy_padded(Slice<double> out) {
  auto items = shared<Padded>(cube_dim());
  auto copies = local<Padded>(1);
  auto unit = unit_pos();
  items[unit] = Padded{1, cast<double>(unit)};
  sync_cube();
  copies[0] = items[unit ^ 1];
  out[unit] = copies[0].value + cast<double>(copies[0].tag);
}

TEST_F(CheckKernels, PaddingIsNotRead) {
  const Buffer<double> out = queue.empty<double>(2);
  launch<copy_padded>(queue, {1, 2}, out);
  EXPECT_EQ(queue.read(out), (std::vector{2.0, 1.0}));
}

void wait_for_some(U32 count, bool others_return) {
  if (others_return) {
    if_ (unit_pos() >= count) return;
    sync_cube();
  } else {
    if_ (unit_pos() < count) sync_cube();
  }
}

TEST_F(CheckKernels, ReturningBeforeABarrierIsNotSkippingIt) {
  for (const unsigned count : {5, 32, 40}) {
    EXPECT_ERROR("no error", launch<wait_for_some>(queue, {1, 64}, count, true));
    EXPECT_ERROR("only some live units reach this barrier", launch<wait_for_some>(queue, {1, 64}, count, false));
  }
}

void add_tiny(Slice<float> values) { values[0] += 1e-20F; }

TEST_F(CheckKernels, TheHostsRoundingModeChangesNothing) {
  const Buffer<float> values = queue.upload(std::vector{1.0F});
  std::fesetround(FE_UPWARD);
  launch<add_tiny>(queue, {1, 1}, values);
  const int mode_after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode_after, FE_UPWARD);
  EXPECT_EQ(queue.read(values), std::vector{1.0F});
}

TEST_F(CheckKernels, ThreadsLaunchOnQueuesOfTheirOwn) {
  const auto work = [device = queue.device()] {
    const Queue own(device);
    const Buffer<int> values = own.upload(std::vector{1, 2, 3});
    for (int i = 0; i < 21; ++i) launch<reverse>(own, {1, 3}, values, true);
    EXPECT_EQ(own.read(values), (std::vector{3, 2, 1}));
  };
  const std::jthread threads[] = {std::jthread(work), std::jthread(work), std::jthread(work)};
}

}  // namespace
}  // namespace cubist::test
