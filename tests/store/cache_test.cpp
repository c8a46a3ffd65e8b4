#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <list>
#include <thread>

#include <cubist/cubist.hpp>

#include "runtime/store/kernel_record.hpp"
#include "runtime/store/store.hpp"
#include "store/kernels.hpp"
#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

using enum Source;
using store::Kind;

DEVICE_SUITE(DiskCache);

TEST_P(DiskCache, ASecondProcessCompilesNothing) {
  if (is_second_process()) {
    EXPECT_EQ(add(queue(), 1), Loaded);
    EXPECT_EQ(cache_counters().loaded, 1);
    return;
  }
  const Sandbox sandbox;
  EXPECT_EQ(add(queue(), 1), Compiled);
  EXPECT_TRUE(Process::same_test().passes());
  EXPECT_EQ(cache_files().size(), 1);
}

TEST_P(DiskCache, AnEditedKernelIsCompiledAgain) {
  const Sandbox sandbox;
  for (const Source source : {Compiled, Loaded}) {
    EXPECT_EQ(add(queue(), 1), source);
    EXPECT_EQ(add(queue(), 2), source);
    EXPECT_EQ(add(queue(), 2, {.width = 4}), source);
    EXPECT_EQ(add(queue(), 2, {.units = 64}), source);
    EXPECT_EQ(add(queue(), 2, {.name = "../renamed\n"}), source);
  }
  EXPECT_EQ(cache_files().size(), 5);
}

TEST_P(DiskCache, CodeFromAnotherCompilerTargetOrDriverIsNotUsed) {
  using store::KernelIdentity;
  const Sandbox sandbox;
  add(queue(), 1);
  const std::string payload = store::directory().read_all(Kind::Kernel).at(0);
  const store::KernelRecord original = store::KernelRecord::decode(payload);
  EXPECT_EQ(original.identity.compiler, detail::source_digest());
  EXPECT_EQ(original.identity.target, queue().device().properties().target);
  for (const auto part : {&KernelIdentity::compiler, &KernelIdentity::target, &KernelIdentity::driver}) {
    clear_cache();
    store::KernelRecord other = original;
    other.identity.*part += " before";
    EXPECT_NE(other.identity.key(), original.identity.key());
    ASSERT_TRUE(store::directory().write(Kind::Kernel, original.identity.key(), other.encode()));
    EXPECT_EQ(add(queue(), 1), Compiled);
  }
}

TEST_P(DiskCache, APlantedCollisionIsAMiss) {
  const Sandbox sandbox;
  add(queue(), 1);
  const std::string first = read_file(cache_files().at(0));
  add(queue(), 2);
  for (const std::string& path : cache_files()) write_file(path, first);
  EXPECT_EQ(add(queue(), 2), Compiled);
}

TEST_P(DiskCache, DamageIsAMissAndIsRepaired) {
  const Sandbox sandbox;
  add(queue(), 1);
  const std::string path = cache_files().at(0);
  const std::string sound = read_file(path);
  std::vector<std::string> damaged{"", sound + '\0', std::string(sound.size(), '\0')};
  for (const std::size_t place :
       {std::size_t{3}, std::size_t{16}, std::size_t{31}, std::size_t{40}, sound.size() - 50}) {
    damaged.push_back(sound.substr(0, place));
    damaged.push_back(sound);
    damaged.back()[place] ^= 1;
  }
  for (const std::string& bytes : damaged) {
    write_file(path, bytes);
    EXPECT_EQ(add(queue(), 1), Compiled);
    EXPECT_EQ(add(queue(), 1), Loaded);
  }
  unlink(path.c_str());
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  EXPECT_EQ(add(queue(), 1), Compiled);
}

TEST_P(DiskCache, CodeThatTheDriverRefusesIsAMiss) {
  const Sandbox sandbox;
  add(queue(), 1);
  const std::string payload = store::directory().read_all(Kind::Kernel).at(0);
  store::KernelRecord record = store::KernelRecord::decode(payload);
  targets::Code code = store::decode_code(record.code);
  code.text = "this is not code for any device";
  const std::string refused = store::encode_code(code);
  record.code = refused;
  ASSERT_TRUE(store::directory().write(Kind::Kernel, record.identity.key(), record.encode()));
  EXPECT_EQ(add(queue(), 1), Compiled);
  EXPECT_EQ(add(queue(), 1), Loaded);
}

TEST_P(DiskCache, AnInvalidKernelFailsEachTimeAndLeavesNothing) {
  const Sandbox sandbox;
  const auto invalid = kernel("invalid", [](Slice<int> out) {
    out[0] = 1;
    out[1] = inline_ptx<I32>("no_such_instruction %0;");
  });
  const Buffer<int> out = queue().upload(std::vector{7, 7});
  for (int i = 0; i < 3; ++i) EXPECT_THROW(invalid(queue(), {1, 1}, out), Error);
  EXPECT_EQ(queue().read(out), std::vector({7, 7}));
  EXPECT_TRUE(cache_files().empty());
}

TEST_P(DiskCache, AssertionsSpeakWithTheirPresentText) {
  const Sandbox sandbox;
  const auto failure = [&](const std::string& message) {
    const auto asserting = kernel("asserting", [&](U32 number) { assert_(number == 0, message); });
    return error_of([&] {
      asserting(queue(), {1, 1}, 1);
      queue().wait();
    });
  };
  EXPECT_TRUE(contains(failure("the old words"), "the old words"));
  const std::uint64_t loaded = cache_counters().loaded;
  EXPECT_TRUE(contains(failure("the new words"), "the new words"));
  EXPECT_EQ(cache_counters().loaded, loaded + 1);
}

TEST(DiskCacheOnCheck, AMovedKernelIsReportedAtItsNewLine) {
  const Sandbox sandbox;
  const Queue queue(Device::open("check"));
  const auto report = [&](auto body) {
    return error_of([&] { kernel("stray", body)(queue, {1, 1}, queue.zeros<int>(1)); });
  };
  const auto here = [](int line) { return "cache_test.cpp:" + std::to_string(line); };
  EXPECT_TRUE(contains(report([](Slice<int> out) { out[5] = 1; }), here(__LINE__)));
  export_bundle(sandbox / "bundle");
  import_bundle(sandbox / "bundle", queue.device());
  EXPECT_TRUE(contains(report([](Slice<int> out) { out[5] = 1; }), here(__LINE__)));
}

TEST_P(DiskCache, ADumpIsWrittenForACachedKernel) {
  const Sandbox sandbox;
  add(queue(), 1);
  setenv("CUBIST_DUMP", (sandbox / "dump").c_str(), 1);
  add(queue(), 1);
  unsetenv("CUBIST_DUMP");
  set_cache_settings({sandbox / "dump"});
  EXPECT_EQ(cache_files("").size(), 2);
}

TEST_P(DiskCache, SixteenProcessesShareOneDirectory) {
  const auto add_all = [&] {
    for (int constant = 1; constant <= 8; ++constant) add(queue(), constant);
  };
  if (is_second_process()) return add_all();
  const Sandbox sandbox;
  std::vector<std::unique_ptr<Process>> others(16);
  for (auto& other : others) other.reset(new Process(Process::same_test()));
  for (const auto& other : others) EXPECT_TRUE(other->passes());
  const std::uint64_t compiled = cache_counters().compiled;
  add_all();
  EXPECT_EQ(cache_counters().compiled, compiled);
  EXPECT_EQ(cache_files().size(), 8);
  EXPECT_TRUE(cache_files(".partial").empty());
}

TEST_P(DiskCache, SixteenThreadsLaunchOneNewKernel) {
  const Sandbox sandbox;
  const auto common = kernel("common", [](Slice<int> out, I32 value) { out[0] = value; });
  std::list<std::jthread> threads;
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&, i] {
      const Queue own(queue().device());
      add(own, 1);
      const Buffer<int> out = own.zeros<int>(1);
      common(own, {1, 1}, out, i);
      EXPECT_EQ(own.read(out)[0], i);
    });
  }
  threads.clear();
  EXPECT_EQ(cache_files().size(), 2);
  EXPECT_EQ(add(queue(), 1), Loaded);
}

TEST_P(DiskCache, AReadOnlyDirectoryStillServesAndStopsNothing) {
  const Sandbox sandbox;
  add(queue(), 1);
  for (const std::string& path : cache_files("")) chmod(path.c_str(), 0444);
  chmod((sandbox / "").c_str(), 0755);
  chmod((sandbox / "cache").c_str(), 0555);
  // Root may write anywhere, so this thread uses files as nobody. For other users the call does nothing.
  const int user = setfsuid(65534);
  EXPECT_EQ(add(queue(), 1), Loaded);
  EXPECT_EQ(add(queue(), 2), Compiled);
  EXPECT_EQ(add(queue(), 2), Compiled);
  EXPECT_ERROR("cannot remove", clear_cache());
  setfsuid(user);
  chmod((sandbox / "cache").c_str(), 0700);
}

TEST_P(DiskCache, AFullDirectoryStopsNothing) {
  const Sandbox sandbox;
  rlimit saved{};
  getrlimit(RLIMIT_FSIZE, &saved);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  // Writes fail as on a full disk: at once, and then part of the way through an entry.
  for (const rlim_t room : {0, 100}) {
    const rlimit full{room, saved.rlim_max};
    setrlimit(RLIMIT_FSIZE, &full);
    const Source source = add(queue(), 1);
    setrlimit(RLIMIT_FSIZE, &saved);
    EXPECT_EQ(source, Compiled);
    EXPECT_TRUE(cache_files().empty() && cache_files(".partial").empty());
  }
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(add(queue(), 1), Compiled);
  EXPECT_EQ(add(queue(), 1), Loaded);
}

TEST_P(DiskCache, ItCanBeOffOrOutOfReach) {
  const Sandbox sandbox;
  write_file(sandbox / "file", "");
  for (const CacheSettings& settings : {CacheSettings{}, {sandbox / "cache", 0}, {sandbox / "file/cache"}}) {
    set_cache_settings(settings);
    EXPECT_EQ(add(queue(), 1), Compiled);
    EXPECT_EQ(add(queue(), 1), Compiled);
    EXPECT_TRUE(cache_files("").empty());
  }
}

std::string filler(std::uint64_t number, std::size_t bytes) { return std::string(bytes, static_cast<char>(number)); }

TEST_P(DiskCache, WritersThatAreKilledLeaveItUsable) {
  constexpr std::size_t entry_bytes = 1 << 20;
  if (is_second_process()) {
    write_file(cache_settings().directory + "/started", "");
    for (std::uint64_t i = 0; i < 10'000; ++i)
      store::directory().write(Kind::Tuning, {i % 16}, filler(i % 16, entry_bytes));
    return;
  }
  const Sandbox sandbox;
  set_cache_settings({sandbox / "cache", 8 * entry_bytes});
  add(queue(), 1);
  for (int round = 0; round < 4; ++round) {
    const Process writers[] = {Process::same_test(), Process::same_test()};
    for (int waited = 0; unlink((sandbox / "cache/started").c_str()) != 0; ++waited) {
      ASSERT_LT(waited, 60'000);
      usleep(1000);
    }
    usleep(20'000 + 1700 * round);
  }
  for (const std::string& path : cache_files(".tuning")) EXPECT_EQ(store::read_sealed(path, Kind::Tuning).fault, "");
  for (std::uint64_t i = 0; i < 16; ++i) {
    const std::string expected = filler(i, entry_bytes);
    EXPECT_TRUE(store::directory().read(Kind::Tuning, {i}).value_or(expected) == expected);
  }
  usleep(20'000);  // File times are coarse.
  for (std::uint64_t i = 0; i < 16; ++i)
    EXPECT_TRUE(store::directory().write(Kind::Tuning, {i}, filler(i, entry_bytes)));
  EXPECT_TRUE(cache_files(".partial").empty());
  EXPECT_EQ(add(queue(), 2), Compiled);
  EXPECT_EQ(add(queue(), 2), Loaded);
}

TEST(CacheDirectory, StaysWithinItsSizeAndKeepsWhatIsUsed) {
  const Sandbox sandbox;
  set_cache_settings({sandbox / "deep/in/cache", 100'000});
  const store::Directory cache = store::directory();
  for (std::uint64_t i = 0; i < 100; ++i) {
    const timespec long_ago[2] = {{1000, 0}, {1000, 0}};
    for (const std::string& path : cache_files()) utimensat(AT_FDCWD, path.c_str(), long_ago, 0);
    EXPECT_EQ(cache.read(Kind::Kernel, {0}).has_value(), i > 0);
    if (i % 30 == 0) unlink(cache_files(".usage").empty() ? "" : cache_files(".usage")[0].c_str());
    EXPECT_TRUE(cache.write(Kind::Kernel, {i}, filler(i, 5000)));
    EXPECT_LE(cache.bytes(), 100'000);
  }
  EXPECT_GE(cache.bytes(), 70'000);
  EXPECT_FALSE(cache.write(Kind::Kernel, {1000}, filler(0, 100'000)));
  EXPECT_TRUE(cache.read(Kind::Kernel, {0}));
}

TEST(CacheDirectory, IsPrivateAndLeavesOtherFilesAlone) {
  const Sandbox sandbox;
  set_cache_settings({sandbox / "cache", 20'000});
  store::directory().write(Kind::Kernel, {0}, "first");
  struct stat status{};
  stat((sandbox / "cache").c_str(), &status);
  EXPECT_EQ(status.st_mode & 0777, 0700);
  for (const std::string& name : {std::string("notes.kernel"), std::string(32, 'a'), std::string(32, 'a') + ".txt"}) {
    write_file(sandbox / ("cache/" + name), "mine");
  }
  for (std::uint64_t i = 0; i < 20; ++i) store::directory().write(Kind::Tuning, {i}, "entry");
  clear_cache();
  EXPECT_EQ(cache_files("").size(), 3);
}

TEST(CacheSize, HasUnitsAndRefusesAnythingElse) {
  EXPECT_EQ(store::parse_size("0"), 0);
  EXPECT_EQ(store::parse_size("4096"), 4096);
  EXPECT_EQ(store::parse_size("512M"), 512 << 20);
  EXPECT_EQ(store::parse_size("3g"), 3ULL << 30);
  for (const char* bad : {"off", "-1", "1.5G", "1X", "G", "1GG", "99999999999T", "99999999999999999999"}) {
    EXPECT_ERROR(std::string("CUBIST_CACHE_SIZE is \"") + bad, store::parse_size(bad));
  }
}

void set_to(Slice<int> out, int value) {
  if (value < 0) throw Error("refusing " + std::to_string(value));
  out[0] = value;
}

TEST_P(DiskCache, PreparedKernelsLaunchWithoutCompiling) {
  const Buffer<int> out = queue().zeros<int>(1);
  std::vector<std::function<void()>> jobs;
  for (const int value : {1, -1, 2, 3, -2, 4, 4})
    jobs.emplace_back([&, value] { prepare<set_to>(queue(), {1, 1}, out, value); });
  const std::uint64_t compiled = cache_counters().compiled;
  EXPECT_ERROR("refusing -1", prepare_all(jobs));
  EXPECT_EQ(cache_counters().compiled, compiled + 4);
  EXPECT_EQ(queue().read(out)[0], 0);
  for (int value = 1; value <= 4; ++value) {
    launch<set_to>(queue(), {1, 1}, out, value);
    EXPECT_EQ(queue().read(out)[0], value);
  }
  EXPECT_EQ(cache_counters().compiled, compiled + 4);
}

}  // namespace
}  // namespace cubist::test
