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

/// Computes the values from what was loaded, and writes each to its output.
void write_all(const Reader& in, const std::vector<AnyVec>& loaded, const Writers& outs, const Offsets& at);

/// Follows the output's order, which suits inputs that lie in the same.
void evaluate_in_order(const Evaluation& evaluation);

/// Inputs whose elements lie in another order than the output's.
struct Crossing {
  OperandSet operands = 0;
  /// The group's axes in the order of those inputs' memory, fastest first.
  InlineVector<std::uint8_t, Dims::max_rank> order;
};

/// Has no operands if reading in the output's order wastes little.
Crossing find_crossing(const Evaluation& evaluation);
/// Turns tiles round in shared memory.
void evaluate_in_tiles(const Evaluation& evaluation, const Crossing& crossing);
/// Turns blocks round in a CPU's registers. Returns false, having done nothing, for a layout that it cannot serve.
bool evaluate_in_blocks(const Evaluation& evaluation, const Crossing& crossing);

/// How many units fill the lanes of a CPU for the plan's types.
unsigned cpu_lanes(const Plan& plan, const Device& device);

inline std::int64_t tunable(const char* name, std::int64_t otherwise) {  // TUNE
  const char* text = std::getenv(name);                                  // TUNE
  return text ? std::atoll(text) : otherwise;                            // TUNE
}  // TUNE

}  // namespace cubist::ops
