// Checks an evaluation, and chooses its kernel.
#include <cubist/ops/map.hpp>

#include "ops/map/kernels.hpp"

namespace cubist::ops {
namespace {

/// The outputs have passed their checks.
void run(const Queue& queue, std::span<const Expression> expressions, std::span<const AnyTensor> outs, bool in_place) {
  if (outs.size() > max_outputs) fail("evaluate: one kernel has at most {} outputs, not {}", max_outputs, outs.size());
  Plan plan(outs[0].shape());
  const Plan::Source source = plan.read(expressions);
  if (outs[0].size() == 0) return;
  for (const AnyTensor& out : outs) plan.write(out);
  plan.face_forward(all_axes, source.end_operand);
  const Evaluation evaluation{queue, plan, source, plan.group(all_axes, source.end_operand), in_place};
  const Crossing crossing = find_crossing(evaluation);
  if (crossing.operands == 0) return evaluate_in_order(evaluation);
  is_gpu_shaped(queue.device()) ? evaluate_in_tiles(evaluation, crossing) : evaluate_in_blocks(evaluation, crossing);
}

}  // namespace

Writers Evaluation::writers(const Group& along, unsigned width, Starts starts) const {
  Writers outs;
  for (std::size_t out = first_output(); out < plan.operands().size(); ++out) {
    outs.emplace_back(plan.writer(out, along, width, starts));
  }
  return outs;
}

void write_all(const Writers& outs, const Offsets& at, const std::vector<AnyVec>& values) {
  for (std::size_t i = 0; i < outs.size(); ++i) outs[i].write(at, values[i]);
}

void evaluate(const Queue& queue, std::span<const Expression> expressions, std::span<const AnyTensor> outs) {
  if (expressions.size() != outs.size()) {
    fail("evaluate: {} expressions cannot have {} outputs", expressions.size(), outs.size());
  }
  if (outs.empty()) return;
  bool in_place = false, needs_copies = false;
  for (std::size_t i = 0; i < outs.size(); ++i) {
    check_output("evaluate", outs[i], outs[0].shape());
    check_castable("evaluate", expressions[i].type(), outs[i].type());
    for (std::size_t other = 0; other < i; ++other) {
      if (overlaps(outs[other], outs[i])) fail("evaluate: outputs {} and {} may share memory", other, i);
    }
    for (const Expression& expression : expressions) {
      if (!overlaps(expression, outs[i])) continue;
      in_place = true;
      needs_copies |= overlaps_elsewhere(expression, outs[i]);
    }
  }
  if (!needs_copies) return run(queue, expressions, outs, in_place);
  std::vector<AnyTensor> between;
  between.reserve(outs.size());
  for (const AnyTensor& out : outs) between.push_back(empty(queue, out.type(), out.shape()));
  run(queue, expressions, between, false);
  for (std::size_t i = 0; i < outs.size(); ++i) evaluate(queue, between[i], outs[i]);
}

void evaluate(const Queue& queue, const Expression& expression, const AnyTensor& out) {
  evaluate(queue, std::span(&expression, 1), std::span(&out, 1));
}

AnyTensor evaluate(const Queue& queue, const Expression& expression) {
  AnyTensor out = empty(queue, expression.type(), expression.shape());
  run(queue, std::span(&expression, 1), std::span(&out, 1), false);
  return out;
}

std::vector<AnyTensor> evaluate(const Queue& queue, std::span<const Expression> expressions) {
  Dims shape;
  for (const Expression& expression : expressions) shape = broadcast_shapes(shape, expression.shape());
  std::vector<AnyTensor> outs;
  outs.reserve(expressions.size());
  for (const Expression& expression : expressions) outs.push_back(empty(queue, expression.type(), shape));
  if (!outs.empty()) run(queue, expressions, outs, false);
  return outs;
}

}  // namespace cubist::ops
