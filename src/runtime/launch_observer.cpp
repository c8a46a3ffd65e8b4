#include "runtime/launch_observer.hpp"

namespace cubist::detail {
namespace {

struct Observers {
  static Observers& get() {
    static auto* const observers = new Observers;
    return *observers;
  }

  std::mutex mutex;
  std::vector<LaunchObserver*> list;
};

}  // namespace

std::atomic<bool> any_observer = false;

void add_observer(LaunchObserver& observer) {
  const std::scoped_lock lock(Observers::get().mutex);
  Observers::get().list.push_back(&observer);
  any_observer = true;
}

void remove_observer(LaunchObserver& observer) {
  const std::scoped_lock lock(Observers::get().mutex);
  std::erase(Observers::get().list, &observer);
  any_observer = !Observers::get().list.empty();
}

void observe(QueueState& queue, std::string_view kernel, const Dim3& cubes, const Dim3& units,
             FunctionRef<void()> send) {
  if (queue.stream.is_captured()) return send();
  const cubist::Event start(queue.device, queue.stream.record(/*timed=*/true));
  send();
  const cubist::Event end(queue.device, queue.stream.record(/*timed=*/true));
  const std::scoped_lock lock(Observers::get().mutex);
  for (LaunchObserver* observer : Observers::get().list)
    observer->launched({kernel, cubes, units, queue.device, &queue, start, end});
}

}  // namespace cubist::detail
