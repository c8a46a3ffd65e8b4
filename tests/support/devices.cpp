#include "support/devices.hpp"

#include <cstdlib>

#include "backends/backend.hpp"

namespace cubist::test {

void OnDevice::SetUp() {
  try {
    queue_.emplace(Device::open(GetParam()));
  } catch (const DeviceError& error) {
    if (is_required(GetParam())) FAIL() << error.what();
    GTEST_SKIP() << error.what();
  }
}

bool OnDevice::takes_a_sample() const {
  return features().asynchronous && !properties().is_gpu && !std::getenv("CUBIST_TEST_ALL");
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const backends::Backend& backend : backends::all()) names.emplace_back(backend.name);
  return names;
}

bool is_required(const std::string& name) {
  const char* list = std::getenv("CUBIST_REQUIRE_DEVICES");
  return list && contains("," + std::string(list) + ",", "," + name + ",");
}

testing::AssertionResult contains(const std::string& text, std::string_view part) {
  if (text.contains(part)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected \"" << part << "\" in:\n" << text;
}

}  // namespace cubist::test
