// The kernels that write expressions to tensors, and what they share.
#pragma once

#include "ops/plan.hpp"

namespace cubist::ops {

inline constexpr std::size_t max_outputs = 8;
using Writers = InlineVector<Writer, max_outputs>;

/// One evaluation: the plan's operands are the source's leaves, and then the outputs.
struct Evaluation {
  const Queue& queue;
  const Plan& plan;
  Plan::Source source;
  /// Every axis, in the order of the first output's memory.
  Group group;
  /// Whether an output is also read.
  bool is_in_place;

  std::size_t first_output() const { return source.end_operand; }
  Reader reader(const Group& along, unsigned width, Starts starts = Starts::AtMultiples) const {
    return plan.reader(source, along, width, starts);
  }
  Writers writers(const Group& along, unsigned width, Starts starts = Starts::AtMultiples) const;
};

/// Writes each value to its output.
void write_all(const Writers& outs, const Offsets& at, const std::vector<AnyVec>& values);

/// For one unit of a CPU: evaluates the columns from `first` to `end`, which are at least one vector. `ends` and `outs`
/// take vectors that start anywhere.
void map_run(const Reader& in, const Reader& ends, const Writers& outs, const Offsets& start, const Axes& columns,
             const Index& first, const Index& end);
/// The width for that.
unsigned run_width(const Evaluation& evaluation, const Group& columns);

/// Follows the output's order, which suits inputs that lie in the same.
void evaluate_in_order(const Evaluation& evaluation);

/// With fewer elements, the order of accesses matters less than the time to plan it.
inline constexpr std::int64_t least_to_turn = 4096;

/// Inputs whose elements lie in another order than the output's.
struct Crossing {
  OperandSet operands = 0;
  /// The group's axes in the order of those inputs' memory, fastest first.
  InlineVector<std::uint8_t, Dims::max_rank> order;
};

/// Has no operands if reading in the output's order wastes little.
Crossing find_crossing(const Evaluation& evaluation);
/// For a GPU: turns tiles round in shared memory.
void evaluate_in_tiles(const Evaluation& evaluation, const Crossing& crossing);
/// For a CPU: turns blocks round in registers.
void evaluate_in_blocks(const Evaluation& evaluation, const Crossing& crossing);

/// The same for rows that are shorter than a vector, several at once. Returns false, having done nothing, for others.
bool evaluate_short_rows(const Evaluation& evaluation);

/// Shares the positions from `first` to `end` among a cube's units, in a loop that all of them take together.
template <class Body>
void for_lanes(const Index& first, const Index& end, const Body& body) {
  for (const Index base : range(first, end, cube_dim()).never_unroll()) {
    if_ (unit_pos() < end - base) body(base + unit_pos());
  }
}

/// How many units fill the lanes of a CPU for the plan's types.
unsigned cpu_lanes(const Plan& plan, const Device& device);

}  // namespace cubist::ops
