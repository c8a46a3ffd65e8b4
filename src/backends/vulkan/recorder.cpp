#include "backends/vulkan/recorder.hpp"

#include "backends/vulkan/gpu.hpp"

namespace cubist::backends::vulkan {
namespace {

// These bound how far the host runs ahead, and so the memory that commands hold.
constexpr std::size_t max_batch_size = 256;
constexpr std::size_t max_staged_bytes = std::size_t{2} << 20;
constexpr std::size_t max_in_flight = 32;

constexpr std::uint32_t queries_per_pool = 64;
constexpr std::string_view recording = "record the queue's work";
constexpr std::string_view finishing = "finish the queue's work";

constexpr VkPipelineStageFlags working_stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

/// Finishes all work so far, in this batch and those before it, and shows its writes to `readers`.
void add_barrier(const Api& api, VkCommandBuffer commands, VkPipelineStageFlags readers, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
                                .dstAccessMask = accesses};
  api.CmdPipelineBarrier(commands, working_stages, readers, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Recorder::Recorder(Gpu& gpu, Engine& engine) : gpu_(gpu), api_(gpu.api), engine_(engine) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = gpu.adapter.queue_family};
  check(api_.CreateCommandPool(api_.device, &pool, nullptr, &pool_), "create a queue");
  const VkSemaphoreTypeCreateInfo counting{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                           .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo semaphore{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, .pNext = &counting};
  check(api_.CreateSemaphore(api_.device, &semaphore, nullptr, &timeline_), "create a queue");
}

Recorder::Session::Session(Recorder& recorder) : recorder_(recorder), lock_(recorder.mutex_) {
  const Batch& batch = recorder.open_;
  if (batch.size >= max_batch_size || batch.staged_bytes >= max_staged_bytes) recorder.submit();
  if (!batch.commands) recorder.open_batch();
  ++recorder.open_.size;
}

VkCommandBuffer Recorder::Session::command(std::span<const Use> uses) {
  VkCommandBuffer commands = recorder_.open_.commands;
  if (recorder_.hazards_.add(uses)) {
    add_barrier(recorder_.api_, commands, working_stages,
                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_READ_BIT |
                    VK_ACCESS_TRANSFER_WRITE_BIT);
  }
  return commands;
}

void Recorder::Session::bind(VkPipeline pipeline) {
  Batch& batch = recorder_.open_;
  if (std::exchange(batch.pipeline, pipeline) == pipeline) return;
  recorder_.api_.CmdBindPipeline(batch.commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
}

Address Recorder::Session::stage(std::size_t bytes) {
  recorder_.open_.staged_bytes += bytes;
  return recorder_.open_.staged.emplace_back(recorder_.gpu_.host_memory.allocate(bytes));
}

void Recorder::Session::follow(const Recorder& other, std::uint64_t batch) {
  // The commands so far must not be held up.
  if (recorder_.open_.size > recorder_.open_.awaited.size() + 1) {
    recorder_.submit();
    recorder_.open_batch();
    ++recorder_.open_.size;
  }
  recorder_.open_.awaited.push_back(other.timeline_);
  recorder_.open_.awaited_values.push_back(batch);
}

Query Recorder::Session::stamp() {
  if (recorder_.spare_queries_.empty()) recorder_.add_queries();
  const Query query = recorder_.spare_queries_.back();
  recorder_.spare_queries_.pop_back();
  VkCommandBuffer commands = recorder_.open_.commands;
  recorder_.api_.CmdResetQueryPool(commands, query.pool, query.index, 1);
  recorder_.api_.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, query.pool, query.index);
  recorder_.hazards_.fence();
  return query;
}

void Recorder::add_queries() {
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = queries_per_pool};
  VkQueryPool pool = nullptr;
  check(api_.CreateQueryPool(api_.device, &info, nullptr, &pool), "create an event");
  for (std::uint32_t i = 0; i < queries_per_pool; ++i) spare_queries_.push_back({pool, i});
}

void Recorder::recycle(Query query) {
  const std::scoped_lock lock(mutex_);
  spare_queries_.push_back(query);
}

void Recorder::open_batch() {
  if (failure_) std::rethrow_exception(failure_);
  if (in_flight_.size() >= max_in_flight) await(submitted_ - max_in_flight + 1);
  if (!in_flight_.empty()) retire_batches(batches_done());
  // Each buffer takes its turn, so that the memory which they keep levels off early and not at the first long stall.
  if (spare_commands_.size() + in_flight_.size() < max_in_flight) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
    VkCommandBuffer commands = nullptr;
    check(api_.AllocateCommandBuffers(api_.device, &info, &commands), recording);
    spare_commands_.push_front(commands);
  }
  const VkCommandBufferBeginInfo once{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(api_.BeginCommandBuffer(spare_commands_.front(), &once), recording);
  open_.commands = spare_commands_.front();
  spare_commands_.pop_front();
  gpu_.start_timer();
}

void Recorder::retire_batches(std::uint64_t done) {
  for (; !in_flight_.empty() && submitted_ - in_flight_.size() < done; in_flight_.pop_front()) {
    for (const Address block : in_flight_.front().staged) gpu_.host_memory.release(block);
    // Frees the commands now rather than at the buffer's next turn. Beginning it then reports any failure here.
    api_.ResetCommandBuffer(in_flight_.front().commands, 0);
    spare_commands_.push_back(in_flight_.front().commands);
  }
}

void Recorder::submit() {
  Batch batch = std::exchange(open_, {});
  const std::uint64_t number = submitted_ + 1;
  const auto awaited_count = static_cast<std::uint32_t>(batch.awaited.size());
  const std::vector<VkPipelineStageFlags> stages(awaited_count, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  const VkTimelineSemaphoreSubmitInfo values{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                             .waitSemaphoreValueCount = awaited_count,
                                             .pWaitSemaphoreValues = batch.awaited_values.data(),
                                             .signalSemaphoreValueCount = 1,
                                             .pSignalSemaphoreValues = &number};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .waitSemaphoreCount = awaited_count,
                          .pWaitSemaphores = batch.awaited.data(),
                          .pWaitDstStageMask = stages.data(),
                          .commandBufferCount = 1,
                          .pCommandBuffers = &batch.commands,
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline_};
  try {
    if (batch.has_reader) add_barrier(api_, batch.commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    check(api_.EndCommandBuffer(batch.commands), recording);
    const std::scoped_lock lock(engine_.mutex);
    check(api_.QueueSubmit(engine_.queue, 1, &info, nullptr), "start the queue's work");
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }
  submitted_ = number;
  in_flight_.push_back(std::move(batch));
}

std::uint64_t Recorder::end() {
  const std::scoped_lock lock(mutex_);
  return submitted_ + (open_.commands || failure_ ? 1 : 0);
}

void Recorder::submit_through(std::uint64_t batch) {
  const std::scoped_lock lock(mutex_);
  if (batch <= submitted_) return;
  failure_ ? std::rethrow_exception(failure_) : submit();
}

bool Recorder::flush() noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    if (open_.commands) submit();
  } catch (const Error&) {
    return false;
  }
  return !failure_;
}

std::uint64_t Recorder::batches_done() const {
  std::uint64_t done = 0;
  check(api_.GetSemaphoreCounterValue(api_.device, timeline_, &done), finishing);
  return done;
}

bool Recorder::is_done(std::uint64_t batch) noexcept {
  std::uint64_t done = 0;
  if (api_.GetSemaphoreCounterValue(api_.device, timeline_, &done) != VK_SUCCESS || done >= batch) return true;
  const std::scoped_lock lock(mutex_);
  return failure_ && done == submitted_;
}

void Recorder::await(std::uint64_t batch) const {
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &timeline_,
                                 .pValues = &batch};
  check(api_.WaitSemaphores(api_.device, &info, UINT64_MAX), finishing);
}

void Recorder::wait(std::uint64_t batch) {
  {
    const std::scoped_lock lock(mutex_);
    if (batch <= submitted_ - in_flight_.size()) return;
  }
  submit_through(batch);
  await(batch);
  const std::scoped_lock lock(mutex_);
  retire_batches(batch);
}

}  // namespace cubist::backends::vulkan
