// WebGPU copies only whole words between two buffers, and fills only with zeros. A kernel does the rest.
#pragma once

#include "backends/webgpu/program.hpp"

namespace cubist::backends::webgpu {

/// Each function needs the lock, and returns the batch that finishes its work.
class Mover {
public:
  Mover(Driver& driver, Batches& batches) : driver_(driver), batches_(batches) {}

  std::uint64_t write(Address to, std::span<const std::byte> bytes);
  std::uint64_t copy(Address to, Address from, std::size_t bytes);
  std::uint64_t fill(Address to, std::span<const std::byte> pattern, std::size_t count);

private:
  /// Fills the range with copies of a pattern that is small enough to stage four times.
  std::uint64_t repeat(Address to, std::span<const std::byte> pattern, std::size_t bytes);
  /// Writes the range from the words at `from`, which repeat after `period` of them.
  std::uint64_t launch(Address to, std::size_t bytes, Address from, std::uint32_t period);

  Driver& driver_;
  Batches& batches_;
  std::unique_ptr<Program> program_;
};

}  // namespace cubist::backends::webgpu
