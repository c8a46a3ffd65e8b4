#include "passes/features.hpp"

#include "ir/walk.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool is_atomic(const Op& op) { return op.has(Access) && (op.info().effects & Orders) != 0; }

bool acquires_or_releases(const Op& op) {
  return op.code == Opcode::Fence || (is_atomic(op) && static_cast<Order>(op.attributes[1]) != Order::Relaxed);
}

std::string_view missing_for(const Op& op, const DeviceFeatures& features) {
  for (const auto* values : {&op.operands, &op.results}) {
    for (const Value* value : *values) {
      if (!value->type.is_value() || part_type(value->type).scalar_bits() != 64) continue;
      if (value->type.is_integer() ? !features.int64 : !features.float64) {
        return value->type.is_integer() ? "int64" : "float64";
      }
    }
  }
  if (!features.atomics64 && is_atomic(op) && op.type_parameter().scalar_bits() == 64) return "atomics64";
  if (!features.planes && (op.info().effects & Convergent) != 0 && op.code != Opcode::SyncCube) return "planes";
  return !features.acquire_release && acquires_or_releases(op) ? "acquire_release" : "";
}

}  // namespace

std::optional<MissingFeature> find_missing_feature(const Module& module, const DeviceFeatures& features) {
  if (features.int64 && features.float64 && features.atomics64 && features.planes && features.acquire_release)
    return {};
  std::optional<MissingFeature> first;
  for (const Function* function : callees_first(module)) {
    walk(*function, [&](const Op& op) {
      if (first) return;
      if (const std::string_view name = missing_for(op, features); !name.empty()) first = {name, &op};
    });
  }
  return first;
}

}  // namespace cubist::passes
