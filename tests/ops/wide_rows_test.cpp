// Scans, sorts and compaction with positions past 2^32.
#include <cubist/ops.hpp>

#include "rows.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

DEVICE_SUITE(WideRows);

constexpr std::int64_t beyond = (std::int64_t{1} << 32) + 16;

bool has_room(const DeviceProperties& device) {
  return device.memory_bytes > 3 * beyond / 2 && device.max_buffer_bytes > 2 * beyond;
}

TEST_P(WideRows, RowsMayLieFarApart) {
  if (on_check() || takes_a_sample() || !has_room(properties())) GTEST_SKIP() << "too large";
  const Queue& q = queue();
  const AnyTensor far{q.empty<std::uint8_t>(beyond + 300), {2, 300}, {beyond, 1}};
  const AnyTensor near = upload(q, Cases(1).integers({2, 300}, 0, 255), DType::U8);
  ops::evaluate(q, near, far);
  EXPECT_TRUE(matches(q, ops::cumsum(q, far, 0), read(q, ops::cumsum(q, near, 0))));
  EXPECT_TRUE(matches(q, ops::cumsum(q, far, 1), read(q, ops::cumsum(q, near, 1))));
  EXPECT_TRUE(matches(q, ops::argsort(q, far), read(q, ops::argsort(q, near))));
  EXPECT_TRUE(matches(q, ops::top_k(q, far, 5).indices, read(q, ops::top_k(q, near, 5).indices)));
  EXPECT_TRUE(matches(q, ops::compact(q, far, far), read(q, ops::compact(q, near, near))));
}

TEST_P(WideRows, OneRowMayBeThatLong) {
  if (!properties().is_gpu || !has_room(properties()) || properties().memory_bytes < 8 * beyond) {
    GTEST_SKIP() << "it takes a GPU with 32 GiB";
  }
  const Queue& q = queue();
  const Tensor<std::uint8_t> x = ops::zeros<std::uint8_t>(q, {beyond});
  q.fill(x.buffer().slice(beyond - 3, 1), 7);
  const auto end_of = [&](const Tensor<std::uint8_t>& row) { return ops::read(q, row.sliced(0, beyond - 4, 4)); };
  EXPECT_EQ(end_of(ops::cummax(q, x, 0)), (std::vector<std::uint8_t>{0, 7, 7, 7}));
  EXPECT_EQ(end_of(ops::sort(q, x)), (std::vector<std::uint8_t>{0, 0, 0, 7}));
  EXPECT_EQ(ops::read(q, ops::top_k(q, x, 2).indices), (std::vector<std::int64_t>{beyond - 3, 0}));
  EXPECT_EQ(ops::read(q, ops::nonzero(q, x)), std::vector{beyond - 3});
  EXPECT_EQ(ops::read(q, ops::bincount(q, x, 1)), std::vector{beyond - 1});
}

}  // namespace
