#include "backends/vulkan/gpu.hpp"

#include <cstdlib>

namespace cubist::backends::vulkan {
namespace {

/// How long work that nobody waits for may lie in an open batch.
constexpr std::chrono::microseconds submission_delay{100};

}  // namespace

Gpu& Gpu::open(const Adapter& adapter) { return *new Gpu(adapter); }

void Gpu::close_at_exit() {
  struct Registry {
    std::mutex mutex;
    std::vector<Gpu*> gpus;
  };
  static auto* const registry = new Registry;
  const std::scoped_lock lock(registry->mutex);
  registry->gpus.push_back(this);
  std::atexit([] {
    for (Gpu* each : registry->gpus) each->close();
  });
}

Gpu::Gpu(const Adapter& described)
    : adapter(described),
      api(create_device(adapter)),
      device_memory(api, adapter, Heap::Side::Device),
      host_memory(api, adapter, Heap::Side::Host) {
  for (std::uint32_t i = 0; i < adapter.queue_count; ++i) {
    api.GetDeviceQueue(api.device, adapter.queue_family, i, &engines_.emplace_back().queue);
  }
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, adapter.capabilities.push_bytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  check(api.CreatePipelineLayout(api.device, &info, nullptr, &layout), "open " + adapter.properties.description);
  timer_ = std::thread(&Gpu::run_timer, this);
}

Recorder& Gpu::take_recorder() {
  const std::scoped_lock lock(mutex_);
  const auto idle = std::ranges::find_if(unused_, [](Recorder* each) { return each->is_done(each->end()); });
  if (idle == unused_.end()) return recorders_.emplace_back(*this, engines_[recorders_.size() % engines_.size()]);
  Recorder& recorder = **idle;
  unused_.erase(idle);
  return recorder;
}

void Gpu::give_back(Recorder& recorder) noexcept {
  if (is_closed_ || !recorder.flush()) return;
  const std::scoped_lock lock(mutex_);
  unused_.push_back(&recorder);
}

std::vector<Recorder*> Gpu::recorders() {
  const std::scoped_lock lock(mutex_);
  std::vector<Recorder*> all;
  all.reserve(recorders_.size());
  for (Recorder& recorder : recorders_) all.push_back(&recorder);
  return all;
}

void Gpu::start_timer() {
  if (timer_is_set_.exchange(true)) return;
  const std::scoped_lock lock(timer_mutex_);
  timer_changed_.notify_one();
}

void Gpu::run_timer() {
  while (!is_closed_) {
    {
      std::unique_lock lock(timer_mutex_);
      timer_changed_.wait(lock, [&] { return timer_is_set_ || is_closed_; });
    }
    std::this_thread::sleep_for(submission_delay);
    timer_is_set_ = false;
    for (Recorder* recorder : recorders()) recorder->flush();
  }
}

bool Gpu::finish_all_work() noexcept {
  if (is_closed_) return false;
  for (Recorder* recorder : recorders()) {
    try {
      recorder->wait(recorder->end());
    } catch (const Error&) {
      continue;
    }
  }
  return true;
}

void Gpu::close() noexcept {
  if (!finish_all_work()) return;
  {
    const std::scoped_lock lock(timer_mutex_);
    is_closed_ = true;
  }
  timer_changed_.notify_one();
  timer_.join();
}

}  // namespace cubist::backends::vulkan
