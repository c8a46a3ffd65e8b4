// The other tests trust these helpers to notice a wrong value or a stray write.
#include "support.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

TEST(OpsSupport, ValuesSurviveEachLayout) {
  const Queue q(Device::open("check"));
  Cases cases(1);
  for (int i = 0; i < 100; ++i) {
    const DType type = cases.pick({DType::Bool, DType::I8, DType::U64, DType::BF16, DType::E4M3, DType::F64});
    const Placed placed = cases.input(q, cases.values(cases.shape(i % 5, 200), -9, 9), type);
    EXPECT_TRUE(matches(q, placed, placed.values));
  }
}

TEST(OpsSupport, NoticesMistakes) {
  const Queue q(Device::open("check"));
  const Placed placed = Cases(1).input(q, {{2, 2}, {1, 2, 3, 4}}, DType::BF16, Arrangement::Padded);
  EXPECT_FALSE(matches(q, placed, {{4}, {1, 2, 3, 4}}));
  EXPECT_FALSE(matches(q, placed, {{2, 2}, {1, 2, 3, 4.03}}));
  EXPECT_TRUE(matches(q, placed, {{2, 2}, {1, 2, 3, 4.03}}, {.ulps = 1}));
  q.fill(placed.tensor.buffer().slice(2, 1).bytes(), std::byte{});
  EXPECT_TRUE(contains(placed.canaries_intact(q).message(), "element 2 of the buffer"));
}

}  // namespace
