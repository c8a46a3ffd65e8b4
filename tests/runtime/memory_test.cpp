// The pool, transfers, and other libraries' memory.
#include <algorithm>
#include <thread>

#include <cubist/dlpack.hpp>

#include "kernels.hpp"

namespace cubist::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

class Pool : public OnDevice {
protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped() || HasFailure()) return;
    device().trim_memory();
    if (on_check()) GTEST_SKIP() << "the check device never reuses memory";
  }
  void TearDown() override {
    if (!has_device()) return;
    device().limit_memory(SIZE_MAX);
    device().trim_memory();
  }
  const Device& device() const { return queue().device(); }
};
INSTANTIATE_TEST_SUITE_P(, Pool, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

DEVICE_SUITE(Transfers);

TEST_P(Pool, CountsReusesAndTrims) {
  const MemoryStatistics before = device().memory();
  for (int i = 0; i < 100; ++i) {
    const auto x = queue().zeros<char>(mebibyte - i);
    EXPECT_EQ(device().memory().buffers, before.buffers + 1);
    EXPECT_EQ(device().memory().used_bytes, before.used_bytes + mebibyte);
  }
  EXPECT_EQ(device().memory().driver_allocations, before.driver_allocations + 1);
  EXPECT_EQ(device().memory().reserved_bytes, before.reserved_bytes + mebibyte);
  device().trim_memory();
  EXPECT_EQ(device().memory().reserved_bytes, before.reserved_bytes);
}

TEST_P(Pool, StaysFlatAsThreadsAndQueuesComeAndGo) {
  const std::size_t before = device().memory().reserved_bytes;
  for (int i = 0; i < 200; ++i) {
    std::thread([&] {
      const Queue q(device());
      q.fill(q.empty<char>(64 * mebibyte).slice(0, 16), 1);
      q.wait();
    }).join();
  }
  EXPECT_EQ(device().memory().reserved_bytes, before + 64 * mebibyte);
}

TEST_P(Pool, DoesNotHoardAsSizesGrow) {
  for (std::size_t size = mebibyte; size < 120 * mebibyte; size += size / 16) queue().empty<char>(size);
  EXPECT_LE(device().memory().reserved_bytes, 2 * 124 * mebibyte) << "twice the largest block";
}

TEST_P(Pool, KeepsManyLiveBuffersApart) {
  std::vector<Buffer<char>> live(65538);
  std::vector<char*> starts;
  starts.reserve(live.size());
  for (Buffer<char>& buffer : live) starts.push_back((buffer = queue().empty<char>(200)).native());
  std::ranges::sort(starts);
  EXPECT_EQ(std::adjacent_find(starts.begin(), starts.end(), [](char* a, char* b) { return b < a + 200; }),
            starts.end());
}

TEST_P(Pool, GivesSpareBlocksUpBeforeItRunsOut) {
  const std::size_t unit = std::min(mebibyte, properties().max_buffer_bytes / 1024);
  device().limit_memory(1024 * unit);
  for (const std::size_t size : {300, 200, 100, 50, 25}) queue().empty<char>(size * unit);
  EXPECT_EQ(queue().empty<char>(900 * unit).size(), 900 * unit);
  device().limit_memory(1000 * unit);
  EXPECT_EQ(queue().empty<char>(999 * unit).size(), 999 * unit) << "padding must not count against it";
  EXPECT_LE(device().memory().reserved_bytes, 1000 * unit);
}

TEST_P(Transfers, GoOnAfterRunningOutOfMemory) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(4));
  EXPECT_THROW(q.empty<char>(q.device().properties().memory_bytes * 2), OutOfMemory);
  EXPECT_THROW(q.empty<double>(SIZE_MAX / 4), OutOfMemory);
  q.device().limit_memory(mebibyte);
  EXPECT_ERROR("cannot allocate 2097152 bytes on " + q.device().name(), q.empty<char>(2 * mebibyte));
  q.device().limit_memory(SIZE_MAX);
  add(q, x, x, 1);
  EXPECT_EQ(q.read(x), count_up(4, 1));
}

TEST_P(Transfers, RefuseABufferOverTheDevicesLimit) {
  const std::size_t limit = std::min(properties().max_buffer_bytes, properties().memory_bytes * 2);
  const std::string error = error_of([&] { queue().empty<char>(limit + 1); });
  EXPECT_TRUE(contains(error, std::to_string(limit + 1) + " bytes"));
  if (limit == properties().max_buffer_bytes) {
    EXPECT_TRUE(contains(error, "a buffer there has at most " + std::to_string(limit)));
  }
}

TEST_P(Pool, StagesAnyAmountInBoundedMemory) {
  Words data(16 * mebibyte);
  for (unsigned i = 0; i < 80; ++i) {
    data.front() = data.back() = i;
    const auto x = queue().upload(data);
    if (i % 40 == 39) {
      EXPECT_TRUE(queue().read(x) == data);
    }
  }
  EXPECT_LE(device().memory().staging_bytes, 64 * mebibyte);
  EXPECT_LE(device().memory().reserved_bytes, 128 * mebibyte);
}

TEST_P(Transfers, MoveEveryByteAtAnySize) {
  const Queue& q = queue();
  for (const std::size_t count :
       {std::size_t{1}, mebibyte / 2 - 1, mebibyte / 2 + 1, 2 * mebibyte + 1, 9 * mebibyte + 3}) {
    if (on_check() && count > mebibyte) continue;
    const Words data = count_up(count, 5);
    EXPECT_TRUE(q.read(q.upload(data)) == data);

    const Pinned<unsigned> pinned = q.device().pinned<unsigned>(count);
    std::copy(data.begin(), data.end(), pinned.begin());
    const auto x = q.upload(pinned);
    std::ranges::fill(pinned, 0);
    q.read(x, pinned);
    EXPECT_TRUE(std::equal(data.begin(), data.end(), pinned.begin()));
  }
}

TEST_P(Transfers, WorkInPlaceOnParts) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(8));
  q.write(x.slice(1, 2), Words{70, 80});
  q.fill(x.slice(7, 1), 9);
  q.copy(x.slice(0, 4), x.slice(2, 4));
  EXPECT_EQ(q.read(x), (Words{0, 70, 0, 70, 80, 3, 6, 9}));

  using Odd = std::array<char, 3>;
  const auto odd = q.zeros<Odd>(7);
  q.fill(odd.slice(1, 5), {1, 2, 3});
  EXPECT_EQ(q.read(odd), (std::vector<Odd>{{}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}, {}}));
  const auto wide = q.empty<double>(5);
  q.fill(wide, 0.1);
  EXPECT_EQ(q.read(wide), std::vector<double>(5, 0.1));
}

TEST_P(Transfers, ReadAsynchronouslyWhatTheBufferHeldThen) {
  const Queue& q = queue();
  const auto x = q.upload(count_up(64));
  Words ordinary(64);
  const Pinned<unsigned> pinned = q.device().pinned<unsigned>(64);
  const auto y = q.empty<unsigned>(64);
  slow_increment(q, x, y);
  const Reading first = q.read_async(y, ordinary);
  add(q, y, y, 10);
  const Reading second = q.read_async(y, pinned);
  q.fill(y, 0);
  first.wait();
  second.wait();
  EXPECT_TRUE(first.ready() && second.ready());
  EXPECT_EQ(ordinary, count_up(64, 1));
  EXPECT_EQ(Words(pinned.begin(), pinned.end()), count_up(64, 11));
}

TEST_P(Transfers, CopyBetweenDevices) {
  const Queue& q = queue();
  const Queue other(other_than(q.device()));
  const auto here = q.upload(count_up(64));
  const auto there = other.empty<unsigned>(64);
  slow_increment(q, here, here);
  other.copy(here, there);
  add(other, there, there, 1);
  other.copy(there, here);
  EXPECT_EQ(q.read(here), count_up(64, 2));
  EXPECT_ERROR("neither buffer is on the queue's device", q.copy(there, there));
}

TEST(Borrowing, WorksInPlaceOnTheCpu) {
  const Queue q(Device::open("cpu"));
  Words mine = count_up(5);
  const auto x = q.device().borrow(mine.data(), mine.size());
  add(q, x, x, 2);
  q.wait();
  EXPECT_EQ(mine, count_up(5, 2));
  EXPECT_ERROR("at a null pointer", q.device().borrow(static_cast<float*>(nullptr), 1));
  EXPECT_ERROR("not aligned to 4 bytes",
               q.device().borrow(reinterpret_cast<float*>(reinterpret_cast<char*>(mine.data()) + 1), 1));
}

TEST_P(Transfers, ShareTensorsThroughDlpack) {
  const Queue& q = queue();
  const std::size_t before = q.device().memory().buffers;
  if (GetParam() == "vulkan" || GetParam() == "webgpu") {
    EXPECT_ERROR("DLPack cannot describe the memory of", to_dlpack(q, Tensor<unsigned>(q.upload(count_up(6)), {2, 3})));
  } else {
    DLManagedTensor* shared = to_dlpack(q, Tensor<unsigned>(q.upload(count_up(6)), {2, 3}).flipped(1).permuted({1, 0}));
    const DLTensor& seen = shared->dl_tensor;
    EXPECT_EQ(std::vector({seen.shape[0], seen.shape[1], seen.strides[0], seen.strides[1]}),
              (std::vector<std::int64_t>{3, 2, -1, 3}));
    EXPECT_EQ(device_of(*shared).name(), on_check() ? "cpu" : q.device().name());
    EXPECT_ERROR("type code 1 with 32 bits and 1 lanes, which is not f32", from_dlpack<float>(q.device(), shared));
    if (q.device().properties().is_gpu) {
      EXPECT_ERROR("which is not cpu", from_dlpack<unsigned>(Device::open("cpu"), shared));
    }

    const Tensor<unsigned> back = from_dlpack<unsigned>(q.device(), shared);
    EXPECT_EQ(back.buffer().native() + back.offset(), seen.data);
    EXPECT_EQ(back.offset(), 2);
    EXPECT_EQ(back.strides(), (Dims{-1, 3}));
    EXPECT_EQ(q.read(back.buffer()), count_up(6));
    EXPECT_EQ(q.device().memory().buffers, before + 1);
  }
  EXPECT_EQ(q.device().memory().buffers, before);
}

TEST(Dlpack, TakesCompactAndEmptyTensorsAndRefusesBrokenOnes) {
  const Device cpu = Device::open("cpu");
  std::array<float, 7> data{};
  std::array<std::int64_t, 2> shape{2, 3};
  DLManagedTensor tensor{{data.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 4}, nullptr, nullptr};
  EXPECT_EQ(from_dlpack<float>(cpu, &tensor).strides(), (Dims{3, 1}));
  EXPECT_EQ(from_dlpack<float>(cpu, &tensor).buffer().native(), &data[1]);
  shape = {0, 3};
  EXPECT_EQ(from_dlpack<float>(cpu, &tensor).size(), 0U);
  shape = {-1, 3};
  EXPECT_ERROR("an extent of -1", from_dlpack<float>(cpu, &tensor));
  shape = {INT64_MAX, 3};
  EXPECT_ERROR("reaches over 2^63 elements", from_dlpack<float>(cpu, &tensor));
  EXPECT_ERROR("is null", from_dlpack<float>(cpu, nullptr));
}

TEST(Dlpack, ViewsATensorOfAnyTypeAndKeepsItsOwner) {
  const Device cpu = Device::open("cpu");
  auto data = std::make_shared<std::array<short, 6>>();
  const std::weak_ptr<void> watched = data;
  std::int64_t shape = 3;
  std::int64_t stride = -2;
  DLTensor tensor{&data->back(), {kDLCPU, 0}, 1, dlpack_type(DType::I16), &shape, &stride, 0};
  AnyTensor view = view_dlpack(cpu, tensor, std::move(data));
  EXPECT_EQ(view.as<short>().buffer().native() + view.offset(), tensor.data);
  EXPECT_FALSE(watched.expired());
  view = {};
  EXPECT_TRUE(watched.expired());
  tensor.data = nullptr;
  EXPECT_ERROR("of shape [3] has no data", view_dlpack(cpu, tensor));
  tensor.dtype = {kDLInt, 128, 1};
  EXPECT_ERROR("no type for DLPack's code 0 with 128 bits and 1 lanes", view_dlpack(cpu, tensor));
}

}  // namespace
}  // namespace cubist::test
