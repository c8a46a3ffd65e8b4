#pragma once

#include "backends/backend.hpp"
#include "backends/cuda_like/api.hpp"

namespace cubist::backends::cuda_like {

class GpuProgram : public Program {
public:
  /// Takes over a loaded module. Its context is current.
  GpuProgram(Context context, ModuleHandle module, const targets::Code& code);

  FunctionHandle function() const { return function_; }
  /// The context must be current.
  virtual void launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const;

protected:
  /// The arguments are in one of the two lists that the driver takes.
  void send(StreamHandle stream, const Dim3& cubes, void** parameters, void** extra) const;

private:
  struct Unload {
    Context context;
    void operator()(ModuleHandle module) const noexcept;
  };

  const Api& api_;
  std::unique_ptr<OpaqueModule, Unload> module_;
  FunctionHandle function_ = nullptr;
  Dim3 units_;
  unsigned shared_bytes_;
};

}  // namespace cubist::backends::cuda_like
