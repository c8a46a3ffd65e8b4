#include "backends/cuda_like/program.hpp"

#include <array>

#include "backends/cuda_like/graph.hpp"

namespace cubist::backends::cuda_like {

GpuProgram::GpuProgram(Context context, ModuleHandle module, const targets::Code& code)
    : api_(context.api),
      module_(module, Unload{context}),
      units_(code.units),
      shared_bytes_(static_cast<unsigned>(code.scratch_bytes)) {
  api_.check(api_.module_function(&function_, module, code.entry.c_str()), "load a kernel");
}

void GpuProgram::Unload::operator()(ModuleHandle module) const noexcept {
  const OutsideCapture scope(context);
  finish_all_work(context.api);  // A queued launch may still need the code.
  context.api.unload_module(module);
}

void GpuProgram::launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const {
  enum Key : std::uint8_t { ParameterBuffer = 1, ParameterBytes = 2 };
  std::size_t bytes = arguments.size_bytes();
  std::array<void*, 5> extra{as_pointer(ParameterBuffer), const_cast<std::uint64_t*>(arguments.data()),
                             as_pointer(ParameterBytes), &bytes, as_pointer(api_.end_of_extra)};
  send(stream, cubes, nullptr, arguments.empty() ? nullptr : extra.data());
}

void GpuProgram::send(StreamHandle stream, const Dim3& cubes, void** parameters, void** extra) const {
  const auto narrow = [](std::int64_t extent) { return static_cast<unsigned>(extent); };
  api_.check(api_.launch(function_, narrow(cubes.x), narrow(cubes.y), narrow(cubes.z), narrow(units_.x),
                         narrow(units_.y), narrow(units_.z), shared_bytes_, stream, parameters, extra),
             "launch a kernel");
}

}  // namespace cubist::backends::cuda_like
