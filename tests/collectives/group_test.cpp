// Each test holds for any number of members.

#include <cubist/cubist.hpp>
#include <cubist/group.hpp>

#include "support/devices.hpp"

#ifdef CUBIST_TEST_MPI
#include <cubist/mpi.hpp>
#endif

namespace {

using namespace cubist;

#include "guide.inc"

class Groups : public test::OnDevice {
#ifdef CUBIST_TEST_MPI
public:
  static bool has_ranks() { return std::getenv("CUBIST_TEST_RANKS") != nullptr; }
  static void SetUpTestSuite() {
    EXPECT_ERROR("only between MPI_Init and MPI_Finalize", mpi_group(Queue(Device::open("check"))));
    if (has_ranks()) MPI_Init(nullptr, nullptr);
  }
  static void TearDownTestSuite() {
    if (has_ranks()) MPI_Finalize();
  }
#endif

protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!has_device()) return;
#ifdef CUBIST_TEST_MPI
    if (has_ranks()) group_ = mpi_group(queue());
#endif
    if (!group_) join_by_nccl();
  }

  const Group& group() const { return *group_; }
  int rank() const { return group_->rank(); }
  int size() const { return group_->size(); }

  /// `first`, `first + 1` and so on.
  template <class T>
  Buffer<T> counting(int first, int count) const {
    std::vector<T> values;
    values.reserve(count);
    for (int i = 0; i < count; ++i) values.push_back(T(first + i));
    return queue().upload(values);
  }

  template <class T>
  void expect_each(const Buffer<T>& buffer, const auto& expected) const {
    group().wait();
    const std::vector<T> values = queue().read(buffer);
    for (int j = 0; j < std::ssize(values); ++j) {
      ASSERT_EQ(static_cast<double>(values[j]), static_cast<double>(T(expected(j)))) << name(dtype_of<T>) << " " << j;
    }
  }

  template <class T>
  void expect_combinations() const {
    const Buffer<T> in = counting<T>(rank(), 5);
    const Buffer<T> out = queue().empty<T>(5);
    const int n = size();
    group().all_reduce(in, out);
    expect_each(out, [&](int j) { return n * (n - 1) / 2 + j * n; });
    group().all_reduce(in, out, Combine::Min);
    expect_each(out, [](int j) { return j; });
    group().all_reduce(in, out, Combine::Product);
    expect_each(out, [&](int j) { return n == 1 ? j : j * (j + 1) * (j + 2); });
    group().all_reduce(in, in, Combine::Max);
    expect_each(in, [&](int j) { return j + n - 1; });
  }

private:
  void join_by_nccl() {
    if (GetParam() != "cuda") GTEST_SKIP() << "this needs mpirun, or NCCL on cuda";
    const std::string problem = test::error_of([&] { group_ = Group::nccl(queue(), NcclId::create(), 0, 1); });
    if (group_) return;
    ASSERT_FALSE(test::is_required("nccl")) << problem;
    GTEST_SKIP() << problem;
  }

  std::optional<Group> group_;
};
INSTANTIATE_TEST_SUITE_P(, Groups, testing::Values("cuda", "cpu", "check"),
                         [](const auto& test) { return test.param; });

TEST_P(Groups, CombineEachType) {
  expect_combinations<float>();
  expect_combinations<double>();
  expect_combinations<std::int64_t>();
  expect_combinations<std::int16_t>();
  expect_combinations<std::uint8_t>();
  expect_combinations<bf16>();
}

TEST_P(Groups, NarrowIntegersWrap) {
  const Buffer<std::uint8_t> bytes = queue().upload(std::vector<std::uint8_t>(1000, 200));
  group().all_reduce(bytes, bytes);
  expect_each(bytes, [&](int) { return 200 * size(); });
}

TEST_P(Groups, MeansDoNotOverflow) {
  const Buffer<f16> large = queue().upload(std::vector(3, f16(60000)));
  group().all_reduce(large, large, Combine::Mean);
  expect_each(large, [](int) { return 60000; });
  const Buffer<c32> complex = queue().upload(std::vector{c32(2, static_cast<float>(rank()))});
  group().all_reduce(complex, complex, Combine::Mean);
  EXPECT_EQ(queue().read(complex)[0].imag(), static_cast<float>(size() - 1) / 2);
}

TEST_P(Groups, ScatterAndGatherOverTheirInputs) {
  const int n = size();
  const Buffer<int> whole = counting<int>(rank(), 4 * n);
  const Buffer<int> share = whole.slice(0, 4);
  group().reduce_scatter(whole, share);
  expect_each(share, [&](int j) { return n * (n - 1) / 2 + (4 * rank() + j) * n; });
  group().all_gather(share, whole);
  expect_each(whole, [&](int j) { return n * (n - 1) / 2 + j * n; });

  const Buffer<f16> narrow = queue().empty<f16>(2);
  group().reduce_scatter(counting<f16>(rank(), 2 * n), narrow, Combine::Max);
  expect_each(narrow, [&](int j) { return n - 1 + 2 * rank() + j; });
}

TEST_P(Groups, ReduceIntoAShiftedInput) {
  const Buffer<int> values = counting<int>(0, 9);
  group().all_reduce(values.slice(0, 8), values.slice(1, 8));
  expect_each(values.slice(1, 8), [&](int j) { return j * size(); });
}

TEST_P(Groups, Broadcast) {
  const Buffer<double> values = rank() == size() - 1 ? counting<double>(7, 100'000) : queue().empty<double>(100'000);
  group().broadcast(values, size() - 1);
  expect_each(values, [](int j) { return 7 + j; });
}

TEST_P(Groups, PassRoundARingInPlace) {
  const int before = (rank() + size() - 1) % size();
  const Buffer<int> values = counting<int>(rank(), 300'000);
  group().exchange({{values, (rank() + 1) % size()}}, {{values, before}});
  expect_each(values, [&](int j) { return before + j; });
}

TEST_P(Groups, FollowAnotherQueuesWork) {
  const Queue other(queue().device());
  const Buffer<float> values = other.empty<float>(1 << 20);
  other.fill(values, 2);
  average(group(), values);
  EXPECT_EQ(other.read(values).back(), 2);
}

TEST_P(Groups, SendAndReceiveTheSameLength) {
  if (size() < 2) GTEST_SKIP() << "this needs two members";
  const Buffer<int> values = counting<int>(10 * rank(), 4);
  if (rank() == 0) {
    for (const std::size_t count : {4, 3, 4}) group().send(values.slice(0, count), 1);
  } else if (rank() == 1) {
    group().receive(values, 0);
    expect_each(values, [](int j) { return j; });
    EXPECT_ERROR("member 0 sent fewer than 4 elements", group().receive(values, 0));
    EXPECT_ERROR("MPI could not exchange: MPI_ERR_TRUNCATE", group().receive(values.slice(0, 2), 0));
  }
}

TEST_P(Groups, RefuseBadArgumentsAndGoOn) {
  const Buffer<int> a = counting<int>(0, 4);
  const Buffer<bool> flags = queue().zeros<bool>(4);
  const Buffer<int> foreign = Queue(Device::open(on_check() ? "cpu" : "check")).zeros<int>(4);
  EXPECT_ERROR("all_reduce takes buffers of one type, not i32 and bool", group().all_reduce(a, flags));
  EXPECT_ERROR("all_reduce needs 3 elements beside 3, not 4", group().all_reduce(a, a.slice(0, 3)));
  EXPECT_ERROR("elements beside 4, not 1", group().all_gather(a, a.slice(0, 1)));
  EXPECT_ERROR("cannot take the mean of i32", group().all_reduce(a, a, Combine::Mean));
  EXPECT_ERROR("cannot take the sum of bool", group().all_reduce(flags, flags));
  EXPECT_ERROR("has no member 9", group().broadcast(a, 9));
  EXPECT_ERROR("has no member -1", group().send(a, -1));
  EXPECT_ERROR("the output", group().all_reduce(a, foreign));
  EXPECT_ERROR("must receive from itself", group().send(a, rank()));
  EXPECT_ERROR("receives overlap", group().exchange({{a, rank()}, {a, rank()}}, {{a, rank()}, {a, rank()}}));
  EXPECT_ERROR("cannot use a group on", queue().capture([&] { group().broadcast(a, 0); }));
  group().all_reduce(Buffer<int>(), Buffer<int>());
  group().all_reduce(a, a);
  expect_each(a, [&](int j) { return j * size(); });
}

TEST(Nccl, RefusesOtherDevicesAndRanks) {
  const Queue queue(Device::open("check"));
  EXPECT_ERROR("NCCL needs a queue on a CUDA device, not on check", Group::nccl(queue, {}, 0, 1));
  EXPECT_ERROR("a group of 2 has no member 2", Group::nccl(queue, {}, 2, 2));
}

}  // namespace
