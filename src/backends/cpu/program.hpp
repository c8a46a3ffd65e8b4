// Running the cubes of a launch.
#pragma once

#include <atomic>

#include "backends/backend.hpp"
#include "backends/cpu/jit.hpp"

namespace cubist::backends::cpu {

class CpuProgram final : public Program {
public:
  explicit CpuProgram(const targets::Code& object)
      : symbol_(object.entry), entry_(Jit::instance().load(object)), scratch_bytes_(object.scratch_bytes) {}
  CpuProgram(const CpuProgram&) = delete;
  CpuProgram& operator=(const CpuProgram&) = delete;
  ~CpuProgram() override { Jit::instance().unload(symbol_); }

  /// Returns once every cube has run. The caller takes part, and runs a short launch alone.
  void launch(const Dim3& cubes, const std::uint64_t* arguments) const;

private:
  /// Runs the cubes at these linear positions on this thread.
  void run(const Dim3& cubes, const std::uint64_t* arguments, std::uint64_t begin, std::uint64_t end) const;
  /// Also sets `cube_seconds_`.
  void run_timed(const Dim3& cubes, const std::uint64_t* arguments, std::uint64_t begin, std::uint64_t end) const;
  bool is_short(std::uint64_t cubes) const;

  std::string symbol_;
  targets::llvm::Entry* entry_;
  std::uint64_t scratch_bytes_;
  /// How long a cube took when last measured.
  mutable std::atomic<float> cube_seconds_ = 1;
};

}  // namespace cubist::backends::cpu
