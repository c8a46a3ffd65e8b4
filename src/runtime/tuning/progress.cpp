#include "runtime/tuning/progress.hpp"

#include <unistd.h>

#include <cstdio>

#include "runtime/setup_time.hpp"
#include "support/text.hpp"

namespace cubist::tuning {
namespace {

constexpr std::chrono::milliseconds interval{500};
/// A line that wrapped could not be drawn over.
constexpr int columns = 79;

void draw(std::string_view line) { std::fputs(fmt::format("\r{0:<{1}.{1}}\r", line, columns).c_str(), stderr); }

}  // namespace

Progress::Progress() {
  if (isatty(STDERR_FILENO) != 0) painter_ = std::thread([this] { draw_until_done(); });
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
  }
  finished_.notify_one();
  painter_.join();
}

void Progress::show(std::string status) {
  const std::scoped_lock lock(mutex_);
  status_ = one_line(std::move(status));
}

void Progress::draw_until_done() {
  const double start = detail::steady_seconds();
  std::unique_lock lock(mutex_);
  bool has_drawn = false;
  while (!finished_.wait_for(lock, interval, [this] { return is_done_; })) {
    draw(fmt::format("cubist: {:.1f} s: {}", detail::steady_seconds() - start, status_));
    has_drawn = true;
  }
  if (has_drawn) draw("");
}

}  // namespace cubist::tuning
