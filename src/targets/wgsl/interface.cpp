#include "targets/wgsl/interface.hpp"

#include <sstream>

#include "support/fail.hpp"

namespace cubist::targets::wgsl {
namespace {

constexpr std::string_view heading = "// takes";

}  // namespace

std::string Interface::first_line() const {
  std::string line(heading);
  for (const auto* entries : {&buffers, &words}) {
    for (const Entry& entry : *entries) line += fmt::format(" {}{}", static_cast<char>(entry.kind), entry.number);
  }
  return line + '\n';
}

Interface Interface::of(std::string_view text) {
  if (!text.starts_with(heading)) fail("this WGSL does not start with the list of what it takes");
  Interface interface;
  interface.all_writable = !text.contains(read_only_binding);
  std::istringstream line(std::string(text.substr(0, text.find('\n')).substr(heading.size())));
  char letter = 0;
  for (unsigned number = 0; line >> letter >> number;) {
    const bool is_buffer = letter == ReadBuffer || letter == WrittenBuffer;
    (is_buffer ? interface.buffers : interface.words).push_back({static_cast<Kind>(letter), number});
  }
  return interface;
}

std::string with_all_writable(std::string_view text) {
  std::string changed(text);
  for (std::size_t at = 0; (at = changed.find(read_only_binding, at)) != std::string::npos;) {
    changed.replace(at, read_only_binding.size(), writable_binding);
  }
  return changed;
}

}  // namespace cubist::targets::wgsl
