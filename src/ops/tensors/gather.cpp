// A gather is an expression: a function of the indices and of positions, which reads the tensor as a table.
#include <cubist/ops/indexing.hpp>

#include "ops/reader.hpp"
#include "ops/tensors/indexed.hpp"

namespace cubist::ops {
namespace {

/// The parameter is the step's alignment.
AnyVec look_up(const Call& call) {
  const AnyVec &indices = call.operands[0], &firsts = call.operands[1];
  const Slice<const Any>& table = call.tables[0];
  const unsigned width = indices.width();
  const Any bound = call.operands[2][0], zero = cast(0, call.type);
  const Index step = cast<Index>(call.operands[3][0]);
  // A stray index reads element 0 of the axis, which exists, and drops it.
  const auto inside = [&](unsigned i) -> Bool { return is_inside(indices[i], bound)[0]; };
  const auto position = [&](unsigned i) {
    return cast<Index>(firsts[i]) + select(inside(i), cast<Index>(indices[i]), 0) * step;
  };
  const auto no_bounds_checks = unchecked();
  const Spread spread = call.spreads[1];
  if (call.spreads[0] == Spread::Same && (spread == Spread::AlignedRun || spread == Spread::Run)) {
    const bool is_aligned = spread == Spread::AlignedRun && call.parameter >= width;
    const AnyVec row = is_aligned ? vectorized(table, width)[position(0) / width] : load_run(table, position(0), width);
    return select(inside(0), row, zero);
  }
  std::vector<Any> values;
  values.reserve(width);
  for (unsigned i = 0; i < width; ++i) values.push_back(select(inside(i), table[position(i)], zero));
  return concat(values);
}

Expression gathered(const Indexed& x) {
  const DType type = x.tensor.type();
  if (x.tensor.size() == 0) return Expression::scalar(cast(0, type)).broadcast(x.shape);
  return Expression::apply(
      look_up, type,
      {x.indices, Expression::position(x.shape, x.strides, x.tensor.offset()), Expression::scalar(x.bound()),
       Expression::scalar(x.step()), Expression::table(x.tensor.buffer())},
      std::min<std::size_t>(x.step_alignment(), 16 / element_bytes(type)));
}

void gather_into(std::string_view op, const Queue& queue, const Indexed& x, const AnyTensor& out) {
  check_output(op, out, x.shape);
  evaluate(queue, gathered(x), out);
}

}  // namespace

Expression gather(const AnyTensor& x, std::int64_t axis, const Expression& indices) {
  return gathered(Indexed::by_elements("gather", x, axis, indices));
}

Expression take(const AnyTensor& x, std::int64_t axis, const AnyTensor& indices) {
  return gathered(Indexed::by_slices("take", x, axis, indices));
}

void gather(const Queue& queue, const AnyTensor& x, std::int64_t axis, const Expression& indices,
            const AnyTensor& out) {
  gather_into("gather", queue, Indexed::by_elements("gather", x, axis, indices), out);
}

void take(const Queue& queue, const AnyTensor& x, std::int64_t axis, const AnyTensor& indices, const AnyTensor& out) {
  gather_into("take", queue, Indexed::by_slices("take", x, axis, indices), out);
}

}  // namespace cubist::ops
