// From canonical IR to a loaded program, by way of the cache.
#pragma once

#include "runtime/device_state.hpp"
#include "runtime/dump.hpp"
#include "runtime/store/directory.hpp"
#include "runtime/store/kernel_record.hpp"

namespace cubist::store {

/// Loads the kernel from the cache or a bundle, or else compiles and stores it. The module, which is canonical and has
/// its reports lowered, is used up.
std::unique_ptr<backends::Program> load_or_compile(detail::DeviceState& device, ir::Module& module,
                                                   const detail::Dump& dump);

struct Readiness {
  bool ready = false;
  bool recompiled = false;
  bool saved = true;
};

/// Loads a bundle's kernel once, having compiled its IR if no stored code fits the device.
Readiness make_ready(detail::DeviceState& device, const KernelRecord& record, const Directory& cache);

}  // namespace cubist::store
