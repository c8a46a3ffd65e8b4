// Living beside another library on CUDA. The driver's own calls play that library.
#include "backends/cuda/api.hpp"
#include "kernels.hpp"

namespace cubist::test {
namespace {

namespace cuda = backends::cuda;

class Beside : public OnDevice {
protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped() || HasFailure()) return;
    cuda::ContextHandle context = nullptr;
    cuda::check(cuda::api().retain_primary_context(&context, 0), "open");
    scope_.emplace(cuda::api(), context);
    cuda::check(cuda::api().create_stream(&stream_, cuda::non_blocking_stream), "create");
  }
  void TearDown() override {
    if (stream_) cuda::api().destroy_stream(stream_);
  }

  std::optional<cuda::ContextScope> scope_;
  cuda::StreamHandle stream_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, Beside, testing::Values("cuda"), [](const auto& test) { return test.param; });

struct CountingAllocator : Allocator {
  void* allocate(std::size_t bytes) override {
    cuda::DevicePointer pointer = 0;
    live += cuda::api().allocate(&pointer, bytes) == cuda::Result::Success ? 1 : 0;
    return reinterpret_cast<void*>(pointer);
  }
  void release(void* pointer) noexcept override {
    cuda::api().synchronize_context();
    cuda::api().free(reinterpret_cast<cuda::DevicePointer>(pointer));
    --live;
  }
  int live = 0;
};

TEST_P(Beside, AQueueTakesItsMemoryFromTheOthersAllocator) {
  const auto allocator = std::make_shared<CountingAllocator>();
  const Queue q = Queue::borrow(queue().device(), stream_, allocator);
  const std::size_t pooled = q.device().memory().buffers;
  {
    const auto x = q.upload(count_up(64));
    slow_increment(q, x, x);
    EXPECT_EQ(allocator->live, 1);
    EXPECT_EQ(q.device().memory().buffers, pooled);
    EXPECT_EQ(queue().read(x), count_up(64, 1));
    EXPECT_THROW(q.empty<char>(std::size_t{1} << 50), OutOfMemory);
  }
  EXPECT_EQ(allocator->live, 0);
  EXPECT_EQ(q.native(), stream_);
}

TEST_P(Beside, AFirstLaunchJoinsTheOthersCapture) {
  const auto x = queue().upload(count_up(64));
  slow_increment(queue(), x, x);
  const auto fresh =
      kernel("fresh", [](Slice<const unsigned> in, Slice<unsigned> out) { out[unit_pos()] = 2 * in[unit_pos()]; });
  Buffer<unsigned> scratch;

  cuda::check(cuda::api().begin_capture(stream_, cuda::CaptureMode::Global), "capture");
  {
    const Queue q = Queue::borrow(queue().device(), stream_);
    scratch = q.zeros<unsigned>(123456).slice(0, 64);
    fresh(q, {1, 64}, x, scratch);
    q.replay(q.capture([&] { q.copy(scratch, x); }));
    EXPECT_ERROR("while another library is capturing its stream", q.read(x));
    EXPECT_ERROR("while another library is capturing its stream", q.wait());
  }
  cuda::GraphHandle graph = nullptr;
  cuda::ExecutableHandle executable = nullptr;
  cuda::check(cuda::api().end_capture(stream_, &graph), "end the capture");
  cuda::check(cuda::api().instantiate(&executable, graph, 0), "instantiate");

  EXPECT_EQ(queue().read(x)[1], 2U);
  for (int i = 0; i < 2; ++i) cuda::check(cuda::api().launch_executable(executable, stream_), "replay");
  cuda::check(cuda::api().synchronize_stream(stream_), "wait");
  EXPECT_EQ(queue().read(x)[1], 8U);
  cuda::api().destroy_executable(executable);
  cuda::api().destroy_graph(graph);
}

void stray(Slice<unsigned> out, Index at) {
  const auto scope = unchecked();
  out[at] = 1;
}

// In a process of its own, since a fault ends the context.
TEST_P(Beside, AFaultSurfacesAtEveryLaterWait) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault = [&] {
    const auto x = queue().zeros<unsigned>(4);
    launch<stray>(queue(), {1, 1}, x, std::size_t{1} << 40);
    const bool thrown = contains(error_of([&] { queue().read(x); }), "ILLEGAL_ADDRESS") &&
                        contains(error_of([&] { queue().wait(); }), "ILLEGAL_ADDRESS");
    std::exit(thrown ? 0 : 1);
  };
  EXPECT_EXIT(fault(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace cubist::test
