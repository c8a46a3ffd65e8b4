// Host numbers as device values.
#include <cmath>
#include <limits>

#include "ir/evaluate.hpp"
#include "lang/tracer.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

template <class T>
[[noreturn]] void refuse_literal(T value, const Handle& literal, DType type, Location where) {
  const bool is_index = literal.type == index_dtype;
  fail_at(where, "the number {} does not fit {}{}", value, is_index ? "this launch's Index, which is " : "",
          name(type));
}

std::uint64_t to_integer(const Handle& value, DType type, Location where) {
  const unsigned bits = ir::Type(type).scalar_bits();
  const std::uint64_t number = integer_bits(value);
  if (!is_negative(value)) {
    if (number > ir::low_mask(is_signed(type) ? bits - 1 : bits)) refuse_literal(number, value, type, where);
    return number;
  }
  const auto negative = static_cast<std::int64_t>(number);
  const bool may_be_negative = is_signed(type) || value.kind == Handle::Kind::Int;
  if (!may_be_negative || ir::sign_extend(number, bits) != negative) refuse_literal(negative, value, type, where);
  return number & ir::low_mask(bits);
}

/// Whether a finite number was rounded to `bits` from beyond the type's range.
bool overflows(double number, DType type, std::uint64_t bits) {
  if (!std::isfinite(number) || type == DType::F64) return false;
  const double rounded = ir::decode_float(type, bits);
  if (!std::isfinite(rounded)) return true;
  const double greatest = ir::decode_float(type, ir::encode_float(type, std::numeric_limits<double>::max()));
  return std::abs(number) > greatest;
}

std::uint64_t to_float(const Handle& value, unsigned part, DType type, Location where) {
  const DType from = value.kind == Handle::Kind::Float ? DType::F64 : is_negative(value) ? DType::I64 : DType::U64;
  if (type == DType::E2M1x2) return to_float(value, part, DType::E2M1, where) * 0x11;
  const std::uint64_t bits = ir::convert(from, type, value.bits[part]);
  const auto number = std::bit_cast<double>(ir::convert(from, DType::F64, value.bits[part]));
  if (overflows(number, type, bits)) refuse_literal(number, value, type, where);
  return bits;
}

}  // namespace

std::uint64_t integer_bits(const Handle& integer) {
  if (integer.kind != Handle::Kind::Number || !is_signed(integer.type)) return integer.bits[0];
  return static_cast<std::uint64_t>(ir::sign_extend(integer.bits[0], ir::Type(integer.type).scalar_bits()));
}

bool is_negative(const Handle& integer) {
  const bool has_sign = integer.kind == Handle::Kind::Number
                            ? is_signed(integer.type)
                            : integer.kind == Handle::Kind::Int || integer.kind == Handle::Kind::Signed;
  return has_sign && static_cast<std::int64_t>(integer_bits(integer)) < 0;
}

void refuse_untyped(Location where) {
  fail_at(where, "an Any that is made from a bare number has no type: give it one, as in cast(0, type)");
}

DType known_type(const Handle& value) {
  if (value.type == any_dtype) refuse_untyped(origin(value));
  return value.type;
}

Handle typed_as(const Handle& value, DType type, Location where) {
  if (value.type != any_dtype) return value;
  if (type == any_dtype) refuse_untyped(where);
  if (value.kind == Handle::Kind::Float && (is_integer(type) || type == DType::Bool)) {
    fail_at(where, "the number {} does not mix with {}", std::bit_cast<double>(value.bits[0]), name(type));
  }
  Handle typed = value;
  typed.type = type;
  if (type != DType::Bool) return typed;
  if (value.bits[0] > 1) refuse_literal(static_cast<std::int64_t>(value.bits[0]), value, type, where);
  typed.kind = Handle::Kind::Number;
  return typed;
}

Handle convert_number(const Handle& value, DType to, Location where) {
  const DType from = known_type(value) == index_dtype ? DType::U64 : value.type;
  const Handle number = to_number(value, from, where);
  const DType from_part = ir::part_type(from).dtype();
  const DType to_part = ir::part_type(to).dtype();
  Handle result{Handle::Kind::Number, to};
  result.bits[0] = ir::convert(from_part, to_part, number.bits[0]);
  if (is_complex(from) && is_complex(to)) result.bits[1] = ir::convert(from_part, to_part, number.bits[1]);
  return result;
}

Handle to_number(const Handle& value, DType type, Location where) {
  if (value.kind == Handle::Kind::Number && value.type != index_dtype) return value;
  Handle number{Handle::Kind::Number, value.type};
  if (is_integer(type)) {
    number.bits[0] = to_integer(value, type, where);
  } else if (type == DType::F32 && value.kind == Handle::Kind::Float &&
             std::abs(std::bit_cast<double>(value.bits[0])) <= std::numeric_limits<float>::max()) {
    // The common case of a launch's argument, which is worth a few nanoseconds.
    number.bits[0] = bits_of(static_cast<float>(std::bit_cast<double>(value.bits[0])));
  } else {
    const DType part = ir::part_type(type).dtype();
    number.bits[0] = to_float(value, 0, part, where);
    if (is_complex(type)) number.bits[1] = to_float(value, 1, part, where);
  }
  return number;
}

}  // namespace cubist::lang
