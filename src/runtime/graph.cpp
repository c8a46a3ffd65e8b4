#include <cubist/graph.hpp>

#include <algorithm>
#include <mutex>

#include "runtime/capture.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace detail {

class GraphState {
public:
  explicit GraphState(DeviceState& on) : device(on) {}

  void assign(std::vector<Step> steps) {
    const std::scoped_lock lock(mutex_);
    install(steps);
  }

  void rebind(const Memory& from, const Memory& to) {
    std::vector<Step> steps;
    const std::scoped_lock lock(mutex_);
    steps = steps_;
    bool used = false;
    for (Step& step : steps) used |= step.rebind(from, to);
    if (!used) fail("cannot rebind a buffer that the graph does not use");
    install(steps);
  }

  std::vector<Step> steps() const {
    const std::scoped_lock lock(mutex_);
    return steps_;
  }

  std::size_t size() const {
    const std::scoped_lock lock(mutex_);
    return steps_.size();
  }

  void replay(QueueState& queue) const {
    const std::scoped_lock lock(mutex_);
    const Submission submission(*queue.timeline, uses_);
    if (native_ && !is_observed() && !queue.stream.is_captured()) return queue.stream.replay(*native_);
    for (const Step& step : steps_) step.send(queue);
  }

  DeviceState& device;

private:
  /// Leaves the old steps in `steps`, to be dropped once the mutex is free.
  void install(std::vector<Step>& steps) {
    const bool is_plain = std::ranges::all_of(steps, [](const Step& step) { return step.is_plain(); });
    std::unique_ptr<backends::Graph> native = std::move(native_);
    if (device.properties.features.graphs && is_plain && !steps.empty()) {
      device.driver->record_graph(native, [&](backends::Stream& stream) {
        for (const Step& step : steps) step.send_plain(stream);
      });
      native_ = std::move(native);
    }
    steps_.swap(steps);
    list_uses();
  }

  /// One use for each allocation, which writes if any does.
  void list_uses() {
    uses_.clear();
    for (const Step& step : steps_) step.list_uses(uses_);
    const auto key = [](const BufferUse& use) {
      return std::pair(reinterpret_cast<std::uintptr_t>(use.memory->owner.get()), !use.writable);
    };
    std::ranges::sort(uses_, [&](const BufferUse& a, const BufferUse& b) { return key(a) < key(b); });
    const auto same_owner = [](const BufferUse& a, const BufferUse& b) { return a.memory->owner == b.memory->owner; };
    uses_.erase(std::unique(uses_.begin(), uses_.end(), same_owner), uses_.end());
  }

  mutable std::mutex mutex_;
  std::vector<Step> steps_;
  std::vector<BufferUse> uses_;
  std::unique_ptr<backends::Graph> native_;
};

}  // namespace detail

std::size_t Graph::size() const { return state_ ? state_->size() : 0; }

void Graph::rebind_memory(const detail::Memory& from, const detail::Memory& to, std::size_t size) {
  if (from.bytes != to.bytes)
    fail("cannot rebind a buffer of {} elements to one of {}", from.bytes / size, to.bytes / size);
  if (from.bytes == 0) return;
  if (!state_) fail("cannot rebind a buffer that the graph does not use");
  state_->device.require_own(from, "the buffer to replace");
  state_->device.require_own(to, "its replacement");
  state_->rebind(from, to);
}

void Queue::record_graph(Graph& graph, void (*body)(void*), void* context) const {
  std::vector<detail::Step> steps;
  {
    detail::Capture capture(*state_);
    body(context);
    steps = capture.take_steps();
  }
  if (!graph.state_ || &graph.state_->device != &state_->device)
    graph.state_ = std::make_shared<detail::GraphState>(state_->device);
  graph.state_->assign(std::move(steps));
}

void Queue::replay(const Graph& graph) const {
  if (!graph.state_) return;
  if (&graph.state_->device != &state_->device) {
    fail("the graph was captured on {}, but the queue is on {}", graph.state_->device.name, state_->device.name);
  }
  detail::Capture* capture = detail::Capture::of(*state_);
  if (!capture) return graph.state_->replay(*state_);
  for (detail::Step& step : graph.state_->steps()) capture->add(std::move(step));
}

}  // namespace cubist
