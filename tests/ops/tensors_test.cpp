// Making, joining, indexing and printing tensors.
#include <sstream>

#include "ops/common.hpp"
#include "ops/support.hpp"
#include "tensors_examples.inc"

namespace {

using namespace cubist::test;
using Floats = std::vector<float>;
using Ints = std::vector<int>;

class Tensors : public OnDevice {
protected:
  void TearDown() override {
    if (has_device()) queue().device().trim_memory();
  }

  template <class X>
  auto values(const X& input) const {
    return ops::read(queue(), input);
  }
  /// Whether tensors of this size can be made, and filled in a second or two.
  bool has_room(std::size_t bytes) const {
    if (on_check() || bytes > properties().max_buffer_bytes) return false;
    // The host's memory is shared with other programs.
    const bool is_ours = properties().is_gpu || std::getenv("CUBIST_TEST_ALL") != nullptr;
    return bytes < properties().memory_bytes / (is_ours ? 2 : 8);
  }
};
INSTANTIATE_TEST_SUITE_P(, Tensors, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(Tensors, TheGuidesExamples) {
  std::ostringstream text;
  show(queue(), text);
  EXPECT_EQ(text.str(), "f32 [5, 2]\n[[0, 3],\n [1, 4],\n [2, 5],\n [1, 0],\n [0, 1]]");
  const Tensor<int> tokens = ops::upload(queue(), Ints{1, 9, 1}, {3});
  const Tensor<bf16> rows = embed(queue(), ops::arange<bf16>(queue(), 4).reshaped({2, 2}), tokens);
  EXPECT_EQ(values(cast<float>(rows)), (Floats{16, 24, 0, 0, 16, 24}));
  const Tensor<float> sums = ops::full<float>(queue(), {2, 2}, 1);
  add_gradient(queue(), rows, tokens, sums);
  EXPECT_EQ(values(sums), (Floats{1, 1, 33, 49}));
}

TEST_P(Tensors, AreMadeAndFilled) {
  const Tensor<int> x = ops::zeros<int>(queue(), {2, 3});
  ops::identity(queue(), x);
  ops::fill(queue(), -5, x.sliced(1, 2, 1));
  EXPECT_EQ(values(x), (Ints{1, 0, -5, 0, 1, -5}));
  EXPECT_EQ(values(ops::arange<float>(queue(), 3, 1, -0.25)), (Floats{1, 0.75, 0.5}));
  EXPECT_EQ(values(ops::arange<std::uint8_t>(queue(), 2, 200, -3)), (std::vector<std::uint8_t>{200, 197}));
  EXPECT_EQ(values(ops::coordinate<int>({2, 2}, -2)), (Ints{0, 0, 1, 1}));
  EXPECT_EQ(values(ops::full<int>(queue(), {}, 7)), (Ints{7}));
  EXPECT_EQ(values(ops::arange<int>(queue(), 0)), Ints{});
}

TEST_P(Tensors, AreMadeInTheOrderOfAnInput) {
  const Queue& q = queue();
  const Tensor<float> x = ops::zeros<float>(q, {4, 3, 5}), row = ops::zeros<float>(q, {4, 1});
  EXPECT_EQ(ops::empty_like(q, x).strides(), x.strides());
  EXPECT_EQ(ops::empty_like(q, row + x.permuted({2, 0, 1}).sliced(0, 0, 2).flipped(1)).strides(), (Dims{1, 6, 2}));
  EXPECT_TRUE(ops::empty_like(q, row.broadcast({4, 7})).is_contiguous());
  EXPECT_EQ(ops::empty_like(q, x.sliced(1, 0, 0) > 0).type(), DType::Bool);
}

TEST_P(Tensors, AreJoined) {
  for (unsigned seed = 0; seed < (takes_a_sample() ? 2 : 12); ++seed) {
    const ops::ForceShape forced(on_check() && seed % 2 == 0);
    Cases c(1000 * (test::seed() - 1) + seed);
    const HostTensor whole = c.integers(c.shape(c.integer(1, 3), 3000), 0, 99);
    const std::int64_t axis = c.integer(0, std::ssize(whole.shape) - 1);
    const DType type = c.pick({DType::U8, DType::F16, DType::F32});
    const Placed in = c.input(queue(), whole, type), out = c.output(queue(), whole.shape, type);
    std::vector<ops::Expression> parts;
    for (std::int64_t first = 0, left = whole.shape[axis]; left > 0; left = whole.shape[axis] - first) {
      const std::int64_t count = c.integer(left / 3, left);
      const AnyTensor part = in.tensor.sliced(axis, std::exchange(first, first + count), count);
      parts.emplace_back(c.one_in(2) ? part : ops::evaluate(queue(), part));
    }
    ops::concatenate(queue(), parts, axis, out);
    EXPECT_TRUE(matches(queue(), out, in.values)) << seed;
  }
  const Tensor<int> x = ops::arange<int>(queue(), 3);
  EXPECT_EQ(values(ops::concatenate(queue(), {x * 0.5, x}, -1).as<float>()), (Floats{0, 0.5, 1, 0, 1, 2}));
  ops::concatenate(queue(), {x.sliced(0, 1, 2), x.sliced(0, 0, 1)}, 0, x);
  EXPECT_EQ(values(x), (Ints{1, 2, 0}));
}

/// Random indices along one axis of a tensor, some of them outside it.
struct Indexing {
  Indexing(Cases& c, const Queue& q, bool is_distinct) : by_slices(c.one_in(2)), of(c.shape(c.integer(1, 3), 2000)) {
    axis = c.integer(0, std::ssize(of) - 1);
    shape = of;
    const std::int64_t extent = of[axis];
    shape[axis] = c.integer(1, is_distinct ? extent : std::min<std::int64_t>(2 * extent, 40));
    Dims index_shape = shape;
    for (std::size_t i = 0; i < of.size(); ++i) index_shape[i] = i != axis && (by_slices || c.one_in(4)) ? 1 : shape[i];
    HostTensor chosen = c.integers(index_shape, -1, extent);
    for (std::size_t i = 0; is_distinct && i < chosen.size(); ++i) {
      Dims at = chosen.coordinates(i);
      const std::int64_t own = std::exchange(at[axis], 0);
      if (chosen.values[i] >= 0) chosen.values[i] = (extent - own + chosen.position(at)) % (extent + 1);
    }
    each = chosen.broadcast(shape);
    if (by_slices) chosen.shape = {shape[axis]};
    const DType type = c.pick({DType::I16, DType::I32, DType::I64});
    indices = c.input(q, chosen, supports(q, type) ? type : DType::I32,
                      c.pick({Arrangement::Contiguous, Arrangement::Mixed}));
  }

  /// The place in the tensor of element `i` of the result, if it has one.
  std::optional<Dims> place(std::size_t i) const {
    Dims at = each.coordinates(i);
    at[axis] = static_cast<std::int64_t>(each.values[i]);
    return at[axis] >= 0 && at[axis] < of[axis] ? std::optional(at) : std::nullopt;
  }

  bool by_slices;
  Dims of, shape;
  std::size_t axis;
  HostTensor each;
  Placed indices;
};

TEST_P(Tensors, AreGathered) {
  for (unsigned seed = 0; seed < (takes_a_sample() ? 5 : 30); ++seed) {
    const ops::ForceShape forced(on_check() && seed % 2 == 0);
    Cases c(1000 * (test::seed() - 1) + seed);
    const Indexing by(c, queue(), false);
    const DType type = c.pick({DType::U8, DType::BF16, DType::F32});
    const Placed x = c.input(queue(), c.integers(by.of, 1, 99), type), out = c.output(queue(), by.shape, type);
    by.by_slices ? ops::take(queue(), x, by.axis, by.indices, out)
                 : ops::gather(queue(), x, by.axis, by.indices.tensor, out);
    HostTensor expected(by.shape);
    for (std::size_t i = 0; i < expected.size(); ++i) expected.values[i] = by.place(i) ? x.values[*by.place(i)] : 0;
    EXPECT_TRUE(matches(queue(), out, expected)) << seed << ": " << x.text() << " by " << by.indices.text();
  }
}

TEST_P(Tensors, AreScatteredTo) {
  for (unsigned seed = 0; seed < (takes_a_sample() ? 6 : 36); ++seed) {
    const ops::ForceShape forced(on_check() && seed % 2 == 0);
    Cases c(1000 * (test::seed() - 1) + seed);
    const bool adds = c.one_in(2);
    const Indexing by(c, queue(), !adds);
    const DType type = c.pick({DType::I16, DType::F16, DType::F32});
    const Placed given = c.input(queue(), c.integers(by.shape, 1, 9), type), out = c.output(queue(), by.of, type);
    ops::fill(queue(), 20, out);
    if (by.by_slices) {
      (adds ? ops::put_add : ops::put)(queue(), given.tensor, by.axis, by.indices, out);
    } else {
      (adds ? ops::scatter_add : ops::scatter)(queue(), given.tensor, by.axis, by.indices.tensor, out);
    }
    HostTensor expected(by.of, 20);
    for (std::size_t i = 0; i < given.values.size(); ++i) {
      if (const auto at = by.place(i)) expected[*at] = given.values.values[i] + (adds ? expected[*at] : 0);
    }
    EXPECT_TRUE(matches(queue(), out, expected)) << seed << ": " << out.text() << " by " << by.indices.text();
  }
}

TEST_P(Tensors, MoveWholeRowsByIndex) {
  for (const bool gpu_shaped : {false, true}) {
    const ops::ForceShape forced(gpu_shaped);
    const Tensor<float> table = ops::arange<float>(queue(), 80 * 256).reshaped({80, 256});
    const Tensor<int> rows = ops::arange<int>(queue(), 80, 79, -1).reshaped({4, 20});
    const Tensor<float> taken = ops::take(queue(), table, 0, rows), sums = ops::evaluate(queue(), table);
    EXPECT_EQ(taken.shape(), Dims({4, 20, 256}));
    EXPECT_EQ(values(taken), values(table.flipped(0)));
    ops::put_add(queue(), taken, 0, rows, sums);
    EXPECT_EQ(values(sums), values(table * 2));
  }
}

TEST_P(Tensors, TakeIndicesThatAreFarOutOrOverlap) {
  const Tensor<int> x = ops::arange<int>(queue(), 3, 2, -1);
  ops::scatter(queue(), x + 10, 0, x, x);
  EXPECT_EQ(values(x), (Ints{10, 11, 12}));
  EXPECT_EQ(values(ops::take(x.sliced(0, 0, 0), 0, x)), (Ints{0, 0, 0}));
  SKIP_WITHOUT(int64);
  const auto far = ops::upload(queue(), std::vector<std::int64_t>{1LL << 32, -(1LL << 32), 2}, {3});
  ops::put(queue(), ops::take(queue(), x, 0, far) + 1, 0, far, x);
  EXPECT_EQ(values(ops::take(x, 0, far) + x), (Ints{10, 11, 26}));
}

TEST_P(Tensors, ShowTheirValues) {
  EXPECT_EQ(ops::to_string(queue(), ops::arange<int>(queue(), 2000)),
            "i32 [2000]\n[   0,    1,    2, ..., 1997, 1998, 1999]");
  EXPECT_EQ(ops::to_string(queue(), ops::arange<bf16>(queue(), 2, 0.5).reshaped({2, 1, 1})),
            "bf16 [2, 1, 1]\n[[[0.5]],\n\n [[1.5]]]");
  EXPECT_EQ(ops::to_string(queue(), ops::full<c32>(queue(), {}, c32(1, -2))), "c32 []\n1-2i");
  EXPECT_EQ(ops::to_string(queue(), ops::identity<bool>(queue(), 1)), "bool [1, 1]\n[[true]]");
  EXPECT_EQ(testing::PrintToString(Tensor<int>()), "i32 [0]\n[]");
}

TEST_P(Tensors, TransposePastTwoGibibytes) {
  constexpr std::int64_t side = 23'200;
  if (!has_room(2 * side * side * sizeof(float))) GTEST_SKIP() << "needs 4.3 GB";
  const Tensor<unsigned> counted = ops::arange<unsigned>(queue(), side * side).reshaped({side, side});
  const Tensor<unsigned> turned = ops::evaluate(queue(), counted.permuted({1, 0}));
  for (const std::int64_t row : {std::int64_t{0}, side / 2 + 1, side - 1}) {
    const std::vector<unsigned> got = values(turned.sliced(0, row, 1));
    for (std::int64_t i = 0; i < side; ++i) ASSERT_EQ(got[i], i * side + row);
  }
}

TEST_P(Tensors, FillPastTwoToThe31Elements) {
  constexpr std::int64_t count = 3'270'680'000;
  if (!has_room(2 * count)) GTEST_SKIP() << "needs 6.5 GB";
  const Tensor<f16> x = ops::full<f16>(queue(), {count}, 2.5);
  EXPECT_EQ(values(cast<float>(x.sliced(0, count - 2, 2))), (Floats{2.5, 2.5}));
}

TEST_P(Tensors, IndexPastTwoToThe32Elements) {
  constexpr std::int64_t edge = std::int64_t{1} << 32;
  if (!has_room(edge + 16)) GTEST_SKIP() << "needs 4.3 GB";
  const Tensor<std::uint8_t> x = ops::full<std::uint8_t>(queue(), {edge + 16}, 1);
  const auto places = ops::upload(queue(), std::vector<std::int64_t>{edge, 0, edge + 15}, {3});
  ops::put(queue(), ops::full<int>(queue(), {}, 7), 0, places.sliced(0, 0, 1), x);
  const Tensor<std::uint8_t> halves = x.reshaped({2, edge / 2 + 8});
  ops::evaluate(queue(), halves + ops::arange<std::uint8_t>(queue(), 2, 1).reshaped({2, 1}), halves);
  EXPECT_EQ(values(cast<int>(ops::take(x, 0, places))), (Ints{9, 2, 3}));
}

TEST(Reshaped, KeepsTheOrderWhereverStridesAllow) {
  const Queue q(Device::open("check"));
  const Tensor<int> x = ops::arange<int>(q, 48).reshaped({2, 4, 6});
  const auto expect_same = [&](const Tensor<int>& view, const Dims& shape) {
    EXPECT_EQ(ops::read(q, view.reshaped(shape)), ops::read(q, view)) << shape.text();
  };
  expect_same(x.sliced(2, 1, 4), {8, 1, 2, 2});
  expect_same(x.permuted({2, 0, 1}), {3, 2, 4, 2, 1});
  expect_same(x.flipped(1).flipped(2), {2, 3, 8});
  expect_same(x.sliced(1, 3, 1).sliced(2, 5, 1).broadcast({2, 4, 6}), {1, 2, 24});
  EXPECT_ERROR("no strides give that order", x.sliced(2, 1, 4).reshaped({2, 2, 8}));
}

TEST(TensorMistakes, AreNamed) {
  const Queue q(Device::open("check"));
  const Tensor<int> x = ops::zeros<int>(q, {2, 3}), three = ops::zeros<int>(q, {3});
  EXPECT_ERROR("concatenate: there are no tensors", ops::concatenate(q, std::vector<AnyTensor>(), 0));
  EXPECT_ERROR("the shapes [2, 3] and [3] cannot be joined along axis 0", ops::concatenate(q, {x, three}, 0));
  EXPECT_ERROR("concatenate: the output has the shape [2, 3], not [2, 6]", ops::concatenate(q, {x, x}, 1, x));
  EXPECT_ERROR("take: a tensor of shape [2, 3] has no axis 2", ops::take(q, x, 2, three));
  EXPECT_ERROR("gather: indices are integers, not f32", ops::gather(q, x, 0, x * 0.5));
  EXPECT_ERROR("indices of shape [3] do not match a tensor of shape [2, 3] outside axis 1",
               ops::gather(q, x, 1, three));
  EXPECT_ERROR("shape [2, 3] cannot be broadcast to [3, 3]", ops::put(q, x, 0, three, x));
  EXPECT_ERROR("put_add: adds integers, f16, bf16, flex32, f32 or f64, not bool",
               ops::put_add(q, three, 0, three, ops::zeros<bool>(q, {3})));
  EXPECT_ERROR("identity: a tensor of shape [3] has no diagonal", ops::identity(q, three));
  EXPECT_ERROR("the number 300 does not fit i8", ops::full<std::int8_t>(q, {1}, 300));
  EXPECT_ERROR("cannot write 2 elements into 3", ops::upload(q, Ints{1, 2}, {3}));
}

}  // namespace
