#include "backends/hip/compiler.hpp"

#include <array>
#include <memory>

#include "support/fail.hpp"
#include "support/shared_library.hpp"
#include "support/stack.hpp"

namespace cubist::backends::hip {

Compiler::Compiler() {
  const SharedLibrary library("hiprtc", std::array<std::string, 2>{"libhiprtc.so.7", "libhiprtc.so.6"});
  library.bind(create_, "hiprtcCreateProgram");
  library.bind(compile_, "hiprtcCompileProgram");
  library.bind(log_size_, "hiprtcGetProgramLogSize");
  library.bind(log_, "hiprtcGetProgramLog");
  library.bind(code_size_, "hiprtcGetCodeSize");
  library.bind(code_, "hiprtcGetCode");
  library.bind(destroy_, "hiprtcDestroyProgram");
  library.bind(error_text_, "hiprtcGetErrorString");
}

const Compiler& Compiler::get() {
  static const Compiler compiler;
  return compiler;
}

std::string Compiler::compile(const std::string& source, std::string_view architecture) const {
  const auto check = [&](int result) {
    if (result != 0) fail<DeviceError>("hiprtc could not compile a kernel: {}", error_text_(result));
  };
  Handle program = nullptr;
  check(create_(&program, source.c_str(), "kernel.hip", 0, nullptr, nullptr));
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, destroy_);
  const auto fetch = [&](auto* size_of, auto* copy) {
    std::size_t size = 0;
    check(size_of(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(copy(program, bytes.data()));
    return bytes;
  };

  // Reading the header would take most of the time. Contraction must be off in the code generator too, and the IR's
  // blocks may nest more deeply than clang's default allows.
  const std::string target = fmt::format("--offload-arch={}", architecture);
  std::array options{target.c_str(),      "--hiprtc-no-builtin-header", "-std=c++17", "-O3",
                     "-ffp-contract=off", "-fbracket-depth=1024",       "-w"};
  // AMD's compiler recurses along chains of dependent ops, and a long one overflows an ordinary stack.
  constexpr std::size_t stack_bytes = std::size_t{256} << 20;
  bool compiled = false;
  with_stack(stack_bytes, [&] { compiled = compile_(program, options.size(), options.data()) == 0; });
  if (!compiled) {
    fail<DeviceError>("hiprtc refused the kernel's source, which CUBIST_DUMP=DIR saves:\n{}",
                      fetch(log_size_, log_).substr(0, 4096).c_str());
  }
  return fetch(code_size_, code_);
}

}  // namespace cubist::backends::hip
