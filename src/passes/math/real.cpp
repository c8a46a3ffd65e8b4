#include "passes/math/real.hpp"

#include <algorithm>

namespace cubist::passes::math {

using ir::Opcode;

namespace {

Expr in_domain(Expr result) {
  result.value()->op->flags |= ir::InDomain;
  return result;
}

/// Whether any component is true.
Expr any(Expr condition) {
  const unsigned width = condition.type().width();
  ir::Builder& builder = condition.builder();
  // A GPU's comparison takes one more condition for free, so a short chain beats a tree.
  if (width <= 4) {
    Expr chain{builder, builder.extract(condition, 0)};
    for (unsigned i = 1; i < width; ++i) chain = chain | Expr{builder, builder.extract(condition, i)};
    return chain;
  }
  const unsigned half = (width + 1) / 2;
  const Expr lower{builder, builder.extract(condition, 0, half)};
  const Expr upper{builder, builder.extract(condition, width - half, half)};
  return any(lower | upper);
}

std::vector<ir::Value*> values_of(std::span<const Expr> expressions) {
  return {expressions.begin(), expressions.end()};
}

std::vector<ir::Type> types_of(std::span<const Expr> expressions) {
  std::vector<ir::Type> types;
  for (const Expr& expression : expressions) types.push_back(expression.type());
  return types;
}

ir::Function& find_or_add(const Routine& routine, std::span<const Expr> arguments) {
  ir::Module& module = arguments.front().builder().module();
  // Ours is known by its name's address, since a user's function may have any name.
  const std::string_view name = is_f32(arguments.front()) ? routine.f32_name : routine.f64_name;
  const auto found = std::ranges::find_if(
      module.functions, [&](const ir::Function* function) { return function->name.data() == name.data(); });
  if (found != module.functions.end()) return **found;

  ir::Function& function = module.add_function(name);
  function.name = name;
  ir::Builder builder(function);
  std::vector<Expr> parameters;
  for (const Expr& argument : arguments) {
    parameters.emplace_back(builder, function.add_argument(function.body(), argument.type().scalar()));
  }
  const std::vector<Expr> results = routine.body(parameters);
  function.result_types = types_of(results);
  builder.create(Opcode::Return, values_of(results));
  return function;
}

}  // namespace

Expr to_bits(Expr x) { return x.reinterpret(x.type().as_unsigned()); }

Expr from_bits(Expr bits) {
  return bits.reinterpret(bits.type().with(bits.type().scalar_bits() == 32 ? DType::F32 : DType::F64));
}

Expr copysign(Expr magnitude, Expr sign) { return magnitude.apply(Opcode::CopySign, sign); }

Expr flip_sign(Expr x, Expr flip) { return from_bits(to_bits(x) ^ flip); }

// GPUs have these as one instruction only for f32.
Expr at_most(Expr x, double limit) { return is_f32(x) ? x.apply(Opcode::MinNan, limit) : select(x > limit, limit, x); }
Expr at_least(Expr x, double limit) { return is_f32(x) ? x.apply(Opcode::MaxNan, limit) : select(x < limit, limit, x); }

Expr sum_error(Expr x, Expr y, Expr sum) {
  const Expr y_part = sum - x;
  return (x - (sum - y_part)) + (y - y_part);
}

Expr round_to_odd(Expr nearest, Expr error) {
  const Expr bits = to_bits(nearest);
  const Expr odd = (bits - ((bits ^ to_bits(error)) >> (Format(nearest).width - 1))) | 1;
  return from_bits(select(abs(error) > 0.0, odd, bits));
}

Whole nearest_whole(Expr x, double factor) {
  // Floats near this one are 1 apart.
  const double shifter = by_type(x, 0x1.8p23, 0x1.8p52);
  const Expr shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, to_bits(shifted)};
}

Expr polynomial(Expr x, const Numbers& coefficients) {
  const std::span<const double> terms = coefficients.of(x);
  Expr sum = x.like(terms.back());
  for (std::size_t i = terms.size() - 1; i-- > 0;) sum = fma(x, sum, terms[i]);
  return sum;
}

Expr odd_polynomial(Expr x, Expr square, const Numbers& coefficients) {
  // With a negative P, the last term is -0 only if the cube is +0; and only then does the sum keep an x of -0.
  const Expr cube = coefficients.of(x).front() < 0 ? fma(x, square, 0.0) : x * square;
  return fma(cube, polynomial(square, coefficients), x);
}

Expr moderate_reciprocal(Expr x) { return in_domain(1.0 / x); }
Expr moderate_sqrt(Expr x) { return in_domain(x.apply(Opcode::Sqrt)); }

void replace_rare(Expr ordinary, std::span<Expr> values, FunctionRef<std::vector<Expr>()> rare) {
  ir::Builder& builder = ordinary.builder();
  ir::Op& branch = builder.create_if(any(!ordinary), types_of(values));
  branch.attributes[0] = 1;  // rare
  {
    const InBlock inside(ordinary, *branch.regions[0]);
    std::vector<Expr> results = rare();
    if (ordinary.type().is_vector()) {
      for (std::size_t i = 0; i < values.size(); ++i) results[i] = select(ordinary, values[i], results[i]);
    }
    builder.create(Opcode::Yield, values_of(results));
  }
  builder.at_end(*branch.regions[1]).create(Opcode::Yield, values_of(values));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = {builder, branch.results[i]};
}

Expr unless_rare(Expr ordinary, Expr value, FunctionRef<Expr()> rare) {
  replace_rare(ordinary, {&value, 1}, [&] { return std::vector{rare()}; });
  return value;
}

std::vector<Expr> call(const Routine& routine, std::initializer_list<Expr> arguments) {
  ir::Builder& builder = arguments.begin()->builder();
  ir::Function& function = find_or_add(routine, arguments);
  std::vector<std::vector<ir::Value*>> components(function.result_types.size());
  for (unsigned component = 0; component < arguments.begin()->type().width(); ++component) {
    std::vector<ir::Value*> scalars;
    for (const Expr& argument : arguments) scalars.push_back(builder.extract(argument, component));
    const ir::Op& op = builder.call(function, scalars);
    for (std::size_t i = 0; i < components.size(); ++i) components[i].push_back(op.results[i]);
  }
  std::vector<Expr> results;
  results.reserve(components.size());
  for (const auto& parts : components) results.emplace_back(builder, builder.concat(parts));
  return results;
}

}  // namespace cubist::passes::math
