// The shared code that lays expressions over a shape, and walks them in a kernel.
#include "ops/plan.hpp"

#include <numeric>

#include "support/devices.hpp"

namespace {

using namespace cubist;
using namespace cubist::ops;

DEVICE_SUITE(Plans);

Tensor<int> counting(const Queue& queue, const Dims& shape) {
  std::vector<int> values(element_count(shape));
  std::ranges::iota(values, 0);
  return upload(queue, values, shape);
}

void sum_rows(const Reader& in, const Writer& out, const Axes& rows, const Axes& columns) {
  const Offsets row = rows.offsets(cube_pos());
  AnyVec sum = splat(cast(0, DType::I32), in.width());
  Offsets at = row;
  for (const Index i : range(0, columns.count(), in.width())) {
    if_ (i + in.width() <= columns.count())
      sum += in.read(at, DType::I32);
    else
      sum += in.read_first(at, columns.count() - i, cast(0, DType::I32));
    at += columns.stride() * in.width();
  }
  out.write(row, vector_sum(sum));
}

std::vector<int> row_sums(const Queue& queue, const Expression& x, unsigned width) {
  const AnyTensor sums = empty<int>(queue, {x.shape()[0], 1});
  Plan plan(x.shape());
  const Plan::Source in = plan.read(x);
  const std::size_t to = plan.write(sums);
  const Group rows = plan.group(1), columns = plan.group(2);
  launch<sum_rows>(queue, {rows.count(), 1}, plan.reader(in, columns, width), plan.writer(to, rows, 1), plan.axes(rows),
                   plan.axes(columns));
  return read(queue, sums.as<int>());
}

TEST_P(Plans, ReadsVectorsOfEachLayout) {
  const Tensor<int> x = counting(queue(), {2, 8});
  EXPECT_EQ(row_sums(queue(), x, 4), (std::vector{28, 92}));
  EXPECT_EQ(row_sums(queue(), x.sliced(1, 1, 6), 4), (std::vector{21, 69}));
  EXPECT_EQ(row_sums(queue(), x.flipped(1).sliced(1, 0, 5), 4), (std::vector{25, 65}));
  EXPECT_EQ(row_sums(queue(), x.reshaped({8, 2}).permuted({1, 0}), 4), (std::vector{56, 64}));
  EXPECT_EQ(row_sums(queue(), x.sliced(1, 3, 1).broadcast({2, 5}), 4), (std::vector{15, 55}));
}

TEST_P(Plans, AppliesFunctionsToScalarsPositionsAndTables) {
  const Function look_up = [](const Call& call) -> AnyVec {
    AnyVec values = call.operands[1];
    for (unsigned i = 0; i < values.width(); ++i) values[i] *= call.tables[0][cast<Index>(call.operands[0][i])];
    return values + call.parameter;
  };
  const Expression x = Expression::apply(look_up, DType::I32,
                                         {Expression::position({2, 4}), Expression::scalar(cast(3, DType::I32)),
                                          Expression::table(counting(queue(), {8}).buffer())},
                                         100);
  EXPECT_EQ(row_sums(queue(), x, 4), (std::vector{418, 466}));
  EXPECT_EQ(read(queue(), Lazy<int>(x)), (std::vector{100, 103, 106, 109, 112, 115, 118, 121}));
}

TEST(Plan, OrdersMergesAndAlignsAxes) {
  const Queue queue(Device::open("check"));
  const Expression x = empty<float>(queue, {4, 3, 6}).permuted({2, 0, 1});
  Plan plan(x.shape());
  plan.read(x);
  EXPECT_EQ(plan.group(all_axes).extents, Dims({72}));
  EXPECT_EQ(plan.group_in_order(all_axes).extents, Dims({6, 12}));
  EXPECT_EQ(plan.group(0).extents, Dims({1}));
  EXPECT_EQ(plan.whole_width(plan.group(all_axes), 16), 8U);
  EXPECT_EQ(plan.aligned_width(plan.group(1), 16), 2U);
}

TEST(Plan, CompilesManyVariantsWithNoWarning) {
  const Queue queue(Device::open("check"));
  const Function add = [](const Call& call) -> AnyVec { return call.operands[0] + call.parameter; };
  testing::internal::CaptureStderr();
  for (unsigned i = 0; i < 40; ++i) evaluate(queue, Expression::apply(add, DType::U32, {Expression::position({1})}, i));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Plan, TellsOverlapsAndBadArguments) {
  const Queue queue(Device::open("check"));
  const Tensor<float> x = empty<float>(queue, {4, 4});
  EXPECT_TRUE(overlaps(x, x));
  EXPECT_FALSE(overlaps_elsewhere(x, x));
  EXPECT_TRUE(overlaps_elsewhere(x.permuted({1, 0}), x));
  EXPECT_TRUE(overlaps_elsewhere(x.sliced(0, 0, 1), x));
  EXPECT_FALSE(overlaps(x.sliced(0, 0, 2), x.sliced(0, 2, 2)));
  EXPECT_EQ(checked_axes("op", {-1}, x.shape()), 2U);
  EXPECT_ERROR("op: a tensor of shape [4, 4] has no axis -3", checked_axis("op", -3, x.shape()));
  EXPECT_ERROR("op: the axes [1, -1] name axis 1 twice", checked_axes("op", {1, -1}, x.shape()));
  EXPECT_ERROR("op: the output has the shape [4, 4], not [4]", check_output("op", x, {4}));
  EXPECT_ERROR("op: the output has the type f32, not i8", check_output("op", x, {4, 4}, DType::I8));
  EXPECT_ERROR("strides [0, 4, 1] may share memory", check_output("op", x.broadcast({2, 4, 4}), {2, 4, 4}));
  EXPECT_ERROR("the shapes [2, 3] and [2] do not broadcast", broadcast_shapes({2, 3}, {2}));
  EXPECT_ERROR("cannot have the shape [2, -1]", empty<float>(queue, {2, -1}));
}

}  // namespace
