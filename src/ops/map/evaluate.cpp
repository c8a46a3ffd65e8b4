// Writing expressions to tensors.
#include "ops/plan.hpp"

namespace cubist::ops {
namespace {

constexpr std::size_t max_outputs = 8;
using Writers = InlineVector<Writer, max_outputs>;

void map_flat(const Reader& in, const Writers& outs, const Axes& axes) {
  const Index position = (cube_pos() * cube_dim() + unit_pos()) * in.width();
  if_ (position >= axes.count()) return;
  const Offsets at = axes.offsets(position);
  const std::vector<AnyVec> values = in.compute(in.load(at, in.width()), in.width());
  for (std::size_t i = 0; i < outs.size(); ++i) outs[i].write(at, values[i]);
}

}  // namespace

void evaluate(const Queue& queue, std::span<const Expression> expressions, std::span<const AnyTensor> outs) {
  Plan plan(outs[0].shape());
  const Plan::Source source = plan.read(expressions);
  if (outs[0].size() == 0) return;
  for (const AnyTensor& out : outs) plan.write(out);
  const Group group = plan.group(all_axes, source.end_operand);
  const unsigned width = plan.whole_width(group, plan.best_width(queue.device()));
  Writers writers;
  for (std::size_t i = 0; i < outs.size(); ++i) writers.push_back(plan.writer(source.end_operand + i, group, width));
  launch<map_flat>(queue, grid_of(queue.device(), ceil_div(group.count(), 256 * width), 256),
                   plan.reader(source, group, width), writers, plan.axes(group));
}

void evaluate(const Queue& queue, const Expression& expression, const AnyTensor& out) {
  check_output("evaluate", out, out.shape());
  if (overlaps_elsewhere(expression, out)) return evaluate(queue, Expression(evaluate(queue, expression)), out);
  evaluate(queue, std::span(&expression, 1), std::span(&out, 1));
}

AnyTensor evaluate(const Queue& queue, const Expression& expression) {
  AnyTensor out = empty(queue, expression.type(), expression.shape());
  evaluate(queue, std::span(&expression, 1), std::span(&std::as_const(out), 1));
  return out;
}

}  // namespace cubist::ops
