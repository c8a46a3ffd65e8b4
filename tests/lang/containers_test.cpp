// Tensors, views, optionals, variants, fast division and swizzles.
#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

DEVICE_SUITE(Containers);

template <class T>
void copy_tensor(TensorSlice<const T> from, Slice<T> to) {
  const auto i = absolute_pos();
  if_ (i < from.size()) to[i] = from.view().flattened()[{i}];
}

/// The tensor's elements in row-major order.
Values<int> elements(const Queue& queue, const Tensor<int>& tensor, int width = 0) {
  const Buffer<int> out = queue.zeros<int>(tensor.size());
  if (width == 0) {
    launch<copy_tensor<int>>(queue, cover(tensor.size(), 32), tensor, out);
  } else {
    launch<copy_tensor<Vec<int>>>(queue, cover(tensor.size(), 32), vectorized(tensor, width), vectorized(out, width));
  }
  return queue.read(out);
}

TEST_P(Containers, TensorsFollowTheirStrides) {
  const Tensor<int> a{queue().upload(counting<int>(6)), {2, 3}};
  EXPECT_EQ(elements(queue(), a), counting<int>(6));
  EXPECT_EQ(elements(queue(), a.permuted({1, 0})), (Values<int>{0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(elements(queue(), a.flipped(1)), (Values<int>{2, 1, 0, 5, 4, 3}));
  EXPECT_EQ(elements(queue(), a.sliced(1, 1, 2)), (Values<int>{1, 2, 4, 5}));
  EXPECT_EQ(elements(queue(), a.sliced(1, 2, 1).broadcast({2, 2, 2})), (Values<int>{2, 2, 5, 5, 2, 2, 5, 5}));
  EXPECT_EQ(elements(queue(), a.sliced(0, 1, 1).reshaped({3})), (Values<int>{3, 4, 5}));
  EXPECT_EQ(elements(queue(), a.sliced(1, 3, 0)), Values<int>{});
  EXPECT_EQ(elements(queue(), {a.buffer(), {}, {}, 4}), Values<int>{4});
  EXPECT_EQ(elements(queue(), a.flipped(0), 3), (Values<int>{3, 4, 5, 0, 1, 2}));
  EXPECT_EQ(elements(queue(), a.reshaped({3, 2}).flipped(0), 2), (Values<int>{4, 5, 2, 3, 0, 1}));
}

void describe(TensorSlice<const Vec<int>> tensor, Slice<unsigned> results) {
  Output<unsigned>{results}(tensor.data().size(), tensor.size(), tensor.rank(), tensor.shape(0), tensor.stride(0),
                            index_bits(), tensor.flat(1)[0]);
}

TEST_P(Containers, TensorsCountVectorsButShapesCountScalars) {
  const Buffer<int> numbers = queue().upload(counting<int>(256));
  const Buffer<unsigned> out = queue().zeros<unsigned>(7);
  const auto described = [&](const Tensor<int>& tensor, int width) {
    launch<describe>(queue(), {1, 1}, vectorized(tensor, width), out);
    return queue().read(out);
  };
  EXPECT_EQ(described({numbers.slice(0, 64), {2, 2, 2, 2}}, 1), (Values<unsigned>{64, 16, 4, 2, 8, 32, 1}));
  EXPECT_EQ(described({numbers.slice(0, 32), {2, 8}, {8, 1}, 8}, 4), (Values<unsigned>{8, 4, 2, 2, 8, 32, 12}));
  EXPECT_EQ(described({numbers.slice(64, 128), {128}}, 2), (Values<unsigned>{64, 64, 1, 128, 1, 32, 66}));
  // A negative stride needs no wide index, but a broadcast to 2^31 elements does.
  EXPECT_EQ(described({numbers, {2, 4}, {-4, 1}, 4}, 1), (Values<unsigned>{256, 8, 2, 2, -4U, 32, 5}));
  EXPECT_EQ(described({numbers, {1 << 23, 256}, {0, 1}}, 4), (Values<unsigned>{64, 1 << 29, 2, 1 << 23, 0, 64, 4}));
}

TEST_P(Containers, TensorCoordinates) {
  const Buffer<int> out = queue().zeros<int>(9);
  const auto body = [](TensorSlice<const int> tensor, Slice<int> results) {
    Output<int> put(results);
    for (const int index : {1, 6, 11})
      put(tensor.coordinate(index, 0), tensor.coordinate(index, 1), tensor.coordinate(index, 2));
  };
  kernel("coordinates", body)(queue(), {1, 1}, Tensor<int>(queue().zeros<int>(12), {2, 2, 3}, {2, 1, 4}), out);
  EXPECT_EQ(queue().read(out), (Values<int>{0, 1, 0, 1, 0, 1, 1, 1, 2}));
}

void write_past_a_row(TensorSlice<int> tensor, I64 column) { tensor[0, column] = 9; }

TEST_P(Containers, ACoordinateOutsideItsAxisIsStrayEvenInsideTheBuffer) {
  const Tensor<int> a{queue().zeros<int>(4), {2, 2}};
  for (const std::int64_t column : {2LL, -1LL, 1LL << 32}) {
    const std::string error = error_of([&] { launch<write_past_a_row>(queue(), {1, 1}, a, column); });
    EXPECT_TRUE(contains(error, on_check() ? "containers_test.cpp:" : "no error"));
  }
  launch<write_past_a_row>(queue(), {1, 1}, a, 1);
  EXPECT_EQ(queue().read(a.buffer()), (Values<int>{0, 9, 0, 0}));
}

TEST_P(Containers, ASubscriptTakesACoordinateOfAnyTypeForEachAxis) {
  const Tensor<int> a{queue().zeros<int>(12), {2, 3, 2}};
  const auto body = [](const TensorSlice<int>& tensor) {
    tensor[1, unit_pos(), absolute_pos() % 2] = cast<int>(unit_pos()) + 1;
  };
  kernel("subscripts", body)(queue(), {1, 3}, a);
  EXPECT_EQ(queue().read(a.buffer()), (Values<int>{0, 0, 0, 0, 0, 0, 1, 0, 0, 2, 3, 0}));
}

TEST(Tensors, RefuseWhatDoesNotFit) {
  const Queue queue(Device::open("check"));
  const Buffer<int> six = queue.zeros<int>(6);
  const Tensor<int> a{six, {2, 3}};
  EXPECT_EQ(a.shape(), (Values<std::size_t>{2, 3}));
  EXPECT_EQ(a.strides(), (Dims{3, 1}));
  EXPECT_TRUE(a.is_contiguous());
  EXPECT_FALSE(a.flipped(0).is_contiguous());
  EXPECT_ERROR("shape [2, 4], strides [4, 1] and offset 0 does not fit a buffer of 6", Tensor<int>(six, {2, 4}));
  EXPECT_ERROR("does not fit a buffer of 6", Tensor<int>(six, {2}, {-1}));
  EXPECT_ERROR("does not fit a buffer of 6", Tensor<int>(six, {5}, {1LL << 62}));
  EXPECT_ERROR("cannot have the shape [-1]", Tensor<int>(six, {-1}));
  EXPECT_ERROR("their product is under 2^63", Tensor<int>(six, {1LL << 32, 1LL << 32}, {0, 0}));
  EXPECT_ERROR("shape [2, 3] cannot have the strides [1]", Tensor<int>(six, {2, 3}, {1}));
  EXPECT_ERROR("at most 8 axes", Tensor<int>(six, Values<int>(9, 1)));
  EXPECT_ERROR("[0, 0] is not a permutation", a.permuted({0, 0}));
  EXPECT_ERROR("shape [2, 3] has no axis 2", a.flipped(2));
  EXPECT_ERROR("has no 2 elements from 2 on", a.sliced(1, 2, 2));
  EXPECT_ERROR("cannot be broadcast to [2, 6]", a.broadcast({2, 6}));
  EXPECT_ERROR("cannot be reshaped to [6]: no strides give that order", a.flipped(0).reshaped({6}));
  EXPECT_ERROR("cannot be reshaped to [5]: it must be as large", a.reshaped({5}));
  EXPECT_ERROR("shape [2, 3], strides [3, 1] and offset 0 cannot be vectorized by 2", vectorized(a, 2));
  EXPECT_ERROR("a buffer of 6 elements cannot be vectorized by 4", vectorized(six, 4));
  EXPECT_ERROR("a vector's width is from 1 to 1024, not 0", vectorized(six, 0));
}

TEST_P(Containers, BestWidthFitsTheDeviceLengthsAndStrides) {
  const Device& device = queue().device();
  const unsigned bytes = device.properties().load_bytes;
  const Buffer<float> floats = queue().empty<float>(1024);
  EXPECT_EQ(best_width(device, floats), bytes / 4);
  EXPECT_EQ(best_width(device, queue().empty<f16>(1024), queue().empty<double>(1024)), bytes / 8);
  EXPECT_EQ(best_width(device, floats, floats.slice(0, 6)), 2U);
  EXPECT_EQ(best_width(device, Tensor<float>(floats, {4, 64}, {66, 1})), 2U);
  EXPECT_EQ(best_width(device, Tensor<float>(floats, {32, 32}).permuted({1, 0}), floats), 1U);
}

TEST_P(Containers, Layouts) {
  expect_output<int>(queue(), {13, 11, 6, 21, 13, 16, 3, 13, 1, 0, 0, 8}, [](auto& out) {
    const Layout rows = Layout::row_major({4, 5});
    const Layout window = rows.sliced({2, 3}, {3, 3});
    const Layout diagonal({4}, [](const Coords& at) { return Coords{at[0], at[0]}; });
    out(rows({2, 3})[0], Layout::column_major({4, 5})({3, 2})[0], Layout::strided({4, 5}, {-2, 1}, 9)({3, 3})[0]);
    out(Layout::tiled({4, 5}, {2, 2})({2, 5})[0], rows.permuted({1, 0})({3, 2})[0], diagonal.then(rows)({2})[0] + 4);
    out(Layout::row_major({1, 5}).broadcast({2, 7, 5})({1, 6, 3})[0], window({0, 0})[0]);
    out(window.contains({1, 1}), window.contains({1, 2}), window.contains({-1, 0}), window.flattened().shape()[0] - 1);
  });
}

TEST_P(Containers, ViewsMaskWhatIsOutsideOnEveryDevice) {
  // Each unit sums a window of three, and the writes of the last two fall outside.
  const auto sums = run_on<int>(queue(), {1, 2, 3, 4, 0, 0, 0, 0, -1}, {1, 6}, [](const Slice<int>& a) {
    const View<const int> in(a, Layout::row_major({1, 4}));
    const View<int> out(a.slice(4), Layout::row_major({2, 2}));
    const I32 x = cast<int>(unit_pos());
    const View<const int> window = in.sliced({0, x - 1}, {1, 3});
    out.write({x / 2, x % 2}, window.read({0, 0}, 100) + window.read({0, 1}) + window.permuted({1, 0}).read({2, 0}));
  });
  EXPECT_EQ(sums, (Values<int>{1, 2, 3, 4, 103, 6, 9, 7, -1}));
}

TEST_P(Containers, ViewsOfVectors) {
  const auto values = run_on<int>(queue(), counting<int>(4, 1), {1, 1}, [](const Slice<int>& a) {
    const View pairs(vectorized(a, 2), Layout::row_major({2}));
    const auto reversed = pairs.through(Layout::strided({2}, {-1}, 1));
    reversed[{0}] = pairs.read({0}) + pairs.read({2}) + pairs.broadcast({3, 2})[{2, 0}];
  });
  EXPECT_EQ(values, (Values<int>{1, 2, 2, 4}));
}

Optional<Float2> find_point(Slice<int> a, I32 wanted) {
  for (const auto& i : range(a.size())) {
    if_ (a[i] == wanted) return Float2{cast<float>(i), 0.5};
  }
  return {};
}

void use_optionals(Slice<int> a, Optional<I32> given, Slice<float> results) {
  Output<float> out(results);
  Optional<Float2> found = call<find_point>(a, given.value_or(30));
  out(found.has_value(), found->x, found.value_or({7, 7}).y);
  if_ (given.has_value()) found.reset();
  out(found.has_value());
}

TEST_P(Containers, OptionalsAreChosenAtRunTime) {
  const Buffer<int> a = queue().upload(Values<int>{10, 20, 30});
  const Buffer<float> out = queue().zeros<float>(4);
  const auto result = [&](const Optional<I32>& given) {
    launch<use_optionals>(queue(), {1, 1}, a, given, out);
    return queue().read(out);
  };
  EXPECT_EQ(result({}), (Values<float>{1, 2, 0.5, 1}));
  EXPECT_EQ(result(20), (Values<float>{1, 1, 0.5, 0}));
  EXPECT_EQ(result(25), (Values<float>{0, 0, 7, 0}));
}

struct Nothing {};
struct Circle {
  F32 radius;
};
using Shape = Variant<Nothing, Circle, Float2>;

void measure(Shape given, Slice<float> out) {
  Shape shape;
  if_ (unit_pos() == 1) shape = given;
  if_ (unit_pos() == 2) shape = Float2{2, 5};
  shape.visit([&]<class T>(T& held) {
    if constexpr (std::is_same_v<T, Circle>) out[unit_pos()] = 3 * held.radius * held.radius;
    if constexpr (std::is_same_v<T, Float2>) out[unit_pos()] = held.x * held.y;
  });
  if_ (shape.holds<Nothing>()) out[unit_pos()] = cast<float>(shape.index()) - 1;
}

TEST_P(Containers, VariantsAreChosenAtRunTime) {
  const Buffer<float> out = queue().zeros<float>(3);
  launch<measure>(queue(), {1, 3}, Circle{2}, out);
  EXPECT_EQ(queue().read(out), (Values<float>{-1, 12, 10}));
}

void divide(Slice<const std::uint64_t> numbers, FastDivisor divisor, Slice<std::uint64_t> results) {
  const U64 wide = numbers[unit_pos()];
  const U32 narrow = cast<U32>(wide);
  Output<std::uint64_t>{results.slice(unit_pos() * 6)}(wide / divisor, wide % divisor, Index(narrow) / divisor,
                                                       splat(narrow, 2) % divisor, narrow / FastDivisor(7));
}

TEST_P(Containers, FastDivisionIsExactUpToTheLargestNumbers) {
  const Values<std::uint64_t> numbers = {0, 1, 6, 7, 0x7fffffff, 0x80000000, 0xfffffffe, 0xffffffff, 1ULL << 63, ~0ULL};
  const auto in = queue().upload(numbers);
  const auto out = queue().zeros<std::uint64_t>(numbers.size() * 6);
  for (const std::uint32_t d : {1U, 2U, 3U, 7U, 641U, 65536U, 0x7fffffffU, 0x80000001U, 0xffffffffU}) {
    launch<divide>(queue(), {1, numbers.size()}, in, d, out);
    Values<std::uint64_t> expected;
    for (const std::uint64_t n : numbers) {
      const auto low = static_cast<std::uint32_t>(n);
      expected.insert(expected.end(), {n / d, n % d, low / d, low % d, low % d, low / 7});
    }
    EXPECT_EQ(queue().read(out), expected) << d;
  }
}

TEST_P(Containers, SwizzlesXorOneFieldOntoAnother) {
  const auto offsets = results<unsigned>(queue(), 1024, {4, 256}, [](const Slice<unsigned>& out) {
    out[absolute_pos()] = Swizzle{}(Swizzle{.bits = 3, .base = 4, .shift = 3}(cast<U32>(absolute_pos())));
  });
  for (unsigned i = 0; i < offsets.size(); ++i) ASSERT_EQ(offsets[i], i ^ (i / 128 % 8 * 16)) << i;
}

}  // namespace
