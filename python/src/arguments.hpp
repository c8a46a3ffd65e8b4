// What the module's functions take and give.
#pragma once

#include <nanobind/stl/optional.h>

#include <cubist/ops/quantize.hpp>
#include <cubist/ops/tensors.hpp>
#include <cubist/python.hpp>

namespace cubist::python {

using namespace nb::literals;

// Each of these takes any object, so that a wrong one is refused by name. They differ in what the stubs say.
#define CUBIST_HINT(Type, hint)                            \
  class Type : public nb::object {                         \
    NB_OBJECT_DEFAULT(Type, nb::object, hint, is_anything) \
  };
inline bool is_anything(PyObject* /*object*/) { return true; }
CUBIST_HINT(Array, "cubist._types.Array")
CUBIST_HINT(Input, "cubist._types.Array | Expression[cubist._types.Array]")
CUBIST_HINT(Other, "cubist._types.Shared | Tensor | Expression[typing.Any]")
CUBIST_HINT(Operand, "cubist._types.Array | Expression[cubist._types.Array] | complex")
CUBIST_HINT(Typed, "Expression[cubist._types.Array]")
CUBIST_HINT(Untyped, "Expression[typing.Any]")
CUBIST_HINT(Finish, "collections.abc.Callable[[Expression[typing.Any]], Expression[typing.Any]]")
CUBIST_HINT(Weights, "Quantized[typing.Any]")
CUBIST_HINT(TypeName, "object")
CUBIST_HINT(Integers, "int | collections.abc.Sequence[int]")
CUBIST_HINT(Shape, "tuple[int, ...]")
#undef CUBIST_HINT

using Out = std::optional<Array>;

/// `cubist.Expression`.
struct Lazy {
  ops::Expression expression;
  /// None if it reads no array.
  std::optional<Place> place;
  /// Whether it is made from an epilogue's argument, whose values exist only in the product's kernel.
  bool reads_sums = false;
};

template <class Hint = Typed>
Hint to_python(Lazy&& lazy) {
  return nb::steal<Hint>(nb::cast(std::move(lazy)).release());
}

/// `cubist.Tensor`.
struct Resident {
  AnyTensor tensor;
  Device device;
};

/// `cubist.Quantized`.
struct Packed {
  ops::Quantized quantized;
  Place place;
};

/// From a NumPy or PyTorch type, or from their name for it or ours.
DType to_type(nb::handle type);
/// PyTorch's name, which is also NumPy's where it has one.
const char* python_name(DType type);
Dims to_dims(nb::handle integers, const char* name);
Shape to_shape(const Dims& dims);

/// A Call that takes the module's own classes too.
class Arguments : public Call {
public:
  AnyTensor input(nb::handle array, const char* name);
  AnyTensor output(nb::handle array, const char* name);
  ops::Expression expression(nb::handle input, const char* name);
  /// An input or a number.
  ops::Term term(nb::handle operand, const char* name);

  /// As `result`, but a `cubist.Tensor` if the arguments are.
  Array give(const AnyTensor& tensor) const;
  Typed lazy(ops::Expression&& expression) const {
    return to_python({std::move(expression), known_place(), reads_sums_});
  }

  template <class Op>
  auto run(const Op& op) const {
    if (reads_sums_) throw nb::value_error("an epilogue's sums can only go through elementwise functions");
    return Call::run(op);
  }

  /// Gives what `op(queue)` makes; or with an `out`, calls `op(queue, out)` and gives that.
  template <class Op>
  Array produce(const Out& out, const Op& op) {
    return out ? write(*out, op) : give(run(op));
  }

  template <class Op>
  Array write(const Array& out, const Op& op) {
    const AnyTensor into = output(out, "out");
    run([&](const Queue& queue) { op(queue, into); });
    return out;
  }

private:
  bool reads_sums_ = false;
};

/// All overloads of a function of `cubist::ops`, as one object.
#define CUBIST_OP(name) [](const auto&... arguments) { return ops::name(arguments...); }

void bind_expressions(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_ordering(nb::module_& module);
void bind_products(nb::module_& module);
void bind_quantized(nb::module_& module);

}  // namespace cubist::python
