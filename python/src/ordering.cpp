// Scans, sorts, compaction and histograms.
#include <nanobind/stl/pair.h>

#include <cubist/ops/compact.hpp>
#include <cubist/ops/histogram.hpp>
#include <cubist/ops/scan.hpp>
#include <cubist/ops/sort.hpp>

#include "arguments.hpp"

namespace cubist::python {
namespace {

using Arrays = std::pair<Array, Array>;

void bind_scans(nb::module_& module) {
  const auto scan = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Input& x, std::int64_t axis, bool exclusive, const Out& out) {
          Arguments call;
          const ops::Expression input = call.expression(x, "x");
          const ops::ScanAxis along = exclusive ? ops::exclusive(axis) : axis;
          return call.produce(
              out, [&](const Queue& queue, const auto&... into) { return op(queue, input, along, into...); });
        },
        "x"_a, "axis"_a = -1, nb::kw_only(), "exclusive"_a = false, "out"_a = nb::none());
  };
  scan("cumsum", CUBIST_OP(cumsum));
  scan("cumprod", CUBIST_OP(cumprod));
  scan("cummin", CUBIST_OP(cummin));
  scan("cummax", CUBIST_OP(cummax));
}

/// As `Arguments::produce`, for an op that gives values and indices.
template <class Op>
Arrays produce_indexed(Arguments& call, const std::optional<Arrays>& out, const Op& op) {
  if (!out) {
    const ops::Indexed<any_t> made = call.run(op);
    return {call.give(made.values), call.give(made.indices)};
  }
  const AnyTensor values = call.output(out->first, "out[0]");
  const AnyTensor indices = call.output(out->second, "out[1]");
  call.run([&](const Queue& queue) { op(queue, values, indices); });
  return *out;
}

void bind_sorts(nb::module_& module) {
  const auto along = [](std::int64_t axis, bool descending) {
    return descending ? ops::descending(axis) : ops::SortAxis(axis);
  };
  const auto sort = [&](const char* name, auto op) {
    module.def(
        name,
        [=](const Array& x, std::int64_t axis, bool descending, const Out& out) {
          Arguments call;
          const AnyTensor keys = call.input(x, "x");
          return call.produce(out, [&](const Queue& queue, const auto&... into) {
            return op(queue, keys, along(axis, descending), into...);
          });
        },
        "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "out"_a = nb::none(), "Stable.");
  };
  sort("sort", CUBIST_OP(sort));
  sort("argsort", CUBIST_OP(argsort));
  module.def(
      "sort_indexed",
      [=](const Array& x, std::int64_t axis, bool descending, const std::optional<Arrays>& out) {
        Arguments call;
        const AnyTensor keys = call.input(x, "x");
        return produce_indexed(call, out, [&](const Queue& queue, const auto&... into) {
          return ops::sort_indexed(queue, keys, along(axis, descending), into...);
        });
      },
      "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "out"_a = nb::none(),
      "`sort` and `argsort` at once.");
  module.def(
      "sort_pairs",
      [=](const Array& keys, const Array& values, std::int64_t axis, bool descending) -> Arrays {
        Arguments call;
        const AnyTensor by = call.input(keys, "keys");
        const AnyTensor moved = call.input(values, "values");
        const auto made =
            call.run([&](const Queue& queue) { return ops::sort_pairs(queue, by, moved, along(axis, descending)); });
        return {call.give(made.keys), call.give(made.values)};
      },
      "keys"_a, "values"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "Moves each value with its key.");

  const auto first = [&](const char* name, auto op) {
    module.def(
        name,
        [op](const Array& x, std::int64_t k, std::int64_t axis, const std::optional<Arrays>& out) {
          Arguments call;
          const AnyTensor input = call.input(x, "x");
          return produce_indexed(
              call, out, [&](const Queue& queue, const auto&... into) { return op(queue, input, k, axis, into...); });
        },
        "x"_a, "k"_a, "axis"_a = -1, nb::kw_only(), "out"_a = nb::none(), "The values, in order, and their indices.");
  };
  first("top_k", CUBIST_OP(top_k));
  first("bottom_k", CUBIST_OP(bottom_k));
}

void bind_counting(nb::module_& module) {
  module.def(
      "compact",
      [](const Input& values, const Other& mask) {
        Arguments call;
        const ops::Expression all = call.expression(values, "values");
        const ops::Expression chosen = call.expression(mask, "mask");
        return call.give(call.run([&](const Queue& queue) { return ops::compact(queue, all, chosen); }));
      },
      "values"_a, "mask"_a,
      "The values where the mask is not zero. It waits for the device, to learn how many they are.");
  module.def(
      "nonzero",
      [](const Input& mask) {
        Arguments call;
        const ops::Expression chosen = call.expression(mask, "mask");
        return call.give(call.run([&](const Queue& queue) { return ops::nonzero(queue, chosen); }));
      },
      "mask"_a, "The coordinates where the mask is not zero, as [count, rank]. It waits for the device.");
  module.def(
      "bincount",
      [](const Input& x, std::int64_t bins) {
        Arguments call;
        const ops::Expression input = call.expression(x, "x");
        return call.give(call.run([&](const Queue& queue) { return ops::bincount(queue, input, bins); }));
      },
      "x"_a, "bins"_a, "How often each integer from 0 up to `bins` occurs.");
  module.def(
      "histogram",
      [](const Input& x, double low, double high, std::int64_t bins) {
        Arguments call;
        const ops::Expression input = call.expression(x, "x");
        return call.give(call.run([&](const Queue& queue) { return ops::histogram(queue, input, low, high, bins); }));
      },
      "x"_a, "low"_a, "high"_a, "bins"_a, "Counts in bins of equal width. The last one includes `high`.");
}

}  // namespace

void bind_ordering(nb::module_& module) {
  bind_scans(module);
  bind_sorts(module);
  bind_counting(module);
}

}  // namespace cubist::python
