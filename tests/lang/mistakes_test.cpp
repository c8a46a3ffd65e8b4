// Each mistake that tracing finds names the user's line, what was wrong and the fix.
#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

Vec<float> floats(int width) { return splat<float>(1, width); }

// Each check stays on one line, since it expects its own.
// clang-format off

TEST(Mistakes, InLiterals) {
  EXPECT_REFUSED("the number 300 does not fit u8", cast<std::uint8_t>(a[0]) + 300);
  EXPECT_REFUSED("the number -129 does not fit i8", I8(-129));
  EXPECT_REFUSED("the number -200 does not fit u8", U8(-200));
  EXPECT_REFUSED("the number 2147483648 does not fit i32", a[0] = 2147483648U);
  EXPECT_REFUSED("the number 1e+300 does not fit f32", F32(1e300));
  EXPECT_REFUSED("the number 70000 does not fit f16", F16(70000));
  EXPECT_REFUSED("the number 500 does not fit e4m3", Val<e4m3>(500));
  EXPECT_REFUSED("does not fit this launch's Index, which is u32", absolute_pos() * 5000000000);
  EXPECT_ERROR("the number -1 does not fit u32", U32(-1L));
}

TEST(Mistakes, InTypes) {
  EXPECT_REFUSED("sqrt takes floats or complex numbers, not i32: cast", sqrt(a[0]));
  EXPECT_REFUSED("% takes integers, not f32", F32(1) % 2);
  EXPECT_REFUSED("& takes bools or integers, not f64", F64 x; x &= 1);
  EXPECT_REFUSED("+ takes integers or floats or complex numbers, not e4m3", Val<e4m3>(1) + 1);
  EXPECT_REFUSED("< or > takes integers or floats, not c32", cast<int>(C32(1) < C32(2)));
  EXPECT_REFUSED("dp4a takes i32, not i64", dp4a(I64(1), 2, 3));
  EXPECT_REFUSED("plane_all takes bools, not i32", plane_all(a[0]));
  EXPECT_REFUSED("a bool has no bits to reinterpret", reinterpret<std::uint8_t>(a[0] > 0));
  EXPECT_REFUSED("i32 has 4 bytes, which do not make whole values of f64", reinterpret<double>(a[0]));
  EXPECT_REFUSED("other bytes cannot be reinterpreted as bools", reinterpret<bool>(a));
}

TEST(Mistakes, InWidths) {
  EXPECT_REFUSED("+ has vectors of widths 2 and 4", floats(2) + floats(4));
  EXPECT_REFUSED("a vector of width 4 cannot be assigned to one of width 2", Vec<float> v = floats(2); v = splat<float>(1, 4));
  EXPECT_REFUSED("a vector of width 4 cannot be assigned to one of width 2", vectorized(a, 2)[0] = splat<int>(1, 4));
  EXPECT_REFUSED("a vector's width is from 1 to 1024, not 0", splat<float>(1, 0));
  EXPECT_REFUSED("a vector of width 4 has no component 4", floats(4)[4]);
  EXPECT_REFUSED("a vector of width 4 has no component -1", floats(4)[-1]);
  EXPECT_REFUSED("a vector of width 4 has no 2 components from 3 on", extract(floats(4), 3, 2));
  EXPECT_REFUSED("a vector of width 3 cannot be cast to it", cast<e2m1x2>(floats(3)));
  EXPECT_REFUSED("the returns differ in a vector's width", returning<Vec<float>>([&] { if_ (a[0] > 0) return floats(2); return floats(4); }));
  EXPECT_REFUSED("this vector's width is unclear", Vec<float> v = 0; if (v.width() == 1) v = splat<float>(1, 2));
}

TEST(Mistakes, InMemory) {
  EXPECT_REFUSED("an array has from 0 to 2147483647 bytes, not -1 elements of 4", shared<float>(-1));
  EXPECT_REFUSED("not 1073741824 elements of 4", local<float>(1 << 30));
  EXPECT_REFUSED("an alignment is a power of two up to 65536, not 48", shared<float>(4, Alignment{48}));
  EXPECT_REFUSED("an atomic op needs an element of a buffer or of shared memory", I32 x; atomic_add(x, 1));
  EXPECT_REFUSED("an atomic op needs an element of a buffer or of shared memory", atomic_add(local<int>(2), 0, 1));
  EXPECT_REFUSED("atomic_or takes integers, not f32", atomic_or(shared<float>(2), 0, 1));
  EXPECT_REFUSED("an atomic load cannot release", atomic_load(a, 0, Order::Release));
  EXPECT_REFUSED("an atomic store cannot acquire", atomic_store(a, 0, 1, Order::Acquire));
  const Slice<int> captured;
  EXPECT_REFUSED("A buffer cannot be a global or a capture", captured[0] = 1);
  EXPECT_REFUSED("a slice cannot be returned from here", returning<Slice<int>>([&] { return a; }));
}

I32 recurse(I32 n) { return call<recurse>(n); }
I32 deepen(I32 n, int depth) { return call<deepen>(n, depth + 1); }
void count_on_the_host(int& count) { ++count; }
void nest(const I32& n, int depth) { if_ (n > 0) {} else nest(n, depth + 1); }
void countdown(const I32& n) { if_ (n == 0) return; countdown(n - 1); sync_cube(); }
void use(Slice<int>) {}

TEST(Mistakes, InControlFlow) {
  EXPECT_REFUSED("a range's step cannot be 0", range(0, a[0], 0));
  EXPECT_REFUSED("a step of 256 does not fit u8", range(0, U8(9), 256));
  EXPECT_REFUSED("switch_ has the case 2 twice", switch_(a[0], {2, 1, 2}, [](int) {}));
  EXPECT_REFUSED("the number -1 does not fit u32", switch_(unit_pos(), {-1}, [](int) {}));
  EXPECT_REFUSED("changes comptime state through a reference", int count = 0; call<count_on_the_host>(count));
  EXPECT_REFUSED("A buffer cannot be a global or a capture", call<use>({}));
  EXPECT_REFUSED("A host loop is unrolled, and if_ cannot end it", while (true) { if_ (a[0] > 0) break; });
  EXPECT_TRUE(contains(refusal([](const Slice<int>& a) { recurse(a[0]); }), "recurse calls itself, and a device has no recursion"));
  EXPECT_TRUE(contains(refusal([](const Slice<int>& a) { deepen(a[0], 0); }), "calls nest more than 32 deep"));
  EXPECT_TRUE(contains(refusal([](const Slice<int>& a) { nest(a[0], 0); }), "device blocks nest more than 240 deep"));
  EXPECT_TRUE(contains(refusal([](const Slice<int>& a) { countdown(a[0]); }), "if_ cannot end a recursion"));
}

TEST(Mistakes, InPlanesTextAndAddresses) {
  EXPECT_REFUSED("a plane of 32 has no lane 32", plane_broadcast(a[0], 32));
  EXPECT_REFUSED("print has 2 fields for 1 values", print("{} {{}} {:x}", a[0]));
  EXPECT_REFUSED("print's text has an unmatched brace: write {{ or }}", print("{", a[0]));
  EXPECT_REFUSED("the PTX names %2, but has only 2 results and operands", inline_ptx<I32>("add.s32 %0, %1, %2;", a[0]));
  EXPECT_REFUSED("the results of inline PTX are device values", inline_ptx<Slice<int>>("mov.u64 %0, 0;"));
  EXPECT_REFUSED("a swizzle of 3 bits from bit 27 cannot shift by 3 in u32", Swizzle{3, 27, 3}(unit_pos()));
  EXPECT_ERROR("a FastDivisor is from 1 to 2^32 - 1, not 0", FastDivisor(0));
}

TEST(Mistakes, InViews) {
  EXPECT_REFUSED("1 coordinates are given where 2 are needed", View(a, Layout::row_major({2, 4}))[{1}]);
  EXPECT_REFUSED("these 2 coordinates have no axis 2", Coords{1, 2}[2]);
  EXPECT_REFUSED("names each of its 2 axes once", Layout::row_major({2, 4}).permuted({1, 1}));
  EXPECT_REFUSED("2 axes cannot be broadcast to 1", Layout::row_major({2, 4}).broadcast({4}));
  EXPECT_REFUSED("must give one coordinate, not 2", View(a, Layout({2, 4}, [](const Coords& at) { return at; }))[{0, 0}]);
  EXPECT_REFUSED("a tensor of rank 0 has no axis 0", TensorSlice<int>().shape(0));
}

// clang-format on

TEST(Mistakes, OutsideAKernel) {
  EXPECT_ERROR("this works only in a kernel, which is run by launch", F32(1) + 2);
  EXPECT_ERROR("mistakes_test.cpp:", unit_pos());
  EXPECT_ERROR("the type is i32, but must be one of f32, f64", with_type<float, double>(DType::I32, []<class T>() {}));
}

TEST(Mistakes, InAnEndlessChainOfWidths) {
  const auto body = [](const Slice<int>&) {
    std::vector<Vec<float>> chain(70, 0);
    for (std::size_t i = 1; i < chain.size(); ++i) chain[i - 1] += chain[i];
    chain.back() += floats(2);
  };
  EXPECT_TRUE(contains(refusal(body), "do not settle: give them one with splat"));
}

void count_bytes(Slice<const double> numbers, Slice<unsigned> out) {
  out[0] = cast<unsigned>(reinterpret<std::uint8_t>(numbers).size());
}

TEST(Mistakes, InSplittingABufferPastItsIndex) {
  const Queue queue(Device::open("cpu"));
  const Buffer<unsigned> out = queue.zeros<unsigned>(1);
  // Only its length is used, so its 2 GiB are never touched.
  const Buffer<double> numbers = queue.empty<double>(1 << 28);
  launch<count_bytes>(queue, {1, 1}, numbers.slice(1, numbers.size() - 1), out);
  EXPECT_EQ(queue.read(out)[0], (1U << 31) - 8);
  EXPECT_ERROR("has 2^31 elements or more", launch<count_bytes>(queue, {1, 1}, numbers, out); queue.wait());
}

TEST(Mistakes, WithValuesThatOutliveTheirKernel) {
  std::optional<I32> kept;
  EXPECT_EQ(refusal([&](const Slice<int>& a) { kept.emplace(a[0]); }), "no error");
  EXPECT_REFUSED("made in another trace, or an earlier run of this one", a[0] = *kept);
  const auto takes_a_number = kernel("takes_a_number", [](const I32&) {});
  EXPECT_ERROR("was made inside a kernel", takes_a_number(Queue(Device::open("check")), {1, 1}, *kept));
}

TEST(Mistakes, DoNotEndTheProgramWhenADestructorMeetsThem) {
  struct Barrier {
    ~Barrier() { sync_cube(); }
  };
  const auto body = [](const Slice<int>& a) {
    const Barrier at_the_end;
    if_ (a[0] > 0) return;
    a[1] = 1;
  };
  EXPECT_TRUE(contains(refusal(body), "A jump under if_ can leave only a device loop or the kernel"));
}

TEST(Mistakes, LetTheUsersOwnExceptionThroughOutsideDeviceBlocks) {
  EXPECT_THROW(refusal([](const Slice<int>&) { throw std::invalid_argument("comptime"); }), std::invalid_argument);
  EXPECT_EQ(refusal([](const Slice<int>& a) { a[0] = 1; }), "no error");
}

}  // namespace
