// The operands of the matrix ops and of asynchronous work.
//
//     mma            a, b, c
//     mma_scaled     a, b, c, a's scales, b's scales
//     load_matrix    memory, indices
//     store_matrix   memory, indices, values
//     warpgroup_mma  accumulator, whether to add to it, b's memory and index, and a's or else a's fragment
//     tensor_map     buffer, offset, shape..., strides but the last...
//     tensor_load    map, memory and index, barrier, mask of cubes, coordinates..., im2col's taps...
//     tensor_store   map, memory and index, coordinates...
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "ir/module.hpp"

namespace cubist::ir {

/// Whether it is one of the ops that `passes::expand_matrix_ops` supplies to any device.
constexpr bool is_matrix_op(Opcode code) { return code >= Opcode::Mma && code <= Opcode::StoreMatrix; }
/// Whether it is one of the ops that need a feature of the device.
constexpr bool is_async_op(Opcode code) { return code >= Opcode::BarrierInit && code <= Opcode::SyncCluster; }

/// Fragments are laid out for this many lanes. Lane l of a narrower plane of p lanes has a *share* for each of lanes l,
/// l + p, ..., one after the other. In a wider plane, the upper lanes repeat the lower.
inline constexpr unsigned fragment_lanes = 32;
inline constexpr unsigned warpgroup_units = 128;

constexpr unsigned shares_of(unsigned plane_size) { return std::max(fragment_lanes / plane_size, 1U); }

struct Cell {
  unsigned row = 0;
  unsigned column = 0;
};

/// Which lane holds which element of a 16 x k matrix A, a k x 8 matrix B, or a 16 x 8 accumulator. Lanes 4g to 4g + 3
/// form a quad, which has rows g and g + 8 of A and of the accumulator, and column g of B.
struct FragmentLayout {
  /// For elements of `type`.
  FragmentLayout(MatrixRole its_role, DType type)
      : role(its_role), run(role == MatrixRole::Accumulator ? 2 : std::max(4U / unsigned(Type(type).size()), 1U)) {}

  MatrixRole role;
  unsigned run;  ///< How many neighbouring elements a lane has.

  unsigned rows() const { return role == MatrixRole::B ? 8 * run : 16; }
  unsigned columns() const { return role == MatrixRole::A ? 8 * run : 8; }
  /// The elements in a share.
  unsigned size() const { return rows() * columns() / fragment_lanes; }

  /// Where element `i` of a lane's share is. It is the sum of lane 0's element `i` and this lane's element 0.
  Cell cell(unsigned lane, unsigned i) const {
    const unsigned along = lane % 4 * run + i % run;
    if (role == MatrixRole::B) return {along + i / run * 4 * run, lane / 4};
    return {lane / 4 + i / run % 2 * 8, along + i / run / 2 * 4 * run};
  }
};

/// Where the byte at `offset` goes under a swizzle of 32, 64 or 128 bytes, or of 0 for none.
constexpr std::uint64_t swizzled(std::uint64_t offset, unsigned swizzle) {
  return swizzle == 0 ? offset : offset ^ (offset >> 3 & (swizzle - 16));
}

/// The attributes of a `tensor_map`.
struct TensorMapLayout {
  struct AxisLayout {
    std::int64_t box = 1;   ///< How many elements a copy takes.
    std::int64_t step = 1;  ///< The distance between them.
    /// Of im2col's spatial axes: the first position of a window, and the last one's distance from the last element.
    std::int64_t lower = 0;
    std::int64_t upper = 0;
  };

  std::int64_t swizzle = 0;
  bool nan_fill = false;
  std::int64_t pixels = 0;       ///< How many an im2col copy takes; 0 for a tiled map.
  std::vector<AxisLayout> axes;  ///< Outermost first.

  /// Null if the list has the wrong length.
  static std::optional<TensorMapLayout> read(std::span<const std::int64_t> attributes);
  std::vector<std::int64_t> attributes() const;

  std::int64_t box_elements() const;
  /// What keeps hardware from copying such boxes of `type`; empty if nothing does.
  std::string fault(DType type) const;
};

/// The shape that the kernel's `cluster` op declares, or one cube.
Dim3 cluster_shape(const Module& module);

/// How many registers each unit starts with in a kernel that has `set_registers`.
constexpr unsigned first_registers(std::int64_t units) { return std::min(65536 / unsigned(units) / 8 * 8, 248U); }

/// Throws a KernelError unless a matrix or asynchronous op keeps its own rules.
void verify_matrix_or_async(const Op& op, const LaunchFacts& facts);

}  // namespace cubist::ir
