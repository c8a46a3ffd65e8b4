#include <cubist/profiler.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "runtime/launch_observer.hpp"
#include "runtime/setup_time.hpp"

namespace cubist {

class Profiler::Recorder final : public detail::LaunchObserver {
public:
  explicit Recorder(std::size_t max_launches) : max_launches_(max_launches) { detail::add_observer(*this); }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override { detach(); }

  void launched(const detail::ObservedLaunch& launch) override {
    const auto [found, is_new] = devices_.try_emplace(&launch.device);
    DeviceRecord& device = found->second;
    if (is_new) {
      // Work that is over began that long ago; other work begins about now.
      const double taken = launch.end.ready() ? launch.end.seconds_since(launch.start) : 0;
      device.anchor = launch.start;
      device.anchor_seconds = std::max(detail::steady_seconds() - began_ - taken, 0.0);
    }
    const std::uint32_t queue = queues_.try_emplace(launch.queue, queues_.size()).first->second;
    const Profile::Launch record{kernel_number(device, launch), queue, 0, 0, {launch.cubes, launch.units}};
    pending_.push_back({record, &device, launch.start, launch.end});
    // Events are a driver's resource, so they are read and let go along the way.
    while (pending_.size() > kept_pending && pending_.front().end.ready()) settle_oldest();
  }

  const Profile& finish() {
    detach();
    while (!pending_.empty()) settle_oldest();
    return profile_;
  }

private:
  static constexpr std::size_t kept_pending = 256;

  struct DeviceRecord {
    std::map<std::string, std::uint32_t, std::less<>> kernels;
    /// An event whose time since the profiler began is known.
    Event anchor;
    double anchor_seconds = 0;
  };
  struct Pending {
    Profile::Launch record;
    DeviceRecord* device;
    Event start;
    Event end;
  };

  void detach() {
    if (std::exchange(is_attached_, false)) detail::remove_observer(*this);
  }

  std::uint32_t kernel_number(DeviceRecord& device, const detail::ObservedLaunch& launch) {
    if (const auto found = device.kernels.find(launch.kernel); found != device.kernels.end()) return found->second;
    profile_.kernels.push_back({std::string(launch.kernel), launch.device.name});
    return device.kernels[std::string(launch.kernel)] = profile_.kernels.size() - 1;
  }

  void settle_oldest() {
    auto& [launch, device, start, end] = pending_.front();
    launch.seconds = end.seconds_since(start);
    Profile::Kernel& kernel = profile_.kernels[launch.kernel];
    kernel.least_seconds = kernel.launches == 0 ? launch.seconds : std::min(kernel.least_seconds, launch.seconds);
    kernel.most_seconds = std::max(kernel.most_seconds, launch.seconds);
    kernel.seconds += launch.seconds;
    ++kernel.launches;
    if (profile_.launches.size() < max_launches_) {
      launch.start_seconds = time_of(start, *device);
      profile_.launches.push_back(launch);
    }
    pending_.pop_front();
  }

  /// A driver may give intervals as floats, so the anchor moves along to keep them short.
  static double time_of(const Event& event, DeviceRecord& device) {
    const double interval = event.seconds_since(device.anchor);
    const double seconds = device.anchor_seconds + interval;
    if (interval > 0.1) {
      device.anchor = event;
      device.anchor_seconds = seconds;
    }
    return seconds;
  }

  const std::size_t max_launches_;
  const double began_ = detail::steady_seconds();
  bool is_attached_ = true;
  std::map<const detail::DeviceState*, DeviceRecord> devices_;
  std::map<const void*, std::uint32_t> queues_;
  std::deque<Pending> pending_;
  Profile profile_;
};

Profiler::Profiler(std::size_t max_launches) : recorder_(std::make_unique<Recorder>(max_launches)) {}

Profiler::~Profiler() = default;

Profile Profiler::stop() { return recorder_->finish(); }

}  // namespace cubist
