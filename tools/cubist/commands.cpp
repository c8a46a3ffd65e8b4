#include "commands.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include <cubist/device.hpp>

#include "ir/text.hpp"
#include "passes/reports.hpp"
#include "passes/vectors/vectors.hpp"
#include "support/fail.hpp"
#include "targets/hip/hip.hpp"
#include "targets/llvm/llvm.hpp"
#include "targets/metal/metal.hpp"
#include "targets/ptx/ptx.hpp"
#include "targets/spirv/spirv.hpp"
#include "targets/wgsl/wgsl.hpp"

namespace cubist::tool {
namespace {

std::unique_ptr<ir::Module> read_module(const std::string& path) {
  const bool is_input = path == "-";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(is_input ? stdin : std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  // One byte over the limit is enough for the parser to refuse it.
  const auto text = std::make_unique_for_overwrite<char[]>(ir::max_text_bytes + 1);
  const std::size_t size = file ? std::fread(text.get(), 1, ir::max_text_bytes + 1, file.get()) : 0;
  if (!file || std::ferror(file.get())) fail("cannot read {}: {}", path, std::strerror(errno));
  return ir::parse({text.get(), size}, is_input ? "<input>" : path);
}

std::vector<passes::NamedPass> all_passes() {
  std::vector<passes::NamedPass> all(passes::named_passes().begin(), passes::named_passes().end());
  all.insert(all.end(), passes::vector_passes().begin(), passes::vector_passes().end());
  return all;
}

std::string describe(const Device& device) {
  const DeviceProperties& is = device.properties();
  return fmt::format(
      "{}; {}, {} processors, {:.1f} GiB, up to {} units and {} "
      "KiB shared in a cube",
      is.description, is.target, is.processors, static_cast<double>(is.memory_bytes) / (1 << 30), is.max_units,
      is.max_shared_bytes / 1024);
}

}  // namespace

std::string devices() {
  std::string text;
  for (const DeviceListing& listing : Device::list()) {
    std::string about = "unavailable: " + listing.unavailable;
    try {
      if (listing.unavailable.empty()) about = describe(Device::open(listing.name));
    } catch (const DeviceError& error) {
      about += error.what();
    }
    text += fmt::format("{:<10}{}\n", listing.name, about);
  }
  return text;
}

std::string compile(const std::string& path, const std::string& target) {
  const std::unique_ptr<ir::Module> module = read_module(path);
  passes::lower_reports(*module);
  passes::define(*module);
  if (target.starts_with("ptx:"))
    return targets::ptx::translate(*module, targets::ptx::parse_architecture(target.substr(4))).text;
  if (target.starts_with("llvm:"))
    return targets::llvm::translate(*module, targets::llvm::parse_isa(target.substr(5))).text;
  if (target == "llvm") return targets::llvm::translate(*module).text;
  if (target.starts_with("hip:"))
    return targets::hip::translate(*module, targets::hip::parse_architecture(target.substr(4))).text;
  if (target == "spirv") return targets::spirv::translate(*module).text;
  if (target == "metal") return targets::metal::translate(*module).text;
  if (target == "wgsl") return targets::wgsl::translate(*module).text;
  fail("unknown target \"{}\": expected {}", target, target_names);
}

std::string opt(const std::string& path, const std::vector<std::string>& names, bool locations) {
  const std::vector<passes::NamedPass> all = all_passes();
  const std::unique_ptr<ir::Module> module = read_module(path);
  for (const std::string& name : names) {
    const auto pass = std::ranges::find_if(all, [&](const auto& each) { return each.name == name; });
    if (pass == all.end()) fail("unknown pass \"{}\": expected one of {}", name, pass_names());
    passes::run(*module, "promote_variables", passes::promote_variables);
    pass->run(*module);
  }
  return ir::print(*module, {.locations = locations});
}

std::string pass_names() {
  std::string names;
  for (const passes::NamedPass& pass : all_passes()) names += fmt::format("{}{}", names.empty() ? "" : ", ", pass.name);
  return names;
}

}  // namespace cubist::tool
