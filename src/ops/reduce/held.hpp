// The kernels that hold each line while they normalise it, and so read it once.
#pragma once

#include "ops/reduce/lines.hpp"
#include "ops/reduce/reducer.hpp"

namespace cubist::ops::reduction {

/// Which of a weight and a bias there are.
struct Affine {
  bool has_weight = false;
  bool has_bias = false;

  /// `factors` holds those that there are, in that order.
  AnyVec operator()(const AnyVec& x, std::span<const AnyVec> factors) const;
};

struct Normalization {
  Reducer reducer;
  Affine affine;
  bool in_place = false;
  bool rereads = false;       ///< Whether a CPU finds the line in the input's cached memory as quickly as in a copy.
  bool refines_mean = false;  ///< Whether to correct the mean by the sum of the deviations from it.
};

/// For a GPU. Each team holds a line in its registers. Or else each of several cubes holds a part, and they exchange
/// states of f32: a cube then has one team, with at least as many members as there are parts, and is not `in_place`.
void normalize_in_registers(const Queue& queue, const Work& work, const Tiling& tiling, std::int64_t parts,
                            const Normalization& how, const Reader& in, const Reader& factors, const Writer& out);

/// For a CPU. Each one-unit cube holds a line in a local array of `depth` vectors.
void normalize_in_array(const Queue& queue, const Work& work, const Tiling& tiling, const Normalization& how,
                        const Reader& in, const Reader& factors, const Writer& out);

}  // namespace cubist::ops::reduction
