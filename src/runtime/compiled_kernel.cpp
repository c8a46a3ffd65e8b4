#include "runtime/compiled_kernel.hpp"

#include <cfenv>

#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/passes.hpp"
#include "runtime/dump.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

/// Constants are folded with the host's arithmetic, so the program's rounding mode, traps and flushing of subnormals
/// are put aside meanwhile.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

private:
  std::fenv_t saved_{};
};

void check_shared_memory(const DeviceState& device, const ir::Module& module) {
  const passes::SharedLayout layout = passes::lay_out_shared(module);
  if (layout.bytes <= device.properties.max_shared_bytes) return;
  const ir::Op* last = nullptr;
  for (const auto& [alloc, offset] : layout.offsets) {
    if (!last || offset > layout.offsets.at(last)) last = alloc;
  }
  fail_at(last->location, "{} needs {} bytes of shared memory, but {} has {}", module.kernel().name, layout.bytes,
          device.name, device.properties.max_shared_bytes);
}

}  // namespace

CompiledKernel::CompiledKernel(DeviceState& device, ir::Module& module)
    : name_(module.kernel().name), units_(module.facts.units) {
  const DefaultFloatEnvironment environment;
  ir::verify(module);
  passes::canonicalize(module);
  const Dump dump(module);
  check_shared_memory(device, module);
  std::vector<passes::Report> reports = passes::lower_reports(module);
  passes::define(module);
  const targets::Code code = device.driver->translate(module);
  dump.write(code);
  first_report_ = register_reports(std::move(reports));
  program_ = device.driver->load(code);
}

}  // namespace cubist::detail
