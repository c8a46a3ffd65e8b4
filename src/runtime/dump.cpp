#include "runtime/dump.hpp"

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "ir/fingerprint.hpp"
#include "ir/text.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace cubist::detail {
namespace {

std::string file_stem(const ir::Module& module) {
  return fmt::format("{}-{:016x}", word_characters(module.kernel().name), ir::fingerprint(module).low);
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
