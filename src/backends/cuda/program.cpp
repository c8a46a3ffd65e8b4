#include "backends/cuda/program.hpp"

#include <array>

#include "backends/cuda/graph.hpp"
#include "support/fail.hpp"

namespace cubist::backends::cuda {
namespace {

/// The driver takes small integers in lists of pointers.
template <class Integer>
void* as_pointer(Integer value) {
  return reinterpret_cast<void*>(static_cast<std::uintptr_t>(value));
}

ModuleHandle compile(const std::string& ptx) {
  std::array<char, 4096> log{};
  std::array options{JitOption::ErrorLog, JitOption::ErrorLogBytes, JitOption::GenerateLineInfo};
  std::array<void*, 3> values{log.data(), as_pointer(log.size() - 1), as_pointer(1)};
  ModuleHandle module = nullptr;
  const Result result = api().load_module(&module, ptx.c_str(), options.size(), options.data(), values.data());
  if (result == Result::InvalidPtx) {
    fail<DeviceError>("the NVIDIA driver refused the kernel's PTX, which CUBIST_DUMP=DIR saves:\n{}", log.data());
  }
  check(result, "load a kernel");
  return module;
}

}  // namespace

CudaProgram::CudaProgram(ContextHandle context, const targets::Code& code)
    : module_(nullptr, Unload{context}), units_(code.units), shared_bytes_(static_cast<unsigned>(code.scratch_bytes)) {
  const OutsideCapture scope(context);
  module_.reset(compile(code.text));
  check(api_.module_function(&function_, module_.get(), code.entry.c_str()), "load a kernel");
  if (shared_bytes_ > 0) {
    check(api_.set_function_attribute(function_, FunctionAttribute::MaxDynamicSharedBytes,
                                      static_cast<int>(shared_bytes_)),
          fmt::format("give a kernel {} bytes of shared memory", shared_bytes_));
  }
}

void CudaProgram::Unload::operator()(ModuleHandle module) const noexcept {
  const OutsideCapture scope(context);
  finish_all_work();  // A queued launch may still need the code.
  api().unload_module(module);
}

void CudaProgram::launch(StreamHandle stream, const Dim3& cubes, std::span<const std::uint64_t> arguments) const {
  std::size_t bytes = arguments.size_bytes();
  std::array<void*, 5> extra{as_pointer(LaunchKey::ParameterBuffer), const_cast<std::uint64_t*>(arguments.data()),
                             as_pointer(LaunchKey::ParameterBytes), &bytes, as_pointer(LaunchKey::End)};
  const auto narrow = [](std::int64_t extent) { return static_cast<unsigned>(extent); };
  check(api_.launch(function_, narrow(cubes.x), narrow(cubes.y), narrow(cubes.z), narrow(units_.x), narrow(units_.y),
                    narrow(units_.z), shared_bytes_, stream, nullptr, arguments.empty() ? nullptr : extra.data()),
        "launch a kernel");
}

}  // namespace cubist::backends::cuda
