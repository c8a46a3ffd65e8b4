// What each architecture has of the matrix ops and of asynchronous work, and what a launch must supply for them.
#pragma once

#include <vector>

#include "ir/matrix.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::targets::ptx {

/// Whether a matrix or asynchronous op has an instruction.
bool has_instruction(const ir::Op& op, Architecture architecture);

/// Whether the module has an op with an instruction in, say, sm_90a, and none in sm_90.
bool gains_from_specific(const ir::Module& module, unsigned architecture);

/// A parameter of 128 bytes after the kernel's slots, which the driver must encode at each launch. Its description is a
/// comment at the start of the PTX, so that stored code needs nothing beside it.
struct TensorMapParameter {
  DType type = DType::U8;
  std::vector<std::int64_t> slots;  ///< Of each operand of the `tensor_map`.
  ir::TensorMapLayout layout;

  std::string comment() const;
  static std::vector<TensorMapParameter> find_all(std::string_view ptx);
};

}  // namespace cubist::targets::ptx
