// What the scan kernels share. A chain is a row of the scan; a long one is cut into segments, one to a cube, and each
// segment needs the total of those before it.
#pragma once

#include <cubist/ops/cube_scan.hpp>
#include <cubist/ops/scan.hpp>

#include "ops/plan.hpp"

namespace cubist::ops::scanning {

struct Operator {
  impl::Combine combine = nullptr;
  Any identity;  ///< In the type that totals are kept in.
  bool is_exclusive = false;
  /// Whether `combine` takes a vector as quickly as a scalar.
  bool is_vectorized = true;

  DType type() const { return identity.type(); }
  AnyVec identities(unsigned width) const { return splat(identity, width); }
  AnyVec operator()(const AnyVec& earlier, const AnyVec& later) const { return combine(earlier, later); }
};

/// How one launch's segments learn what came before them. If it has none of the three arrays, chains are whole.
struct Chains {
  Index count;     ///< A vector of neighbouring chains counts as its width.
  Index segments;  ///< Of each.
  /// In one pass: a counter of the cubes that have started, and then the totals that they publish.
  std::optional<Slice<std::uint64_t>> board;
  unsigned levels = 0;
  /// The first of two passes writes each segment's total, and nothing else.
  std::optional<Slice<Any>> totals;
  /// The second reads their exclusive scan.
  std::optional<Slice<const Any>> carries;

  bool is_cut() const { return board || totals || carries; }
  /// The cube's number, such that any cube that it may wait for has started.
  Index claim() const;
  /// What a segment starts from, as far as that is known before it has run.
  AnyVec carry(const Operator& op, const Index& chain, const Index& segment, unsigned width) const;
  /// Writes a segment's total, if this pass is for that.
  void finish(const Index& chain, const Index& segment, const AnyVec& total) const;
  /// Publishes a segment's total, and waits for the total of those before it. The whole cube calls this: units that are
  /// `spacing` apart have the same chain.
  AnyVec look_back(const Operator& op, const Index& chain, const Index& segment, const AnyVec& total,
                   unsigned spacing) const;
};

/// One scan, as the host sees it.
struct Job {
  const Queue& queue;
  const Plan& plan;
  Plan::Source source;
  std::size_t out;
  std::size_t axis;
  Operator op;
  bool is_in_place = false;

  std::int64_t length() const { return plan.shape()[axis]; }
  Group along() const { return plan.group(1U << axis); }
  Group across() const { return plan.group(all_axes & ~(1U << axis), out); }
};

using Launch = std::function<void(const Chains&)>;

/// Runs a scan in one launch if there is one segment, and else in two, with a scan of the totals between them.
void run_in_passes(const Job& job, std::int64_t chains, std::int64_t segments, const Launch& launch);

/// How a GPU's cubes share chains of `tiles` tiles.
struct Cut {
  /// Leaves them whole.
  explicit Cut(std::int64_t tiles) : trips(tiles) {}
  /// `cubes` is how many there would be if the chains were whole.
  Cut(const Device& device, std::int64_t cubes, std::int64_t tiles);
  /// A cube has `radix` units for each of its chains.
  void run(const Job& job, std::int64_t chains, unsigned radix, const Launch& launch) const;

  std::int64_t segments = 1;
  std::int64_t trips = 1;  ///< The tiles of a segment.
  bool looks_back = false;
};

void run(const Queue& queue, const Expression& input, std::size_t axis, const Operator& op, const AnyTensor& out);

// The kernels. Rows run along the output's innermost axis, and columns along any other.
void scan_gpu_rows(const Job& job);
void scan_gpu_columns(const Job& job);
void scan_cpu_rows(const Job& job);
void scan_cpu_columns(const Job& job);

}  // namespace cubist::ops::scanning
