// A complex value of width N becomes a real vector of width 2N: the real parts, then the imaginary ones. So it is still
// one value, and control flow, calls and plane moves only change type. In memory the parts alternate.
//
// The first walk rewrites ops, and joins them to values that still have complex types with `reinterpret`. The second
// changes those types, which leaves each such `reinterpret` with nothing to do.
#include <algorithm>

#include "ir/walk.hpp"
#include "passes/narrow/complex_math.hpp"
#include "passes/narrow/narrow.hpp"
#include "support/fail.hpp"

namespace cubist::passes {
namespace narrow {
namespace {

using namespace ir;

bool is_complex(const Value* value) { return value->type.is(Complex); }
/// Whether this is a complex value, or memory that holds them.
bool involves_complex(const Value* value) {
  return value->type.dtype() == DType::C32 || value->type.dtype() == DType::C64;
}

Type lowered(Type type) {
  if (!type.scalar().is(Complex)) return type;
  switch (type.kind()) {
  case TypeKind::Pointer: return Type::pointer(lowered(type.inner()), type.space());
  case TypeKind::Array: return Type::array(lowered(type.inner()), type.length());
  case TypeKind::RuntimeArray: return Type::runtime_array(lowered(type.inner()));
  default: return part_type(type).with_width(2 * type.width());
  }
}

class OpLowering {
public:
  OpLowering(Builder& builder, Op& op) : builder_(builder), op_(op) { builder_.flags &= FastMath; }

  /// The op's replacement, or null if it stays.
  Value* lower() {
    for (Value*& operand : op_.operands) {
      if (is_complex(operand) && operand->is_constant()) operand = join(parts(operand));
    }
    if (Value* result = lower_arithmetic()) return result;
    if (Value* result = lower_conversion()) return result;
    if (Value* result = lower_selection()) return result;
    return lower_memory();
  }

private:
  Value* lower_arithmetic() {
    switch (op_.code) {
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Neg: return on_each_part();
    case Opcode::Mul: return join(multiply(operand(0), operand(1)));
    case Opcode::Div: return join(((op_.flags & Approximate) != 0 ? divide_plainly : divide)(operand(0), operand(1)));
    case Opcode::Pow: return join(pow(operand(0), operand(1)));
    case Opcode::Sqrt: return join(sqrt(operand(0)));
    case Opcode::Exp: return join(exp(operand(0)));
    case Opcode::Log: return join(log(operand(0)));
    case Opcode::Sin: return join(sin(operand(0)));
    case Opcode::Cos: return join(cos(operand(0)));
    case Opcode::Tanh: return join(tanh(operand(0)));
    case Opcode::Conj: return join({operand(0).real, -operand(0).imag});
    case Opcode::Modulus: return operand(0).real.apply(Opcode::Hypot, operand(0).imag);
    case Opcode::Equal: return (operand(0).real == operand(1).real) & (operand(0).imag == operand(1).imag);
    case Opcode::NotEqual: return (operand(0).real != operand(1).real) | (operand(0).imag != operand(1).imag);
    default: return nullptr;
    }
  }

  Value* lower_conversion() {
    switch (op_.code) {
    case Opcode::MakeComplex: return join({expr(op_.operands[0]), expr(op_.operands[1])});
    case Opcode::Real: return operand(0).real;
    case Opcode::Imag: return operand(0).imag;
    case Opcode::Cast: return lower_cast(op_.operands[0], op_.result()->type);
    default: return nullptr;
    }
  }

  Value* lower_selection() {
    switch (op_.code) {
    case Opcode::Select:
    case Opcode::Splat:
    case Opcode::Concat:
    case Opcode::Extract:
    case Opcode::Insert:
    case Opcode::ExtractDynamic:
    case Opcode::InsertDynamic: return on_each_part();
    default: return nullptr;
    }
  }

  /// The ops that see the order of bytes.
  Value* lower_memory() {
    if (op_.code != Opcode::Load && op_.code != Opcode::Store && op_.code != Opcode::Reinterpret &&
        op_.code != Opcode::Print) {
      return nullptr;
    }
    for (Value*& operand : op_.operands) {
      if (is_complex(operand)) operand = interleave(parts(operand));
    }
    if (op_.results.empty() || !is_complex(op_.result())) return nullptr;
    const Type bytes = lowered(op_.result()->type);
    return join(deinterleave(builder_.emit_as(bytes, op_.code, op_.operands, op_.attributes)));
  }

  Value* lower_cast(Value* value, Type to) {
    const auto convert = [&](Value* x, Type type) {
      return expr(x->type == type ? x : builder_.emit_as(type, Opcode::Cast, {x}));
    };
    if (!to.is(Complex)) {
      const auto [real, imag] = parts(value);
      return to.is_bool() ? (real != 0.0) | (imag != 0.0) : convert(real, to);
    }
    const Type part = part_type(to);
    if (!is_complex(value)) return join({convert(value, part), expr(builder_.constant(part, 0))});
    const auto [real, imag] = parts(value);
    return join({convert(real, part), convert(imag, part)});
  }

  /// The op on the real parts, and again on the imaginary ones. Other operands go to both.
  Value* on_each_part() {
    std::vector<Value*> reals;
    std::vector<Value*> imags;
    for (Value* value : op_.operands) {
      const ComplexParts z = is_complex(value) ? parts(value) : ComplexParts{expr(value), expr(value)};
      reals.push_back(z.real);
      imags.push_back(z.imag);
    }
    const Type part = part_type(op_.result()->type);
    return join({expr(builder_.emit_as(part, op_.code, reals, op_.attributes)),
                 expr(builder_.emit_as(part, op_.code, imags, op_.attributes))});
  }

  Expr expr(Value* value) { return {builder_, value}; }
  ComplexParts operand(unsigned position) { return parts(op_.operands[position]); }

  ComplexParts parts(Value* z) {
    const unsigned width = z->type.width();
    if (z->is_constant()) {
      const Type part = part_type(z->type);
      return {expr(builder_.constant(part, z->bits)), expr(builder_.constant(part, 0))};
    }
    // Each complex `reinterpret` before this op came from `join`.
    if (const Op* joined = z->from(Opcode::Reinterpret)) {
      const Op& pair = *joined->operands[0]->op;
      return {expr(pair.operands[0]), expr(pair.operands[1])};
    }
    Value* both = builder_.reinterpret(z, lowered(z->type));
    return {expr(builder_.extract(both, 0, width)), expr(builder_.extract(both, width, width))};
  }

  Value* join(ComplexParts z) {
    const Type part = z.real.type();
    const Type complex = part.with(part.dtype() == DType::F32 ? DType::C32 : DType::C64);
    Value* both = builder_.emit_as(lowered(complex), Opcode::Concat, {z.real.value(), z.imag.value()});
    return builder_.emit_as(complex, Opcode::Reinterpret, {both});
  }

  Value* interleave(ComplexParts z) {
    std::vector<Value*> components;
    for (unsigned i = 0; i < z.real.type().width(); ++i) {
      components.push_back(builder_.extract(z.real, i));
      components.push_back(builder_.extract(z.imag, i));
    }
    return builder_.concat(components);
  }

  ComplexParts deinterleave(Value* pairs) {
    const auto every_other = [&](unsigned first) {
      std::vector<Value*> components;
      for (unsigned i = first; i < pairs->type.width(); i += 2) components.push_back(builder_.extract(pairs, i));
      return expr(builder_.concat(components));
    };
    return {every_other(0), every_other(1)};
  }

  Builder& builder_;
  Op& op_;
};

template <class Predicate>
bool any_value(const Op& op, Predicate predicate) {
  return std::ranges::any_of(op.operands, predicate) || std::ranges::any_of(op.results, predicate);
}

void change_types(const List<Value*>& values) {
  for (Value* value : values) value->type = lowered(value->type);
}

/// A kernel takes only scalars, so its c32 parameters arrive as u64.
void unpack_parameters(Function& kernel) {
  Builder builder(kernel, *kernel.body().first);
  const std::vector<Value*> parameters(kernel.parameters().begin(), kernel.parameters().end());
  kernel.body().arguments.clear();
  for (Value* parameter : parameters) {
    if (is_complex(parameter)) {
      parameter->replacement = builder.reinterpret(kernel.add_argument(kernel.body(), DType::U64), parameter->type);
    } else {
      kernel.body().arguments.push_back(parameter);
    }
  }
}

void lower_function(Function& function) {
  bool found = std::any_of(function.parameters().begin(), function.parameters().end(), involves_complex);
  if (found && function.is_kernel()) unpack_parameters(function);
  rewrite(function, [&](Builder& builder, Op& op) -> Value* {
    if (!any_value(op, involves_complex)) return nullptr;
    found = true;
    if (!any_value(op, is_complex)) return nullptr;
    if (op.code == Opcode::InlinePtx) fail_at(op.location, "inline PTX takes the parts of a complex number one by one");
    return OpLowering(builder, op).lower();
  });
  for (Type& type : function.result_types) type = lowered(type);
  if (!found) return;

  change_types(function.parameters());
  walk(function, [](Op& op) {
    change_types(op.results);
    for (const Block* block : op.regions) change_types(block->arguments);
    if (op.code == Opcode::Reinterpret && op.result()->type == op.operands[0]->type) op.replace_with(op.operands[0]);
  });
}

}  // namespace
}  // namespace narrow

void lower_complex(ir::Module& module) {
  for (ir::Function* function : module.functions) narrow::lower_function(*function);
}

}  // namespace cubist::passes
