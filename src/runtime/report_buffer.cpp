#include "runtime/report_buffer.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>

#include "runtime/report_text.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

using passes::Report;

struct Registry {
  static Registry& get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  const Report& find(std::uint32_t number) {
    const std::scoped_lock lock(mutex);
    return reports.at(number - 1);
  }

  std::mutex mutex;
  std::deque<Report> reports;
};

std::size_t operand_words(const Report& report) {
  std::size_t count = 0;
  for (const ir::Type type : report.operands) count += passes::words_of(type);
  return count;
}

void print_records(std::span<const std::uint32_t> words) {
  // The first record that did not fit was never written, so it reads as number 0.
  while (!words.empty() && words.front() != 0) {
    const Report& report = Registry::get().find(words.front());
    fmt::print("{}", format_report(report, words.data() + 1));
    words = words.subspan(1 + operand_words(report));
  }
  std::fflush(stdout);
}

}  // namespace

std::uint32_t register_reports(std::vector<Report> reports) {
  if (reports.empty()) return 0;
  for (const Report& report : reports) {
    if (report.is_print) format_report(report, std::vector<std::uint32_t>(operand_words(report)).data());
  }
  Registry& registry = Registry::get();
  const std::scoped_lock lock(registry.mutex);
  const auto first = static_cast<std::uint32_t>(registry.reports.size() + 1);
  std::move(reports.begin(), reports.end(), std::back_inserter(registry.reports));
  return first;
}

ReportBuffer::~ReportBuffer() {
  try {
    deliver();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cubist: %s\n", error.what());
  }
  if (address_) driver_.release(address_);
}

void ReportBuffer::clear(std::size_t words) {
  const std::uint32_t zero = 0;
  stream_.fill(address_, std::as_bytes(std::span(&zero, 1)), words);
}

void ReportBuffer::launch(const backends::Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments,
                          std::uint32_t first_report) {
  const std::scoped_lock lock(mutex_);
  if (!address_) {
    address_ = driver_.allocate(passes::ReportWords * sizeof(std::uint32_t));
    clear(passes::ReportWords);
  }
  pending_.store(true, std::memory_order_release);
  std::vector<std::uint64_t> all(arguments.begin(), arguments.end());
  all.insert(all.end(), {address_, first_report});
  stream_.launch(program, cubes, all);
}

void ReportBuffer::drain() {
  using namespace passes;
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint32_t> words(FirstRecord);
  const auto read = [&] { stream_.read(words.data(), address_, words.size() * sizeof(std::uint32_t)); };
  read();
  const std::size_t wanted = std::size_t{FirstRecord} + words[WordsUsed];
  if (wanted > FirstRecord) {
    words.resize(std::min<std::size_t>(wanted, ReportWords));
    read();
  }
  if (wanted > FirstRecord || words[FailedAssertion] != 0) clear(words.size());
  pending_.store(false, std::memory_order_release);

  print_records(std::span(words).subspan(FirstRecord));
  if (wanted > ReportWords) {
    fmt::print(stderr, "cubist: kernels printed over {} MiB of values between two waits, and the rest is cut\n",
               ReportWords * sizeof(std::uint32_t) >> 20);
  }
  if (words[FailedAssertion] == 0) return;
  const Report& failed = Registry::get().find(words[FailedAssertion]);
  fail_at({failed.file.c_str(), failed.line}, "assertion failed in unit {} of cube {}{}{}", words[FailedUnit],
          words[FailedCube] | std::uint64_t{words[FailedCube + 1]} << 32, failed.text.empty() ? "" : ": ", failed.text);
}

}  // namespace cubist::detail
