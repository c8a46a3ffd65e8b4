#pragma once

#include <unordered_map>

#include "backends/webgpu/batches.hpp"
#include "targets/wgsl/interface.hpp"

namespace cubist::backends::webgpu {

class WebgpuProgram final : public Program {
public:
  /// Throws a DeviceError with the compiler's message if the device refuses the code.
  WebgpuProgram(Device* device, const Limits& limits, std::string text);

  /// Needs the lock. Returns the batch that finishes the launch.
  std::uint64_t launch(Batches& batches, const Dim3& cubes, std::span<const std::uint64_t> arguments) const;

private:
  struct Compiled {
    Owned<BindGroupLayout> layout;
    Owned<Pipeline> pipeline;
  };
  /// How to run on one list of allocations.
  struct Binding {
    Pipeline* pipeline;
    Owned<BindGroup> group;
  };

  Compiled compile(std::string_view text, bool all_writable) const;
  const Binding& bind(Batches& batches, std::span<const std::uint64_t> arguments, Address spilled) const;
  /// The binding of the first written buffer in the same allocation as this one, or else its own.
  unsigned host_of(unsigned binding, std::span<const std::uint64_t> arguments) const;
  void fill_words(std::span<const std::uint64_t> arguments, const Dim3& first, const Dim3& cubes) const;

  Device* device_;
  Dim3 max_cubes_;
  std::string text_;
  targets::wgsl::Interface interface_;
  Compiled usual_;

  // The lock guards the rest.

  /// For a launch that reads one part of an allocation and writes another, which WebGPU allows only if both bindings
  /// are writable. Compiled at the first such launch.
  mutable Compiled all_writable_;
  /// By the identities of the allocations.
  mutable std::unordered_map<std::string, Binding> bindings_;
  mutable std::string key_;
  mutable std::vector<std::uint32_t> words_;
};

}  // namespace cubist::backends::webgpu
