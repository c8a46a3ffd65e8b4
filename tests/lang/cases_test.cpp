// A kernel means what the same C++ means on plain numbers, or is refused.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <stdexcept>
#include <tuple>

#include "both_ways.hpp"

namespace {

struct Case {
  void (*traced)(cubist::Slice<int>, cubist::I32) = nullptr;
  void (*untraced)(plain::Slice<int>, int) = nullptr;
  const char* refusal = nullptr;
};

std::map<std::string, Case>& cases() {
  static std::map<std::string, Case> all;
  return all;
}

template <class Function>
bool list(const char* name, Function* Case::* side, Function* function, const char* refusal) noexcept {
  cases()[name].*side = function;
  cases()[name].refusal = refusal;
  return true;
}

#define CASE(name, side, message)                                        \
  void name(Slice<int> a, I32 n);                                        \
  const bool name##_is_listed = list(#name, &Case::side, name, message); \
  void name([[maybe_unused]] Slice<int> a, [[maybe_unused]] I32 n)

namespace on_device {
using namespace cubist;
#define RIGHT(name) CASE(name, traced, nullptr)
#define REFUSED(name, message) CASE(name, traced, message)
#define EITHER(kernel_text, plain_text) kernel_text
#include "cases.inc"
#undef EITHER
#undef REFUSED
#undef RIGHT
}  // namespace on_device

#undef if_
#undef while_
#define if_ if
#define while_ while

namespace on_host {
using namespace plain;
#define RIGHT(name) CASE(name, untraced, nullptr)
// These never run on the host.
#define REFUSED(name, message) \
  template <class I32>         \
  void name([[maybe_unused]] Slice<I32> a, [[maybe_unused]] I32 n)
#define EITHER(kernel_text, plain_text) plain_text
#include "cases.inc"
}  // namespace on_host

using cubist::test::agree;
using cubist::test::contains;
using cubist::test::error_of;

DEVICE_SUITE(Cases);

TEST_P(Cases, MeanWhatTheyDoInPlainCpp) {
  for (const auto& [name, test] : cases()) {
    if (test.refusal) continue;
    try {
      EXPECT_TRUE(agree<int>(queue(), test.traced, test.untraced)) << name;
    } catch (const cubist::Error& error) {
      ADD_FAILURE() << name << ": " << error.what();
    }
  }
}

TEST_P(Cases, AreRefusedWithTheLineAndTheFix) {
  for (const auto& entry : cases()) {
    const Case& test = entry.second;
    if (!test.refusal) continue;
    const std::string message = error_of([&] { std::ignore = agree<int>(queue(), test.traced, test.untraced); });
    EXPECT_TRUE(contains(message, test.refusal)) << entry.first;
    EXPECT_TRUE(contains(message, "cases.inc:")) << entry.first;
  }
}

}  // namespace
