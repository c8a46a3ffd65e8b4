// Files and processes of a test's own.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include <cubist/cache.hpp>

namespace cubist::test {

/// A new directory, whose folder "cache" is the disk cache while this lives.
class Sandbox {
public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  std::string operator/(const std::string& name) const { return root_ + "/" + name; }

private:
  std::string root_;
  CacheSettings saved_ = cache_settings();
};

/// The paths of the files in the present cache directory whose names end so, sorted.
std::vector<std::string> cache_files(const std::string& ending = ".kernel");
std::string read_file(const std::string& path);
void write_file(const std::string& path, const std::string& bytes);
std::string own_path();

struct Exit {
  int status;  ///< 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;
};

/// A child process. It is killed if it is still running when this is destroyed.
class Process {
public:
  /// `settings` are changes to our environment: "NAME=value", or "NAME" to remove one.
  Process(const std::vector<std::string>& command, const std::vector<std::string>& settings,
          const std::string& input = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Runs the present test again in another process, on the same cache. There `is_second_process` is true.
  static Process same_test();

  Exit wait();
  /// Waits for a `same_test`.
  testing::AssertionResult passes();

private:
  int id_ = 0;
  int streams_[3];
};

/// If so, it also turns to the first process's cache.
bool is_second_process();

}  // namespace cubist::test
