// Joining, indexing, reductions, norms and pooling.
#include <cubist/ops/indexing.hpp>
#include <cubist/ops/normalize.hpp>
#include <cubist/ops/pool.hpp>
#include <cubist/ops/reduce.hpp>

#include "arguments.hpp"

namespace cubist::python {
namespace {

void bind_tensors(nb::module_& module) {
  module.def(
      "fill",
      [](const Array& out, const Operand& value) {
        Arguments call;
        const ops::Term term = call.term(value, "value");
        return call.write(out, [&](const Queue& queue, const AnyTensor& into) { ops::fill(queue, term, into); });
      },
      "out"_a, "value"_a, "Sets each element, and gives `out`.");
  module.def(
      "identity",
      [](const Array& out) {
        return Arguments().write(out, [](const Queue& queue, const AnyTensor& into) { ops::identity(queue, into); });
      },
      "out"_a, "Makes the last two axes an identity matrix, and gives `out`.");
  module.def(
      "concatenate",
      [](const nb::typed<nb::sequence, Input>& parts, std::int64_t axis, const Out& out) {
        Arguments call;
        std::vector<ops::Expression> each;
        each.reserve(nb::len(parts));
        for (const nb::handle part : parts) each.push_back(call.expression(part, "parts"));
        return call.produce(out, [&](const Queue& queue, const auto&... into) {
          return ops::concatenate(queue, std::span<const ops::Expression>(each), axis, into...);
        });
      },
      "parts"_a, "axis"_a = 0, nb::kw_only(), "out"_a = nb::none());
}

/// `Indices` is an expression, or a tensor where the op needs one.
template <class Indices>
Indices indices_of(Arguments& call, nb::handle indices) {
  if constexpr (std::is_same_v<Indices, AnyTensor>) {
    return call.input(indices, "indices");
  } else {
    return call.expression(indices, "indices");
  }
}

template <class Indices>
void bind_lookup(nb::module_& module, const char* name,
                 ops::Expression (*op)(const AnyTensor&, std::int64_t, const Indices&), const char* doc) {
  module.def(
      name,
      [op](const Array& x, const Other& indices, std::int64_t axis) {
        Arguments call;
        const AnyTensor table = call.input(x, "x");
        return call.lazy(op(table, axis, indices_of<Indices>(call, indices)));
      },
      "x"_a, "indices"_a, "axis"_a = 0, doc);
}

template <class Indices>
void bind_update(nb::module_& module, const char* name,
                 void (*op)(const Queue&, const ops::Expression&, std::int64_t, const Indices&, const AnyTensor&),
                 const char* doc) {
  module.def(
      name,
      [op](const Array& out, const Other& indices, const Other& values, std::int64_t axis) {
        Arguments call;
        const ops::Expression given = call.expression(values, "values");
        const auto places = indices_of<Indices>(call, indices);
        return call.write(out,
                          [&](const Queue& queue, const AnyTensor& into) { op(queue, given, axis, places, into); });
      },
      "out"_a, "indices"_a, "values"_a, "axis"_a = 0, doc);
}

void bind_indexing(nb::module_& module) {
  bind_lookup<ops::Expression>(module, "gather", ops::gather, "For axis 1 of three, `x[i, indices[i, j, k], k]`.");
  bind_lookup<AnyTensor>(module, "take", ops::take, "For axis 1 of three, `x[:, indices, :]`.");
  bind_update(module, "scatter", ops::scatter, "Writes where `gather` would read, and gives `out`.");
  bind_update(module, "scatter_add", ops::scatter_add, "Adds where `gather` would read, and gives `out`.");
  bind_update(module, "put", ops::put, "Writes where `take` would read, and gives `out`.");
  bind_update(module, "put_add", ops::put_add, "Adds where `take` would read, and gives `out`.");
}

Array reduce(ops::Reduction reduction, const Input& x, const std::optional<Integers>& axis,
             const ops::ReduceOptions& options, const Out& out) {
  Arguments call;
  const ops::Expression input = call.expression(x, "x");
  const auto axes = axis ? ops::ReducedAxes(to_dims(*axis, "axis")) : ops::ReducedAxes(ops::every_axis);
  return call.produce(out, [&](const Queue& queue, const auto&... into) {
    return ops::reduce(queue, reduction, input, axes, options, into...);
  });
}

void bind_reductions(nb::module_& module) {
  using enum ops::Reduction;
  using Axes = const std::optional<Integers>&;
  for (const auto& [name, reduction] : {std::pair{"sum", Sum},
                                        {"product", Product},
                                        {"mean", Mean},
                                        {"min", Min},
                                        {"max", Max},
                                        {"max_abs", MaxAbs},
                                        {"argmin", ArgMin},
                                        {"argmax", ArgMax}}) {
    module.def(
        name,
        [reduction](const Input& x, Axes axis, bool keepdims, const Out& out) {
          return reduce(reduction, x, axis, {keepdims}, out);
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, "out"_a = nb::none());
  }
  module.def(
      "variance",
      [](const Input& x, Axes axis, double correction, bool keepdims, const Out& out) {
        return reduce(Variance, x, axis, {keepdims, correction}, out);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = 0.0, "keepdims"_a = false, "out"_a = nb::none());
}

void bind_norms(nb::module_& module) {
  const auto softmax = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Input& x, std::int64_t axis, const Out& out) {
          Arguments call;
          const ops::Expression input = call.expression(x, "x");
          return call.produce(out,
                              [&](const Queue& queue, const auto&... into) { return op(queue, input, axis, into...); });
        },
        "x"_a, "axis"_a = -1, nb::kw_only(), "out"_a = nb::none());
  };
  softmax("softmax", CUBIST_OP(softmax));
  softmax("log_softmax", CUBIST_OP(log_softmax));

  const auto norm = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Input& x, const std::optional<Other>& weight, const std::optional<Other>& bias, double epsilon,
             std::int64_t axis, const Out& out) {
          Arguments call;
          const ops::Expression input = call.expression(x, "x");
          ops::NormOptions options{.epsilon = epsilon, .axis = axis};
          if (weight) options.weight = call.expression(*weight, "weight");
          if (bias) options.bias = call.expression(*bias, "bias");
          return call.produce(
              out, [&](const Queue& queue, const auto&... into) { return op(queue, input, options, into...); });
        },
        "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), nb::kw_only(), "epsilon"_a = ops::NormOptions().epsilon,
        "axis"_a = -1, "out"_a = nb::none());
  };
  norm("layer_norm", CUBIST_OP(layer_norm));
  norm("rms_norm", CUBIST_OP(rms_norm));
}

void bind_pooling(nb::module_& module) {
  const auto pool = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Input& x, const Integers& window, const Integers& stride, const Integers& padding,
             const Integers& dilation, bool ceil_mode, bool count_padding, const Out& out) {
          Arguments call;
          const ops::Expression input = call.expression(x, "x");
          const ops::Pooling pooling{to_dims(window, "window"),
                                     to_dims(stride, "stride"),
                                     to_dims(padding, "padding"),
                                     to_dims(dilation, "dilation"),
                                     ceil_mode,
                                     count_padding};
          return call.produce(
              out, [&](const Queue& queue, const auto&... into) { return op(queue, input, pooling, into...); });
        },
        "x"_a, "window"_a, "stride"_a = nb::tuple(), "padding"_a = 0, "dilation"_a = 1, nb::kw_only(),
        "ceil_mode"_a = false, "count_padding"_a = true, "out"_a = nb::none(), "Over the last `len(window)` axes.");
  };
  pool("max_pool", CUBIST_OP(max_pool));
  pool("average_pool", CUBIST_OP(average_pool));

  const auto adaptive = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Input& x, const Integers& extents, const Out& out) {
          Arguments call;
          const ops::Expression input = call.expression(x, "x");
          const Dims wanted = to_dims(extents, "extents");
          return call.produce(
              out, [&](const Queue& queue, const auto&... into) { return op(queue, input, wanted, into...); });
        },
        "x"_a, "extents"_a, nb::kw_only(), "out"_a = nb::none(), "Pools the last axes down to these extents.");
  };
  adaptive("adaptive_max_pool", CUBIST_OP(adaptive_max_pool));
  adaptive("adaptive_average_pool", CUBIST_OP(adaptive_average_pool));
}

}  // namespace

void bind_operations(nb::module_& module) {
  bind_tensors(module);
  bind_indexing(module);
  bind_reductions(module);
  bind_norms(module);
  bind_pooling(module);
}

}  // namespace cubist::python
