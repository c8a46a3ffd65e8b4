#include <map>

#include "commands.hpp"
#include "runtime/store/kernel_record.hpp"
#include "runtime/store/store.hpp"
#include "runtime/store/tuning_record.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace cubist::tool {
namespace {

std::string size_text(std::uint64_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20)); }

std::string kernel_lines(const std::vector<store::KernelRecord>& kernels) {
  std::map<std::string, unsigned> variants;
  for (const store::KernelRecord& kernel : kernels) {
    const bool is_stale = kernel.identity.compiler != detail::source_digest();
    ++variants[fmt::format("{:<12} {}{}", kernel.identity.target, kernel.name, is_stale ? " (another release)" : "")];
  }
  std::string text = fmt::format("\n{:>8}  {:<12} {}\n", "variants", "target", "kernel");
  for (const auto& [line, count] : variants) text += fmt::format("{:>8}  {}\n", count, one_line(line));
  return text;
}

}  // namespace

std::string cache_show(bool entries) {
  const store::Directory cache = store::directory();
  const CacheSettings& settings = cache.settings();
  if (settings.directory.empty()) return "The disk cache is off, as neither CUBIST_CACHE_DIR nor HOME is set.\n";
  const std::vector<std::string> payloads = cache.read_all(store::Kind::Kernel);
  const auto kernels = store::decode_each<store::KernelRecord>(payloads);
  const auto tunings = store::decode_each<store::TuningRecord>(cache.read_all(store::Kind::Tuning));
  std::string text = fmt::format(
      "directory  {}\nsize       {} {}\nkernels    {}\ntunings    {}\n", settings.directory, size_text(cache.bytes()),
      settings.is_on() ? "of " + size_text(settings.max_bytes) : "(the cache is off)", kernels.size(), tunings.size());
  if (!entries) return text;
  if (!kernels.empty()) text += kernel_lines(kernels);
  for (const store::TuningRecord& tuning : tunings) text += '\n' + tuning.result.text();
  return text;
}

std::string cache_clear() {
  const std::uint64_t bytes = store::directory().bytes();
  clear_cache();
  return fmt::format("Removed {}.\n", size_text(bytes));
}

std::string cache_export(const std::string& path) {
  const BundleSummary summary = export_bundle(path);
  return fmt::format("kernels    {}\ntunings    {}\n", summary.kernels, summary.tunings);
}

std::string cache_import(const std::string& path, const std::string& device_name) {
  const CacheSettings settings = cache_settings();
  if (!settings.is_on()) fail("cannot import the bundle {}: the disk cache is off", path);
  const Device device = device_name.empty() ? Device::open() : Device::open(device_name);
  const BundleSummary summary = import_bundle(path, device);
  if (!summary.saved) fail("cannot save the bundle {}: {} is read-only, full or too small", path, settings.directory);
  return fmt::format("kernels    {} ({} ready for {}, {} of them compiled again)\ntunings    {}\n", summary.kernels,
                     summary.ready, device.name(), summary.recompiled, summary.tunings);
}

}  // namespace cubist::tool
