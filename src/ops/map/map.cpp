#include <cubist/ops/map.hpp>

#include "ops/reader.hpp"

namespace cubist::ops::impl {

Expression mapped(Function function, std::uint64_t parameter, std::span<const Term> terms,
                  std::span<const Named> parameters, Named result) {
  if (terms.size() > max_operands) refuse_large_expression(max_operands, "operands for one function");
  InlineVector<TermType, max_operands> unnamed;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (!parameters[i]) unnamed.emplace_back(terms[i].type(), terms[i].is_number());
  }
  const DType met = meet(unnamed, [](TermType term) { return term; });
  InlineVector<Expression, max_operands> operands;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const DType type = parameters[i].value_or(computed_type(met));
    const Expression operand = terms[i].expression(type);
    const bool is_ready = computed_type(operand.type()) == computed_type(type);
    operands.emplace_back(is_ready ? operand : converted(operand, type));
  }
  return Expression::apply(function, result.value_or(met), operands, parameter);
}

void check_mapped(DType given, DType expected) {
  if (computed_type(given) == computed_type(expected)) return;
  fail("a mapped function gives {} where its operands meet in {}: name the result's type, as in cast<T>(x)",
       name(given), name(expected));
}

}  // namespace cubist::ops::impl
