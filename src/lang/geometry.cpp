#include <cubist/lang/geometry.hpp>

#include <array>

namespace cubist {
namespace {

using lang::Handle;
using lang::Opcode;

template <class P>
constexpr std::size_t count = sizeof(P) / sizeof(F32);

/// Each component of a point, or a scalar as many times.
using Components = std::array<Handle, 4>;

Components components(const F32& a) {
  const Handle once = lang::copy(a.handle(), lang::origin(a.handle()));
  return {once, once, once, once};
}
Components components(const Float2& a) { return {a.x.handle(), a.y.handle()}; }
Components components(const Float3& a) { return {a.x.handle(), a.y.handle(), a.z.handle()}; }
Components components(const Float4& a) { return {a.x.handle(), a.y.handle(), a.z.handle(), a.w.handle()}; }

/// The op, at the user's line that made its first operand.
template <class... Rest>
F32 at_origin(Opcode code, const Handle& first, const Rest&... rest) {
  return F32(lang::apply(code, {first, rest...}, lang::origin(first)));
}

template <class P, class... Operands>
P each(Opcode code, const Operands&... operands) {
  const auto at = [&](std::size_t i) { return at_origin(code, operands[i]...); };
  if constexpr (count<P> == 2) return {at(0), at(1)};
  if constexpr (count<P> == 3) return {at(0), at(1), at(2)};
  if constexpr (count<P> == 4) return {at(0), at(1), at(2), at(3)};
}

template <class P, class A, class B>
P combine(Opcode code, const A& a, const B& b) {
  const Components left = components(a);
  return each<P>(code, left, components(b));
}

F32 sum_of_products(const Components& a, const Components& b, std::size_t terms) {
  Handle sum = at_origin(Opcode::Mul, a[0], b[0]).handle();
  for (std::size_t i = 1; i < terms; ++i)
    sum = at_origin(Opcode::Add, sum, at_origin(Opcode::Mul, a[i], b[i]).handle()).handle();
  return F32(sum);
}

F32 determinant(const F32& a, const F32& b, const F32& c, const F32& d) {
  const F32 first = at_origin(Opcode::Mul, a.handle(), d.handle());
  return at_origin(Opcode::Sub, first.handle(), at_origin(Opcode::Mul, b.handle(), c.handle()).handle());
}

}  // namespace

#define CUBIST_GEOMETRY_OPERATOR(P, op, code)                                        \
  P operator op(const P& a, const P& b) { return combine<P>(Opcode::code, a, b); }   \
  P operator op(const P& a, const F32& b) { return combine<P>(Opcode::code, a, b); } \
  P operator op(const F32& a, const P& b) { return combine<P>(Opcode::code, a, b); } \
  P& operator op## = (P & a, P b) { return a = a op b; }                             \
  P& operator op## = (P & a, F32 b) { return a = a op b; }
#define CUBIST_GEOMETRY(P)                                                                            \
  CUBIST_GEOMETRY_OPERATOR(P, +, Add)                                                                 \
  CUBIST_GEOMETRY_OPERATOR(P, -, Sub)                                                                 \
  CUBIST_GEOMETRY_OPERATOR(P, *, Mul)                                                                 \
  CUBIST_GEOMETRY_OPERATOR(P, /, Div)                                                                 \
  P operator-(const P& a) { return each<P>(Opcode::Neg, components(a)); }                             \
  P min(const P& a, const P& b) { return combine<P>(Opcode::Min, a, b); }                             \
  P max(const P& a, const P& b) { return combine<P>(Opcode::Max, a, b); }                             \
  P select(const Bool& condition, const P& a, const P& b) {                                           \
    const Handle& c = condition.handle();                                                             \
    return each<P>(Opcode::Select, Components{c, c, c, c}, components(a), components(b));             \
  }                                                                                                   \
  F32 dot(const P& a, const P& b) { return sum_of_products(components(a), components(b), count<P>); } \
  F32 magnitude(const P& a) { return at_origin(Opcode::Sqrt, dot(a, a).handle()); }                   \
  P normalize(const P& a) { return a / magnitude(a); }
CUBIST_GEOMETRY(Float2)
CUBIST_GEOMETRY(Float3)
CUBIST_GEOMETRY(Float4)

Float3 cross(const Float3& a, const Float3& b) {
  return {determinant(a.y, a.z, b.y, b.z), determinant(a.z, a.x, b.z, b.x), determinant(a.x, a.y, b.x, b.y)};
}

F32 cross(const Float2& a, const Float2& b) { return determinant(a.x, a.y, b.x, b.y); }

}  // namespace cubist
