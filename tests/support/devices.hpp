// The fixture for tests that run on every device.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include <cubist/error.hpp>
#include <cubist/queue.hpp>

namespace cubist::test {

/// Runs once for each backend, and is skipped, with the reason, where that has no device. A backend that
/// CUBIST_REQUIRE_DEVICES names (as in "cuda,cpu") fails instead.
class OnDevice : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override;

  bool has_device() const { return queue_.has_value(); }
  const Queue& queue() const { return *queue_; }
  /// The `check` device throws where the others read 0, drop a write or divide by zero.
  static bool on_check() { return GetParam() == "check"; }
  const DeviceProperties& properties() const { return queue().device().properties(); }
  const DeviceFeatures& features() const { return properties().features; }
  /// Whether this is a GPU driver that runs on the CPU. Those are slow to compile and to launch, so sweeps take a
  /// sample there unless CUBIST_TEST_ALL is set.
  bool takes_a_sample() const;

private:
  std::optional<Queue> queue_;
};

std::vector<std::string> backend_names();

/// Whether CUBIST_REQUIRE_DEVICES lists the name.
bool is_required(const std::string& name);

/// The message of the Error that `action` throws, or "no error".
template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

testing::AssertionResult contains(const std::string& text, std::string_view part);

}  // namespace cubist::test

/// Declares a suite whose `TEST_P`s run on every device, as `Suite.Name/cpu` and so on.
#define DEVICE_SUITE(Suite)                                                             \
  class Suite : public ::cubist::test::OnDevice {};                                     \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::cubist::test::backend_names()), \
                           [](const auto& test) { return test.param; })

/// Skips the rest of a device test, naming the member of DeviceFeatures, if that is false.
#define SKIP_WITHOUT(feature) \
  if (!features().feature) GTEST_SKIP() << GetParam() << " lacks the feature `" #feature "`"

/// Expects the statement to throw an Error whose message contains `part`.
#define EXPECT_ERROR(part, ...) \
  EXPECT_TRUE(::cubist::test::contains(::cubist::test::error_of([&] { __VA_ARGS__; }), part))
