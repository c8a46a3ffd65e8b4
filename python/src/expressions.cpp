// Lazy expressions, and the functions that make them.
#include <nanobind/stl/string.h>

#include <cubist/ops/random.hpp>

#include "arguments.hpp"

namespace cubist::python {
namespace {

using ops::Elementwise;

Typed apply(Arguments& call, Elementwise function, std::initializer_list<ops::Term> terms) {
  // Python's `/` keeps the fraction of two integers.
  if (function == Elementwise::divide) {
    const DType met = ops::meeting_type(terms);
    if (const DType type = ops::fractional_type(met); type != met) {
      const ops::Term dividend = ops::converted(terms.begin()->expression(type), type);
      return call.lazy(ops::elementwise(function, std::array{dividend, terms.begin()[1]}));
    }
  }
  return call.lazy(ops::elementwise(function, terms));
}

auto of_one(Elementwise function) {
  return [function](const Input& x) {
    Arguments call;
    return apply(call, function, {call.term(x, "x")});
  };
}

auto of_two(Elementwise function) {
  return [function](const Operand& a, const Operand& b) {
    Arguments call;
    return apply(call, function, {call.term(a, "a"), call.term(b, "b")});
  };
}

/// With the names of its arguments, for errors.
auto of_three(Elementwise function, std::array<const char*, 3> names) {
  return [=](const Input& a, const Operand& b, const Operand& c) {
    Arguments call;
    return apply(call, function, {call.term(a, names[0]), call.term(b, names[1]), call.term(c, names[2])});
  };
}

void bind_function(nb::module_& module, const char* name, Elementwise function, int operands) {
  if (operands == 1) module.def(name, of_one(function), "x"_a);
  if (operands == 2) module.def(name, of_two(function), "a"_a, "b"_a);
}

void bind_operators(nb::class_<Lazy>& type) {
  using enum Elementwise;
  using Named = std::pair<std::string, Elementwise>;
  const auto bind = [&](const std::string& name, Elementwise function, bool is_reflected) {
    const auto run = [=](nb::handle self, nb::handle other) {
      Arguments call;
      const ops::Term own = call.expression(self, "self");
      const ops::Term term = call.term(other, "other");
      return is_reflected ? apply(call, function, {term, own}) : apply(call, function, {own, term});
    };
    const std::string method = "__" + name + "__";
    const std::string signature = "def " + method + "(self, other: object, /) -> Expression[cubist._types.Array]";
    type.def(method.c_str(), run, nb::sig(signature.c_str()));
  };
  for (const auto& [name, function] : {Named{"add", add},
                                       {"sub", subtract},
                                       {"mul", multiply},
                                       {"truediv", divide},
                                       {"pow", pow},
                                       {"and", bit_and},
                                       {"or", bit_or},
                                       {"xor", bit_xor},
                                       {"lshift", shift_left},
                                       {"rshift", shift_right}}) {
    bind(name, function, false);
    bind("r" + name, function, true);
  }
  for (const auto& [name, function] : {Named{"eq", equal},
                                       {"ne", not_equal},
                                       {"lt", less},
                                       {"le", less_equal},
                                       {"gt", greater},
                                       {"ge", greater_equal}}) {
    bind(name, function, false);
  }
  for (const auto& [name, function] : {Named{"__neg__", negate}, {"__invert__", invert}, {"__abs__", abs}}) {
    type.def(name.c_str(), of_one(function));
  }
  type.def("__bool__", [](nb::handle /*self*/) -> bool {
    throw nb::type_error("an Expression has no truth value: eval() it first");
  });
  // This makes NumPy's operators give way to the reflected ones.
  type.attr("__array_ufunc__") = nb::none();
}

template <bool KeepsOrder>
Array evaluate(const Input& x, const Out& out) {
  Arguments call;
  const ops::Expression expression = call.expression(x, "x");
  if (!out && !call.known_place()) call.join({Device::open("cpu"), {kDLCPU, 0}}, "x");
  return call.produce(out, [&](const Queue& queue, const auto&... into) {
    if constexpr (KeepsOrder && sizeof...(into) == 0) {
      AnyTensor result = ops::empty_like(queue, expression);
      ops::evaluate(queue, expression, result);
      return result;
    } else {
      return ops::evaluate(queue, expression, into...);
    }
  });
}

void bind_random(nb::module_& module) {
  const auto bind = [&]<class... Numbers>(const char* name,
                                          ops::Expression (*draw)(DType, const Dims&, ops::Seed, Numbers...),
                                          const char* type, const char* doc, auto... numbers) {
    const auto run = [draw](const Integers& shape, Numbers... given, std::uint64_t seed, std::uint64_t offset,
                            const TypeName& dtype) {
      return to_python<Untyped>({draw(to_type(dtype), to_dims(shape, "shape"), {seed, offset}, given...)});
    };
    module.def(name, run, "shape"_a, numbers..., nb::kw_only(), "seed"_a, "offset"_a = 0, "dtype"_a = type, doc);
  };
  using Pair = ops::Expression (*)(DType, const Dims&, ops::Seed, double, double);
  bind("uniform", Pair(ops::uniform), "float32", "Floats from `low` up to, but not including, `high`.", "low"_a = 0.0,
       "high"_a = 1.0);
  bind("normal", Pair(ops::normal), "float32", "Floats with this mean and standard deviation.", "mean"_a = 0.0,
       "deviation"_a = 1.0);
  bind("bernoulli", static_cast<ops::Expression (*)(DType, const Dims&, ops::Seed, double)>(ops::bernoulli), "bool",
       "1 with this probability, and otherwise 0.", "probability"_a = 0.5);
  bind("integers",
       static_cast<ops::Expression (*)(DType, const Dims&, ops::Seed, std::int64_t, std::int64_t)>(ops::integers),
       "int32", "Integers from `low` up to, but not including, `high`.", "low"_a, "high"_a);
}

}  // namespace

void bind_expressions(nb::module_& module) {
  nb::class_<Lazy> type(module, "Expression", nb::is_final(), nb::is_generic(), nb::pooled(),
                        nb::sig("class Expression(typing.Generic[cubist._types.Array])"),
                        "Elements that are computed when `eval` or an operation reads them, in that one kernel.");
  type.def_prop_ro("shape", [](const Lazy& self) { return to_shape(self.expression.shape()); })
      .def_prop_ro("dtype", [](const Lazy& self) { return python_name(self.expression.type()); })
      .def("eval", evaluate<true>, "out"_a = nb::none(),
           "The elements as a new array, or broadcast and cast into `out`.")
      .def("__repr__", [](const Lazy& self) {
        return std::string("cubist.Expression(") + name(self.expression.type()) + self.expression.shape().text() + ")";
      });
  bind_operators(type);

  module.def(
      "lazy",
      [](const Input& x) {
        Arguments call;
        return call.lazy(call.expression(x, "x"));
      },
      "x"_a, "The array as an Expression, so that operators on it are fused.");
  module.def("copy", evaluate<false>, "x"_a, nb::kw_only(), "out"_a = nb::none(),
             "As `lazy(x).eval(out)`, but a new array is contiguous.");
  module.def(
      "cast",
      [](const Input& x, const TypeName& dtype) {
        Arguments call;
        return call.lazy(ops::converted(call.expression(x, "x"), to_type(dtype)));
      },
      "x"_a, "dtype"_a);

#define CUBIST_FUNCTION(name, operands, ...) bind_function(module, #name, Elementwise::name, operands);
  CUBIST_TENSOR_FUNCTIONS(CUBIST_FUNCTION)
#undef CUBIST_FUNCTION
  using enum Elementwise;
  for (const auto& [name, function] : {std::pair{"add", add},
                                       {"subtract", subtract},
                                       {"multiply", multiply},
                                       {"divide", divide},
                                       {"fmod", remainder}}) {
    bind_function(module, name, function, 2);
  }
  module.def("clamp", of_three(Elementwise::clamp, {"x", "low", "high"}), "x"_a, "low"_a, "high"_a);
  module.def("where", of_three(Elementwise::where, {"condition", "a", "b"}), "condition"_a, "a"_a, "b"_a);
  bind_random(module);
}

}  // namespace cubist::python
