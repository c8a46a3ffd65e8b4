// What a kernel asks of a device that no lowering can supply.
#pragma once

#include <optional>
#include <string_view>

#include <cubist/device.hpp>

#include "ir/module.hpp"

namespace cubist::passes {

struct MissingFeature {
  std::string_view name;  ///< Of the member of DeviceFeatures.
  const ir::Op* op;       ///< The first that needs it.
};

std::optional<MissingFeature> find_missing_feature(const ir::Module& module, const DeviceFeatures& features);

}  // namespace cubist::passes
