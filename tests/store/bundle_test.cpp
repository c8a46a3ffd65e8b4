#include <sys/stat.h>

#include "runtime/store/kernel_record.hpp"
#include "runtime/store/store.hpp"
#include "runtime/store/tuning_record.hpp"
#include "store/kernels.hpp"
#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

using enum Source;
using store::KernelRecord;
using store::Kind;

class Bundles : public OnDevice {};
// The check device takes nothing from bundles.
INSTANTIATE_TEST_SUITE_P(, Bundles, testing::Values("cuda", "cpu"), [](const auto& test) { return test.param; });

/// Found in the source tree, or in the working directory if the program was built on another machine.
std::string kept_file(const std::string& name) {
  const std::string relative = "tests/store/formats/" + name;
  const std::string built = CUBIST_SOURCE_DIR "/" + relative;
  return access(built.c_str(), R_OK) == 0 ? built : relative;
}

/// Rewrites each kernel in the cache.
void edit_kernels(void (*edit)(KernelRecord&)) {
  const std::vector<std::string> payloads = store::directory().read_all(Kind::Kernel);
  clear_cache();
  for (KernelRecord& record : store::decode_each<KernelRecord>(payloads)) {
    edit(record);
    store::directory().write(Kind::Kernel, record.identity.key(), record.encode());
  }
}

TEST_P(Bundles, CarryKernelsToAnotherMachine) {
  const Sandbox sandbox;
  add(queue(), 1);
  add(queue(), 1, {.name = "twin"});
  add(queue(), 2, {.width = 4});
  EXPECT_EQ(export_bundle(sandbox / "bundle").kernels, 2);

  set_cache_settings({sandbox / "elsewhere"});
  const BundleSummary summary = import_bundle(sandbox / "bundle", queue().device());
  EXPECT_EQ(summary.ready, 2);
  EXPECT_EQ(summary.recompiled, 0);
  EXPECT_TRUE(summary.saved);
  EXPECT_EQ(add(queue(), 1), Loaded);
  EXPECT_EQ(add(queue(), 2, {.name = "renamed since", .width = 4}), Loaded);

  export_bundle(sandbox / "again");
  EXPECT_EQ(read_file(sandbox / "again").size(), read_file(sandbox / "bundle").size());
  EXPECT_EQ(add(queue(), 3), Compiled);
}

TEST_P(Bundles, LoadWhereTheirDeviceIsAbsent) {
  const Sandbox sandbox;
  add(queue(), 1);
  export_bundle(sandbox / "bundle");
  clear_cache();
  EXPECT_EQ(import_bundle(sandbox / "bundle", Device::open("check")).ready, 0);
  EXPECT_EQ(add(queue(), 1), Loaded);
}

TEST_P(Bundles, ServeFromMemoryWithoutACache) {
  const Sandbox sandbox;
  add(queue(), 1);
  export_bundle(sandbox / "bundle");
  set_cache_settings({});
  EXPECT_FALSE(import_bundle(sandbox / "bundle", queue().device()).saved);
  EXPECT_EQ(add(queue(), 1), Loaded);
  EXPECT_ERROR("the disk cache is off", export_bundle(sandbox / "other"));
}

TEST_P(Bundles, ServeFromMemoryWhenTheCacheIsTooSmall) {
  const Sandbox sandbox;
  for (int constant = 1; constant <= 6; ++constant) add(queue(), constant);
  export_bundle(sandbox / "bundle");
  set_cache_settings({sandbox / "small", store::directory().bytes() / 2});
  EXPECT_FALSE(import_bundle(sandbox / "bundle", queue().device()).saved);
  for (int constant = 1; constant <= 6; ++constant) EXPECT_EQ(add(queue(), constant), Loaded);
}

TEST_P(Bundles, StayUsefulAfterAnUpgrade) {
  const Sandbox sandbox;
  const auto new_release = [](KernelRecord& record) {
    record.identity.compiler = "an earlier release";
    record.identity.fingerprint.low ^= 1;
    record.code = "in another layout";
  };
  const auto new_driver = [](KernelRecord& record) { record.identity.driver = "an earlier driver"; };
  const auto new_processor = [](KernelRecord& record) { record.identity.target += "_earlier"; };
  for (const auto upgrade : {+new_release, +new_driver, +new_processor}) {
    add(queue(), 1, {.width = 4});
    edit_kernels(upgrade);
    export_bundle(sandbox / "bundle");
    clear_cache();
    EXPECT_EQ(import_bundle(sandbox / "bundle", queue().device()).recompiled, 1);
    EXPECT_EQ(add(queue(), 1, {.width = 4}), Loaded);
    // A program may import its bundle at each start.
    const BundleSummary again = import_bundle(sandbox / "bundle", queue().device());
    EXPECT_EQ(again.ready, 1);
    EXPECT_EQ(again.recompiled, 0);
    clear_cache();
  }
}

TEST_P(Bundles, PassOverAKernelThatCannotBeCompiled) {
  const Sandbox sandbox;
  add(queue(), 1);
  edit_kernels([](KernelRecord& record) {
    record.identity.compiler = "a later release";
    record.ir = "cubist 99";
  });
  add(queue(), 2);
  export_bundle(sandbox / "bundle");
  const BundleSummary summary = import_bundle(sandbox / "bundle", queue().device());
  EXPECT_EQ(summary.kernels, 2);
  EXPECT_EQ(summary.ready, 1);
}

TEST(BadBundles, AreRefusedByNameAndChangeNothing) {
  const Sandbox sandbox;
  const std::string path = sandbox / "bad.bundle";
  const auto import_it = [&] { return error_of([&] { import_bundle(path, Device::open("check")); }); };
  const auto refusal = [&](const std::string& bytes) {
    write_file(path, bytes);
    return import_it();
  };
  const std::string sound = read_file(kept_file("version1.bundle"));
  const auto changed = [&](std::size_t place, char to) { return std::string(sound).replace(place, 1, 1, to); };

  EXPECT_TRUE(contains(import_it(), path + " cannot be read: No such file"));
  for (const std::size_t size : {std::size_t{0}, std::size_t{5}, std::size_t{47}, std::size_t{48}, sound.size() - 1}) {
    EXPECT_TRUE(contains(refusal(sound.substr(0, size)), path + " is truncated"));
  }
  EXPECT_TRUE(contains(refusal("PK\3\4 and the rest of an archive"), path + " is not a cubist bundle"));
  EXPECT_TRUE(contains(refusal(read_file(kept_file("version1.kernel"))), path + " is not a cubist bundle"));
  EXPECT_TRUE(contains(refusal(changed(16, 9)), path + " is from a newer cubist: its format is version 9"));
  EXPECT_TRUE(contains(refusal(changed(sound.size() / 2, '\1')), path + " is damaged"));
  EXPECT_TRUE(contains(refusal(sound + "more"), path + " is damaged"));
  store::write_sealed(path, Kind::Bundle, store::Writer().number(UINT64_MAX).number(UINT64_MAX).bytes);
  EXPECT_TRUE(contains(import_it(), path + " is damaged: a record ends too soon"));
  EXPECT_ERROR("is not a regular file", import_bundle(sandbox / "", Device::open("check")));
  EXPECT_TRUE(cache_files("").empty());
}

TEST(BadBundles, AnExportThatFailsSaysWhy) {
  const Sandbox sandbox;
  EXPECT_ERROR("absent/bundle: No such file", export_bundle(sandbox / "absent/bundle"));
  mkfifo((sandbox / "pipe").c_str(), 0600);
  EXPECT_ERROR("pipe: it is not a regular file", export_bundle(sandbox / "pipe"));
}

// The files in formats/ are what releases have written, and must never be made anew.

TEST(StoredFormats, Version1KernelOpens) {
  const store::Unsealed file = store::read_sealed(kept_file("version1.kernel"), Kind::Kernel);
  ASSERT_EQ(file.fault, "");
  const KernelRecord record = KernelRecord::decode(file.payload);
  EXPECT_EQ(record.name, "add");
  EXPECT_EQ(record.identity.target, "llvm:avx512");
  EXPECT_TRUE(record.ir.starts_with("cubist 1\n"));
}

void expect_kept_tuning(const store::TuningRecord& record) {
  EXPECT_EQ(record.result.text(),
            "matmul {512, -1} on a device\n"
            "  plain   slower      250 us\n"
            "  tiled   won          50 us\n"
            "  hasty   wrong        10 us  it differs\n"
            "  greedy  failed              it threw\n"
            "  picky   declined\n"
            "  late    untried\n");
  EXPECT_EQ(record.revision, "second");
  EXPECT_EQ(record.tolerance, 0.5);
  EXPECT_EQ(record.budget_seconds, 2);
  // A result is found again only by this name.
  EXPECT_EQ(store::file_name(Kind::Tuning, record.key()), "baacc5555f7b1ee45bf52352ed228e83.tuning");
}

TEST(StoredFormats, Version1TuningOpens) {
  expect_kept_tuning(
      store::TuningRecord::decode(store::read_sealed(kept_file("version1.tuning"), Kind::Tuning).payload));
}

TEST_P(Bundles, Version1OpensAndItsKernelRuns) {
  const Sandbox sandbox;
  const BundleSummary summary = import_bundle(kept_file("version1.bundle"), queue().device());
  EXPECT_EQ(summary.kernels, 2);
  EXPECT_EQ(summary.ready, 1);
  expect_kept_tuning(store::TuningRecord::decode(store::directory().read_all(Kind::Tuning).at(0)));

  const std::string payload = store::directory().read_all(Kind::Kernel).at(0);
  const Buffer<int> values = queue().upload(std::vector{1, 2});
  const std::uint64_t compiled = cache_counters().compiled;
  run_ir(queue(), KernelRecord::decode(payload).ir, 1, {slot(values), 2});
  EXPECT_EQ(queue().read(values), std::vector({8, 9}));
  EXPECT_EQ(cache_counters().compiled, compiled);
}

}  // namespace
}  // namespace cubist::test
