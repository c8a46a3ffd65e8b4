// Attention.
#include <cubist/ops/attention.hpp>

#include "arguments.hpp"

namespace cubist::python {
namespace {

Array attention(const Array& queries, const Array& keys, const Array& values, std::optional<double> scale, bool causal,
                const std::optional<Array>& mask, const std::optional<Array>& key_counts, const Out& out) {
  Arguments call;
  const AnyTensor asking = call.input(queries, "queries");
  const AnyTensor asked = call.input(keys, "keys");
  const AnyTensor given = call.input(values, "values");
  ops::AttentionOptions options{.scale = scale, .causal = causal};
  if (mask) options.mask = call.input(*mask, "mask");
  if (key_counts) options.key_counts = call.input(*key_counts, "key_counts");
  return call.produce(out, [&](const Queue& queue, const auto&... into) {
    return ops::attention(queue, asking, asked, given, options, into...);
  });
}

}  // namespace

void bind_products(nb::module_& module) {
  module.def(
      "attention", attention, "queries"_a, "keys"_a, "values"_a, nb::kw_only(), "scale"_a = nb::none(),
      "causal"_a = false, "mask"_a = nb::none(), "key_counts"_a = nb::none(), "out"_a = nb::none(),
      "Scaled dot-product attention over [batch, heads, length, size]. If causal, the last query sees the last key.");
}

}  // namespace cubist::python
