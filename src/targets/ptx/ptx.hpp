// IR in, PTX out. It needs no device.
#pragma once

#include <string>
#include <string_view>

#include "targets/code.hpp"

namespace cubist::ir {
class Module;
}

namespace cubist::targets::ptx {

struct Architecture {
  unsigned number = 90;   ///< The compute capability, times ten.
  bool specific = false;  ///< As in sm_90a: it has instructions that later architectures lack.

  std::string name() const;
};

/// Reads "sm_90" or "sm_90a". Throws an Error that lists the known architectures.
Architecture parse_architecture(std::string_view name);

/// The newest known architecture whose PTX a device with this compute capability runs. Throws a DeviceError below 7.0.
Architecture architecture_for(unsigned major, unsigned minor);

struct Options {
  /// Whether narrow floats use the instructions for pairs. Results are the same either way.
  bool pack = true;
};

/// Compiles a module that `passes::define` has been through. The module is used up.
Code translate(ir::Module& module, Architecture architecture, Options options = {});

}  // namespace cubist::targets::ptx
