#include "arguments.hpp"

#include <nanobind/stl/complex.h>
#include <nanobind/stl/string.h>

namespace cubist::python {
namespace {

template <class Own>
const Own* as_own(nb::handle object) {
  static const nb::handle type = nb::type<Own>();
  return object.type().is(type) ? nb::inst_ptr<Own>(object) : nullptr;
}

DType look_up_type(nb::handle type) {
  std::string text = type.is_type() ? nb::cast<std::string>(type.attr("__name__")) : nb::str(type).c_str();
  if (text.starts_with("torch.")) text.erase(0, text.find('.') + 1);
  for (unsigned each = 0; each < dtype_count; ++each) {
    const auto candidate = static_cast<DType>(each);
    if (text == python_name(candidate) || text == name(candidate)) return candidate;
  }
  throw nb::type_error(("there is no element type called " + text).c_str());
}

}  // namespace

const char* python_name(DType type) {
  switch (type) {
  case DType::I8: return "int8";
  case DType::I16: return "int16";
  case DType::I32: return "int32";
  case DType::I64: return "int64";
  case DType::U8: return "uint8";
  case DType::U16: return "uint16";
  case DType::U32: return "uint32";
  case DType::U64: return "uint64";
  case DType::F16: return "float16";
  case DType::BF16: return "bfloat16";
  case DType::F32: return "float32";
  case DType::F64: return "float64";
  case DType::E4M3: return "float8_e4m3fn";
  case DType::E5M2: return "float8_e5m2";
  case DType::UE8M0: return "float8_e8m0fnu";
  case DType::E2M1x2: return "float4_e2m1fn_x2";
  case DType::C32: return "complex64";
  case DType::C64: return "complex128";
  default: return name(type);
  }
}

DType to_type(nb::handle type) {
  static const nb::handle known = nb::dict().release();
  if (PyObject* found = PyDict_GetItem(known.ptr(), type.ptr())) return static_cast<DType>(PyLong_AsLong(found));
  const DType found = look_up_type(type);
  known[type] = static_cast<int>(found);
  return found;
}

Dims to_dims(nb::handle integers, const char* name) {
  Dims dims;
  const auto add = [&](nb::handle integer) {
    std::int64_t value = 0;
    if (!PyIndex_Check(integer.ptr()) || !nb::try_cast(integer, value)) {
      throw nb::type_error((std::string("`") + name + "` takes integers, not " + nb::repr(integer).c_str()).c_str());
    }
    dims.push_back(value);
  };
  if (PySequence_Check(integers.ptr())) {
    for (const nb::handle integer : integers) add(integer);
  } else {
    add(integers);
  }
  return dims;
}

Shape to_shape(const Dims& dims) {
  nb::list extents;
  for (const std::int64_t extent : dims) extents.append(extent);
  return nb::borrow<Shape>(nb::tuple(extents));
}

AnyTensor Arguments::input(nb::handle array, const char* name) {
  const auto* own = as_own<Resident>(array);
  if (!own) return Call::input(array, name);
  join({own->device}, name);
  return own->tensor;
}

AnyTensor Arguments::output(nb::handle array, const char* name) {
  return as_own<Resident>(array) ? input(array, name) : Call::output(array, name);
}

ops::Expression Arguments::expression(nb::handle input, const char* name) {
  const auto* lazy = as_own<Lazy>(input);
  if (!lazy) return this->input(input, name);
  if (lazy->place) join(*lazy->place, name);
  reads_sums_ |= lazy->reads_sums;
  return lazy->expression;
}

ops::Term Arguments::term(nb::handle operand, const char* name) {
  PyObject* const object = operand.ptr();
  if (PyBool_Check(object)) return object == Py_True;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (PyComplex_Check(object)) return nb::cast<std::complex<double>>(operand);
  if (PyLong_Check(object)) {
    if (std::int64_t whole = 0; nb::try_cast(operand, whole)) return whole;
    if (std::uint64_t whole = 0; nb::try_cast(operand, whole)) return whole;
    throw nb::value_error((std::string("`") + name + "` does not fit 64 bits").c_str());
  }
  // A NumPy scalar is a number, whatever device the arrays are on.
  static const nb::handle numpy_scalar = nb::object(nb::module_::import_("numpy").attr("generic")).release();
  if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(numpy_scalar.ptr()))) {
    if (const nb::object number = operand.attr("item")(); !number.type().is(operand.type())) return term(number, name);
  }
  return expression(operand, name);
}

Array Arguments::give(const AnyTensor& tensor) const {
  const bool is_own = place().dlpack.device_type == kDLExtDev;
  return nb::steal<Array>((is_own ? nb::cast(Resident{tensor, place().device}) : Call::result(tensor)).release());
}

}  // namespace cubist::python
