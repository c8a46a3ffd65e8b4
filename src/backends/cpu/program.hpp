// Running the cubes of a launch.
#pragma once

#include <atomic>

#include "backends/backend.hpp"
#include "backends/cpu/jit.hpp"

namespace cubist::backends::cpu {

class CpuProgram final : public Program {
public:
  explicit CpuProgram(const targets::Code& code)
      : kernel_(Jit::instance().load(code)), scratch_bytes_(code.scratch_bytes) {}

  /// Returns once every cube has run. The caller takes part, and runs a short launch alone.
  void launch(const Dim3& cubes, const std::uint64_t* arguments) const;

private:
  /// Runs the cubes at these linear positions on this thread.
  void run(const Dim3& cubes, const std::uint64_t* arguments, std::uint64_t begin, std::uint64_t end) const;
  /// Also sets `cube_seconds_`.
  void run_timed(const Dim3& cubes, const std::uint64_t* arguments, std::uint64_t begin, std::uint64_t end) const;
  bool is_short(std::uint64_t cubes) const;

  Jit::Kernel kernel_;
  std::uint64_t scratch_bytes_;
  /// How long a cube took when last measured.
  mutable std::atomic<float> cube_seconds_ = 1;
};

}  // namespace cubist::backends::cpu
