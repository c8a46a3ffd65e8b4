// Matrix products, convolutions and attention.
#include <cubist/ops/attention.hpp>
#include <cubist/ops/conv.hpp>

#include "arguments.hpp"

namespace cubist::python {
namespace {

/// An op's epilogue from a Python function.
class Finisher {
public:
  Finisher(Arguments& call, const std::optional<Finish>& function) : call_(call), function_(function) {}

  ops::Epilogue epilogue() {
    if (!function_) return {};
    return [this](const ops::Expression& sums) {
      const nb::gil_scoped_acquire gil;
      returned_ = (*function_)(to_python({sums, call_.place(), true}));
      return call_.expression(returned_, "epilogue(sums)");
    };
  }

private:
  Arguments& call_;
  const std::optional<Finish>& function_;
  /// Its arrays must last as long as the arguments do.
  nb::object returned_;
};

Array matmul(const Input& a, const Other& b, const std::optional<Finish>& epilogue, bool allow_tf32, const Out& out) {
  Arguments call;
  const ops::Expression left = call.expression(a, "a");
  const ops::Expression right = call.expression(b, "b");
  Finisher finisher(call, epilogue);
  const ops::MatmulOptions options{finisher.epilogue(), allow_tf32};
  return call.produce(
      out, [&](const Queue& queue, const auto&... into) { return ops::matmul(queue, left, right, options, into...); });
}

Array linear(const Input& x, const Weights& weights, const std::optional<Finish>& epilogue, const Out& out) {
  Arguments call;
  const ops::Expression input = call.expression(x, "x");
  if (!nb::isinstance<Packed>(weights)) throw nb::type_error("`weights` must come from quantize()");
  const Packed& packed = *nb::inst_ptr<Packed>(weights);
  call.join(packed.place, "weights");
  Finisher finisher(call, epilogue);
  const ops::MatmulOptions options{finisher.epilogue()};
  return call.produce(out, [&](const Queue& queue, const auto&... into) {
    return ops::linear(queue, input, packed.quantized, options, into...);
  });
}

Array conv(const Input& x, const Other& weights, const Integers& stride, const Integers& padding,
           const Integers& dilation, std::int64_t groups, const std::optional<Finish>& epilogue, bool allow_tf32,
           const Out& out) {
  Arguments call;
  const ops::Expression input = call.expression(x, "x");
  const ops::Expression filters = call.expression(weights, "weights");
  Finisher finisher(call, epilogue);
  const ops::ConvOptions options{to_dims(stride, "stride"),     to_dims(padding, "padding"),
                                 to_dims(dilation, "dilation"), groups,
                                 finisher.epilogue(),           allow_tf32};
  return call.produce(
      out, [&](const Queue& queue, const auto&... into) { return ops::conv(queue, input, filters, options, into...); });
}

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
  module.def("matmul", matmul, "a"_a, "b"_a, nb::kw_only(), "epilogue"_a = nb::none(), "allow_tf32"_a = false,
             "out"_a = nb::none(), "`epilogue(a @ b)`, in one kernel.");
  module.def("linear", linear, "x"_a, "weights"_a, nb::kw_only(), "epilogue"_a = nb::none(), "out"_a = nb::none(),
             "`epilogue(x @ weights.T)`, with quantised weights.");
  module.def("conv", conv, "x"_a, "weights"_a, "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
             nb::kw_only(), "epilogue"_a = nb::none(), "allow_tf32"_a = false, "out"_a = nb::none(),
             "Of one to three axes, with PyTorch's shapes.");
  module.def(
      "attention", attention, "queries"_a, "keys"_a, "values"_a, nb::kw_only(), "scale"_a = nb::none(),
      "causal"_a = false, "mask"_a = nb::none(), "key_counts"_a = nb::none(), "out"_a = nb::none(),
      "Scaled dot-product attention over [batch, heads, length, size]. If causal, the last query sees the last key.");
}

}  // namespace cubist::python
