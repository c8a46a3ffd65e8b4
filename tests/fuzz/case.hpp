// A kernel with all that it takes to run it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cubist/device.hpp>

namespace cubist::fuzz {

/// An allocation. Buffers lie inside it, with room on both sides to catch stray writes.
struct Block {
  DType type;  ///< Decides what it is filled with, and which differences are only those between NaNs.
  std::size_t bytes;
  std::uint64_t seed;  ///< Of its first contents; 0 for zeros.

  std::vector<std::byte> contents(bool subnormals = true) const;
};

struct Argument {
  std::optional<std::size_t> block;  ///< Set for a buffer.
  std::uint64_t value;               ///< A buffer's byte offset in its block, or a scalar's bits.
};

struct Case {
  Dim3 cubes;
  std::vector<Block> blocks;
  std::vector<Argument> arguments;
  std::string ir;

  /// The IR, under comments that give the rest.
  std::string text() const;
  static Case parse(const std::string& text);
};

/// A random kernel that ends, has no race, and has one right answer. It has the device's planes, and seldom needs a
/// feature that the device lacks.
Case generate(std::uint64_t seed, const DeviceProperties& device = {});

}  // namespace cubist::fuzz
