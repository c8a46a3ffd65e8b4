#include "runtime/store/kernels.hpp"

#include <atomic>

#include "ir/text.hpp"
#include "passes/passes.hpp"
#include "runtime/store/store.hpp"
#include "support/float_environment.hpp"

namespace cubist {
namespace {

std::atomic<std::uint64_t> loaded_count = 0;
std::atomic<std::uint64_t> compiled_count = 0;

}  // namespace

CacheCounters cache_counters() { return {loaded_count, compiled_count}; }

namespace store {
namespace {

using backends::Program;
using detail::DeviceState;

KernelIdentity identify(const DeviceState& device, Hash fingerprint, Hash labels = {}) {
  return {detail::source_digest(), device.properties.target, device.driver->version(), fingerprint, labels};
}

/// A device that reports mistakes must give today's source lines, so it takes nothing from a bundle.
bool takes_bundles(const DeviceState& device) { return !device.driver->retraces(); }

/// Such as "ptx" for "ptx:sm_90".
std::string_view family(std::string_view target) { return target.substr(0, target.find(':')); }

/// Null for a miss, which an entry that cannot be loaded is too.
std::unique_ptr<Program> load_stored(const DeviceState& device, const KernelIdentity& identity) {
  const std::optional<std::string> payload = find(Kind::Kernel, identity.key());
  if (!payload) return nullptr;
  try {
    const KernelRecord record = KernelRecord::decode(*payload);
    return record.identity == identity ? device.driver->load(decode_code(record.code)) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

targets::Code translate(const DeviceState& device, ir::Module& module) {
  passes::define(module);
  return device.driver->translate(module);
}

}  // namespace

std::unique_ptr<Program> load_or_compile(DeviceState& device, ir::Module& module, const detail::Dump& dump) {
  const KernelIdentity identity = identify(device, ir::fingerprint(module), ir::fingerprint_labels(module));
  if (!dump) {
    std::unique_ptr<Program> program = load_stored(device, identity);
    if (!program && takes_bundles(device)) program = load_stored(device, identify(device, identity.fingerprint));
    if (program) {
      ++loaded_count;
      return program;
    }
  }

  const Directory cache = directory();
  const bool is_on = cache.settings().is_on();
  const std::string name(module.kernel().name);
  const std::string text = is_on && takes_bundles(device) ? ir::print(module) : "";
  targets::Code code = translate(device, module);
  dump.write(code);
  code = device.driver->assemble(std::move(code));
  std::unique_ptr<Program> program = device.driver->load(code);
  if (is_on) cache.write(Kind::Kernel, identity.key(), KernelRecord{identity, name, text, encode_code(code)}.encode());
  ++compiled_count;
  return program;
}

Readiness make_ready(DeviceState& device, const KernelRecord& record, const Directory& cache) {
  if (family(record.identity.target) != family(device.properties.target)) return {};
  if (load_stored(device, identify(device, record.identity.fingerprint))) return {.ready = true};
  try {
    const DefaultFloatEnvironment environment;
    const std::unique_ptr<ir::Module> module = ir::parse(record.ir, "<bundle>");
    // Another release may have had other ideas of what is canonical, and of how to hash it.
    passes::canonicalize(*module);
    const KernelIdentity identity = identify(device, ir::fingerprint(*module));
    if (load_stored(device, identity)) return {.ready = true};
    const targets::Code code = device.driver->assemble(translate(device, *module));
    device.driver->load(code);
    const std::string payload = KernelRecord{identity, record.name, record.ir, encode_code(code)}.encode();
    return {.ready = true, .recompiled = true, .saved = keep(cache, Kind::Kernel, identity.key(), payload)};
  } catch (const Error&) {
    return {};  // It needs what this device lacks. A launch of it says what.
  }
}

}  // namespace store
}  // namespace cubist
