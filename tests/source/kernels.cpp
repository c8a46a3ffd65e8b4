#include "source/kernels.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/features.hpp"
#include "passes/passes.hpp"
#include "passes/reports.hpp"
#include "store/sandbox/sandbox.hpp"

namespace cubist::test {

using namespace ir;

void for_each_batch(const DeviceProperties& device, FunctionRef<void(Batch&)> use) {
  std::vector<Type> types{DType::I32, DType::F16};
  if (const char* all = std::getenv("CUBIST_TEST_ALL")) {
    types.clear();
    for (const DType scalar : types_of(Any)) {
      if (std::string_view(all) != "1" && std::string_view(all) != name(scalar)) continue;
      for (const unsigned width : {1, 3, 4, 8}) types.push_back(Type::vector(scalar, width));
    }
  }
  for (const Type type : types) {
    for (const Family family : {component_probe, conversion_probe, value_probe, plane_probe, atomic_probe}) {
      SCOPED_TRACE(type.text());
      Batch batch(type.is_vector() ? 128 : 384, 1, device.plane_size);
      if (add_probes(batch, family, type) && !passes::find_missing_feature(batch.module(), device.features)) use(batch);
    }
  }
}

unsigned for_each_dumped_kernel(const DeviceProperties& device, FunctionRef<void(Module&)> use) {
  const char* folder = std::getenv("CUBIST_TEST_KERNELS");
  if (!folder) return 0;
  unsigned count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".cir" || entry.path().stem().has_extension()) continue;
    SCOPED_TRACE(entry.path().string());
    const auto module = parse(read_file(entry.path()));
    bool has_ptx = false;
    for (const Function* function : module->functions) {
      walk(*function, [&](const Op& op) { has_ptx |= op.code == Opcode::InlinePtx; });
    }
    if (has_ptx || passes::find_missing_feature(*module, device.features)) continue;
    module->facts.plane_size = device.plane_size;
    passes::lower_reports(*module);
    passes::define(*module);
    EXPECT_NO_THROW(use(*module));
    ++count;
  }
  return count;
}

std::unique_ptr<Module> small_kernel(std::string_view body, unsigned plane_size, std::string_view name) {
  auto module =
      parse(fmt::format("cubist 1\nlaunch units(64, 1, 1) plane({}) aligned\nkernel \"{}\"(%out: ptr<global, [u32]>, "
                        "%x: f32) {{\n{}\nreturn\n}}\n",
                        plane_size, name, body));
  passes::define(*module);
  return module;
}

}  // namespace cubist::test
