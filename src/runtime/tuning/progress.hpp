#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace cubist::tuning {

/// A line on standard error that says what is being tuned, if that is a terminal and the wait is long enough to notice.
/// A thread of its own draws it, since one run may take all of that time. It is erased at the end.
class Progress {
public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(std::string status);

private:
  void draw_until_done();

  std::mutex mutex_;
  std::condition_variable finished_;
  std::string status_;
  bool is_done_ = false;
  std::thread painter_;
};

}  // namespace cubist::tuning
