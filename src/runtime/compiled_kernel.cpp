#include "runtime/compiled_kernel.hpp"

#include "ir/matrix.hpp"
#include "ir/verify.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/features.hpp"
#include "passes/passes.hpp"
#include "runtime/dump.hpp"
#include "runtime/setup_time.hpp"
#include "runtime/store/kernels.hpp"
#include "support/fail.hpp"
#include "support/float_environment.hpp"

namespace cubist::detail {
namespace {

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

void check_features(const DeviceState& device, const ir::Module& module) {
  const auto missing = passes::find_missing_feature(module, device.properties.features);
  if (!missing) return;
  fail_at(missing->op->location, "{} needs the feature `{}` for its {}, but {} lacks it", module.kernel().name,
          missing->name, missing->op->info().name, device.name);
}

}  // namespace

CompiledKernel::CompiledKernel(DeviceState& device, ir::Module& module)
    : name_(module.kernel().name), units_(module.facts.units) {
  const SetupTimer timer;
  const DefaultFloatEnvironment environment;
  ir::verify(module);
  passes::canonicalize(module);
  cluster_ = ir::cluster_shape(module);
  const Dump dump(module);
  check_shared_memory(device, module);
  check_features(device, module);
  // The reports' texts and lines stay here, so cached code has only their numbers.
  std::vector<passes::Report> reports = passes::lower_reports(module);
  program_ = store::load_or_compile(device, module, dump);
  first_report_ = register_reports(std::move(reports));
}

void CompiledKernel::check_clusters(const Dim3& cubes) const {
  if (cubes.x % cluster_.x == 0 && cubes.y % cluster_.y == 0 && cubes.z % cluster_.z == 0) return;
  fail("cannot launch {} x {} x {} cubes of {}: they do not make whole clusters of {} x {} x {}", cubes.x, cubes.y,
       cubes.z, name_, cluster_.x, cluster_.y, cluster_.z);
}

}  // namespace cubist::detail
