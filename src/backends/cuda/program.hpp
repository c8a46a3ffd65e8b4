#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/api.hpp"

namespace cubist::backends::cuda {

/// PTX that the driver has compiled.
class CudaProgram final : public Program {
public:
  CudaProgram(ContextHandle context, const targets::Code& code);

  /// The context must be current.
  void launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const;

private:
  struct Unload {
    ContextHandle context;
    void operator()(ModuleHandle module) const noexcept;
  };

  const Api& api_ = api();
  std::unique_ptr<OpaqueModule, Unload> module_;
  FunctionHandle function_ = nullptr;
  Dim3 units_;
  unsigned shared_bytes_;
};

}  // namespace cubist::backends::cuda
