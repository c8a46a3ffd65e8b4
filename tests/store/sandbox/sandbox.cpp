#include "store/sandbox/sandbox.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

namespace cubist::test {
namespace {

namespace fs = std::filesystem;

std::vector<char*> pointers(const std::vector<std::string>& texts) {
  std::vector<char*> all(texts.size() + 1);
  std::transform(texts.begin(), texts.end(), all.begin(), [](auto& text) { return const_cast<char*>(text.c_str()); });
  return all;
}

std::vector<std::string> environment_with(const std::vector<std::string>& settings) {
  std::vector<std::string> all;
  for (char** each = environ; *each; ++each) all.emplace_back(*each);
  // A sharded run would skip the one test that a child is asked for.
  std::erase_if(all, [](const std::string& each) { return each.starts_with("GTEST_"); });
  for (const std::string& setting : settings) {
    const std::string start = setting.substr(0, setting.find('=')) + '=';
    std::erase_if(all, [&](const std::string& each) { return each.starts_with(start); });
    if (setting.starts_with(start)) all.push_back(setting);
  }
  return all;
}

std::string contents(int descriptor) {
  std::string bytes(lseek(descriptor, 0, SEEK_END), '\0');
  EXPECT_EQ(pread(descriptor, bytes.data(), bytes.size(), 0), std::ssize(bytes));
  return bytes;
}

}  // namespace

Sandbox::Sandbox() : root_(fs::temp_directory_path() / "cubist-test-XXXXXX") {
  if (!mkdtemp(root_.data())) throw std::runtime_error("cannot create " + root_);
  set_cache_settings({*this / "cache"});
}

Sandbox::~Sandbox() {
  set_cache_settings({});
  clear_cache();  // Of what is in memory.
  set_cache_settings(saved_);
  fs::remove_all(root_);
}

std::vector<std::string> cache_files(const std::string& ending) {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(cache_settings().directory, absent)) {
    if (entry.path().native().ends_with(ending)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_file(const std::string& path, const std::string& bytes) {
  ASSERT_TRUE(std::ofstream(path, std::ios::binary) << bytes << std::flush) << path;
}

std::string own_path() { return fs::read_symlink("/proc/self/exe"); }

Process::Process(const std::vector<std::string>& command, const std::vector<std::string>& settings,
                 const std::string& input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; ++stream) {
    streams_[stream] = memfd_create("stream", MFD_CLOEXEC);
    posix_spawn_file_actions_adddup2(&actions, streams_[stream], stream);
  }
  EXPECT_EQ(pwrite(streams_[0], input.data(), input.size(), 0), std::ssize(input));
  const int failure = posix_spawn(&id_, command[0].c_str(), &actions, nullptr, pointers(command).data(),
                                  pointers(environment_with(settings)).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::runtime_error("cannot run " + command[0]);
}

Process::~Process() {
  if (id_ > 0) {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  for (const int stream : streams_) close(stream);
}

Process Process::same_test() {
  const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
  const CacheSettings settings = cache_settings();
  return {{own_path(), std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name()},
          {"CUBIST_TEST_CACHE=" + settings.directory, "CUBIST_TEST_BYTES=" + std::to_string(settings.max_bytes)}};
}

Exit Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(streams_[1]),
          contents(streams_[2])};
}

testing::AssertionResult Process::passes() {
  const Exit exit = wait();
  if (exit.status == 0 && exit.output.contains("[       OK ]")) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the other process ended with " << exit.status << ":\n"
                                     << exit.output << exit.errors;
}

bool is_second_process() {
  const char* directory = std::getenv("CUBIST_TEST_CACHE");
  if (directory) set_cache_settings({directory, std::stoull(std::getenv("CUBIST_TEST_BYTES"))});
  return directory != nullptr;
}

}  // namespace cubist::test
