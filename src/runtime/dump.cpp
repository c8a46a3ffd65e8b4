#include "runtime/dump.hpp"

#include <cctype>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "ir/fingerprint.hpp"
#include "ir/text.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

/// The kernel's name is the user's text, so only its letters and digits reach a path.
std::string file_stem(const ir::Module& module) {
  std::string name(module.kernel().name.substr(0, 80));
  for (char& c : name) {
    if (!std::isalnum(static_cast<unsigned char>(c))) c = '_';
  }
  return fmt::format("{}-{:016x}", name, ir::fingerprint(module).low);
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  std::error_code ignored;  // The write fails too, with the reason.
  std::filesystem::create_directories(path.parent_path(), ignored);
  if (std::ofstream(path, std::ios::binary) << text << std::flush) return;
  fail("cannot write {} for CUBIST_DUMP: {}", path.string(), std::strerror(errno));
}

}  // namespace

Dump::Dump(const ir::Module& module) {
  const char* directory = std::getenv("CUBIST_DUMP");
  if (!directory || !*directory) return;
  stem_ = std::filesystem::path(directory) / file_stem(module);
  write_file(stem_ + ".cir", ir::print(module));
}

void Dump::write(const targets::Code& code) const {
  // A backend whose code is IR text must not overwrite the canonical IR.
  if (!stem_.empty()) write_file(stem_ + (code.extension == "cir" ? ".defined." : ".") + code.extension, code.text);
}

}  // namespace cubist::detail
