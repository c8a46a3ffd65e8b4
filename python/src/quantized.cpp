// Quantised tensors.
#include <nanobind/stl/string_view.h>

#include "arguments.hpp"

namespace cubist::python {
namespace {

Array array_of(const Packed& packed, const AnyBuffer& buffer, const Dims& shape) {
  Arguments call;
  call.join(packed.place, "self");
  return call.give({buffer, shape});
}

ops::Scheme scheme_called(std::string_view name) {
  using enum ops::Code;
  using namespace ops::schemes;
  const std::pair<std::string_view, ops::Scheme> known[] = {{"int8", {Int8}},
                                                            {"int4", {Int4}},
                                                            {"int2", {Int2}},
                                                            {"e4m3", {E4M3}},
                                                            {"e5m2", {E5M2}},
                                                            {"e2m1", {E2M1}},
                                                            {"mxfp8_e4m3", mxfp8_e4m3},
                                                            {"mxfp8_e5m2", mxfp8_e5m2},
                                                            {"mxfp6_e3m2", mxfp6_e3m2},
                                                            {"mxfp6_e2m3", mxfp6_e2m3},
                                                            {"mxfp4", mxfp4},
                                                            {"mxint8", mxint8},
                                                            {"nvfp4", nvfp4}};
  std::string message = "there is no scheme called " + std::string(name) + ": expected one of";
  for (const auto& [each, scheme] : known) {
    if (each == name) return scheme;
  }
  for (const auto& each : known) message.append(" ").append(each.first);
  throw nb::value_error(message.c_str());
}

nb::typed<Packed, Array> quantize(const Input& x, std::string_view name, std::optional<std::int64_t> block,
                                  const std::optional<TypeName>& scale_dtype) {
  ops::Scheme scheme = scheme_called(name);
  if (block) scheme.block = *block;
  if (scale_dtype) scheme.scale_type = to_type(*scale_dtype);
  Arguments call;
  const ops::Expression input = call.expression(x, "x");
  return Packed{call.run([&](const Queue& queue) { return ops::quantize(queue, input, scheme); }), call.place()};
}

}  // namespace

void bind_quantized(nb::module_& module) {
  nb::class_<Packed>(module, "Quantized", nb::is_final(), nb::is_generic(),
                     nb::sig("class Quantized(typing.Generic[cubist._types.Array])"), "Narrow codes times scales.")
      .def_prop_ro("shape", [](const Packed& self) { return to_shape(self.quantized.shape()); })
      .def_prop_ro(
          "codes",
          [](const Packed& self) {
            return array_of(self, self.quantized.codes(), {self.quantized.rows(), self.quantized.bytes_per_row()});
          },
          "The bytes of each row.")
      .def_prop_ro(
          "scales",
          [](const Packed& self) {
            const std::int64_t per_row = self.quantized.scales_per_row();
            const AnyBuffer& scales = self.quantized.scales();
            return array_of(self, scales, per_row == 0 ? Dims{scales.size()} : Dims{self.quantized.rows(), per_row});
          },
          "The scales of each row, or the one of the whole.")
      .def_prop_ro(
          "tensor_scale",
          [](const Packed& self) {
            return array_of(self, self.quantized.tensor_scale(), {self.quantized.tensor_scale().size()});
          },
          "The one number that multiplies all scales, or no number.")
      .def(
          "dequantized", [](const Packed& self) { return to_python({ops::dequantized(self.quantized), self.place}); },
          "The values, which are decoded in whichever kernel reads them.");
  module.def("quantize", quantize, "x"_a, "scheme"_a, nb::kw_only(), "block"_a = nb::none(),
             "scale_dtype"_a = nb::none(),
             "`block` neighbours along the last axis share a scale: -1 is a row, and 0 the whole. It defaults to the "
             "scheme's.");
}

}  // namespace cubist::python
