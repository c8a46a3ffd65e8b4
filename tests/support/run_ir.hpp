// Launching kernels that are given as IR.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <cubist/queue.hpp>

#include "ir/module.hpp"

namespace cubist::test {

/// A buffer's slot.
template <class T>
std::uint64_t slot(const Buffer<T>& buffer) {
  return buffer.memory().address;
}

/// Compiles the module, which is used up, runs it with one slot for each parameter, and waits. The module's launch
/// facts are taken on trust, but its planes become the device's, except on `check`, which runs narrower ones too.
void run_ir(const Queue& queue, ir::Module& module, Dim3 cubes, const std::vector<std::uint64_t>& slots);
void run_ir(const Queue& queue, std::string_view text, Dim3 cubes, const std::vector<std::uint64_t>& slots);

}  // namespace cubist::test
