// Each device is a process of the trace, and each queue one of its threads.
#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include <cubist/profiler.hpp>

#include "support/fail.hpp"

namespace cubist {
namespace {

using Json = nlohmann::json;

/// Events are turned to text one at a time, as a million of them would take gigabytes as a tree.
void append(std::string& events, const Json& event) {
  events += events.empty() ? "\n" : ",\n";
  events += event.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json label(std::string_view what, std::size_t process, std::size_t thread, const std::string& name) {
  return {{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", name}}}};
}

std::string extent_text(const Dim3& extent) { return fmt::format("{} x {} x {}", extent.x, extent.y, extent.z); }

}  // namespace

std::string Profile::trace() const {
  std::string events;
  std::map<std::string, std::size_t> processes;
  std::set<std::pair<std::size_t, std::size_t>> threads;
  for (const Launch& launch : launches) {
    const Kernel& kernel = kernels.at(launch.kernel);
    // Viewers treat 0 specially, and a thread with its process's number.
    const auto [found, is_new] = processes.try_emplace(kernel.device, processes.size() + 1);
    const std::size_t process = found->second;
    const std::size_t thread = launch.queue + std::size_t{1000};
    if (is_new) append(events, label("process_name", process, thread, kernel.device));
    if (threads.emplace(process, thread).second) {
      append(events, label("thread_name", process, thread, fmt::format("queue {}", launch.queue)));
    }
    append(events, {{"ph", "X"},
                    {"name", kernel.name},
                    {"pid", process},
                    {"tid", thread},
                    {"ts", launch.start_seconds * 1e6},
                    {"dur", launch.seconds * 1e6},
                    {"args", {{"cubes", extent_text(launch.grid.cubes)}, {"units", extent_text(launch.grid.units)}}}});
  }
  return R"({"displayTimeUnit":"ns","traceEvents":[)" + events + "\n]}\n";
}

void Profile::write_trace(const std::string& path) const {
  const std::string text = trace();
  if (std::ofstream(path, std::ios::binary) << text << std::flush) return;
  fail("cannot write the trace {}: {}", path, std::strerror(errno));
}

}  // namespace cubist
