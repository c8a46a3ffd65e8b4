// Values, slices and tensors whose element type is chosen at run time.
#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

DEVICE_SUITE(AnyType);

Any twice(Any x) { return x + x; }

void mix(const Slice<const AnyVec>& in, const Slice<AnyVec>& out, Any addend) {
  const auto staged = shared(in.type(), cube_dim(), in.width());
  staged[unit_pos()] = in[unit_pos()];
  sync_cube();
  AnyVec sum = cast(0, in.type());
  for (const auto& x : staged) sum += x;
  sum *= 2;
  sum[0] = call<twice>(sum[0]);
  out[unit_pos()] = select(sum > 30, max(sum, 1) + addend, 7);
}

template <class T>
Values<T> mixed(const Queue& q) {
  const AnyBuffer in = q.upload(Values<T>{T(1), T(2), T(8), T(4)});
  const AnyBuffer out(q.empty<std::byte>(in.size_bytes()), in.type());
  launch<mix>(q, {1, 2}, vectorized(in, 2), vectorized(out, 2), cast(3.0, in.type()));
  return q.read(out.as<T>());
}

TEST_P(AnyType, OneFunctionServesEachType) {
  EXPECT_EQ(mixed<float>(queue()), (Values<float>{39, 7, 39, 7}));
  EXPECT_EQ(mixed<int>(queue()), (Values<int>{39, 7, 39, 7}));
  EXPECT_EQ(mixed<std::uint8_t>(queue()), (Values<std::uint8_t>{39, 7, 39, 7}));
  EXPECT_EQ(static_cast<float>(mixed<bf16>(queue())[2]), 39);
}

TEST_P(AnyType, MixesWithTypedValues) {
  const auto kernel = [](const Slice<unsigned>& a) {
    const Slice<Any> any = a;
    any[0] = (any[0] << 2) + a[1];
    atomic_sub(any, 1, 1);
    a[2] = reinterpret<unsigned>(reinterpret(any, DType::F32)[2] * 2);
    any[3] = vectorized(any, 2)[0][1] >> cast(1, DType::U8);
  };
  EXPECT_EQ(run_on<unsigned>(queue(), {1, 5, 0x3f800000, 0}, {1, 1}, kernel), (Values<unsigned>{9, 4, 0x40000000, 2}));
}

TEST_P(AnyType, Tensors) {
  const AnyTensor in = Tensor<int>{queue().upload(counting<int>(6)), {2, 3}};
  const Tensor<float> out{queue().empty<float>(6), {3, 2}};
  constexpr auto shifted = [](const TensorSlice<const Any>& from, const TensorSlice<Any>& to) {
    const Index x = absolute_pos(Axis::X), y = absolute_pos(Axis::Y);
    to[y, x] = cast(from.view().read({y + 1, x}, 9), to.type());
  };
  launch<shifted>(queue(), {1, {2, 3}}, in.permuted({1, 0}), out);
  EXPECT_EQ(queue().read(out.buffer()), (Values<float>{1, 4, 2, 5, 9, 9}));
  EXPECT_EQ(in.flipped(1).as<int>().offset(), 2);
  EXPECT_EQ(best_width(queue().device(), in.buffer()), 2U);
  EXPECT_ERROR("the elements are i32, not f32", in.as<float>());
  EXPECT_ERROR("6 bytes are not whole elements of f32", AnyBuffer(queue().empty<std::byte>(6), DType::F32));
  EXPECT_ERROR("not aligned to 4", AnyBuffer(queue().empty<std::byte>(6).slice(1, 4), DType::F32));
}

// clang-format off
TEST(AnyMistakes, NameTheTypes) {
  EXPECT_REFUSED("+ has values of types i32 and f32, which do not mix", Any(a[0]) + F32(1));
  EXPECT_REFUSED("= has values of types i32 and f32", Any x = a[0]; x = F32(1));
  EXPECT_REFUSED("concat has values of types i32 and f32", concat(Any(a[0]), F32(1)));
  EXPECT_REFUSED("has no type: give it one, as in cast(0, type)", Any x = 0; x += a[0]);
  EXPECT_REFUSED("the number 0.5 does not mix with i32", Any(a[0]) * 0.5);
  EXPECT_REFUSED("the number 300 does not fit u8", cast(a[0], DType::U8) + 300);
  EXPECT_REFUSED("the number 2 does not fit bool", cast(a[0], DType::Bool) & 2);
  EXPECT_REFUSED("one i32 is not the size of one u8", reinterpret<std::uint8_t>(Any(a[0])));
}
// clang-format on

}  // namespace
