#include "passes/features.hpp"

#include "ir/matrix.hpp"
#include "ir/walk.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool is_atomic(const Op& op) { return op.has(Access) && (op.info().effects & Orders) != 0; }

bool acquires_or_releases(const Op& op) {
  return op.code == Opcode::Fence || (is_atomic(op) && static_cast<Order>(op.attributes[1]) != Order::Relaxed);
}

std::string_view missing_for_async(const Op& op, const DeviceFeatures& features) {
  const std::string_view async_copies = features.async_copies ? "" : "async_copies";
  const std::string_view tensor_maps = features.tensor_maps ? "" : "tensor_maps";
  const std::string_view warpgroups = features.warpgroups ? "" : "warpgroups";
  switch (op.code) {
  case Opcode::BarrierInit:
  case Opcode::BarrierWait:
  case Opcode::BarrierTrack:
  case Opcode::SyncUnits:
  case Opcode::CopyAsync: return async_copies;
  case Opcode::BarrierArrive: return op.operands[2]->is_constant(0) ? async_copies : tensor_maps;
  case Opcode::AsyncCommit:
  case Opcode::AsyncWait: {
    const auto work = static_cast<AsyncWork>(op.attributes[0]);
    return work == AsyncWork::Copies ? async_copies : work == AsyncWork::Products ? warpgroups : tensor_maps;
  }
  case Opcode::WarpgroupFence:
  case Opcode::WarpgroupMma:
  case Opcode::SetRegisters: return warpgroups;
  case Opcode::BarrierArriveAt:
  case Opcode::Cluster:
  case Opcode::SyncCluster: return features.clusters ? "" : "clusters";
  default: return tensor_maps;
  }
}

std::string_view missing_for(const Op& op, const DeviceFeatures& features) {
  if (is_async_op(op.code)) return missing_for_async(op, features);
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
