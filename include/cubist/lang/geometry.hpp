// Points and directions. Unlike a `Vec`, these have a fixed size, so structs in memory can hold them. Each lies there
// as a plain struct or array of floats does, with no padding: a Float3 has 12 bytes.
#pragma once

#include <cubist/lang/functions.hpp>

namespace cubist {

struct Float2 {
  F32 x, y;
};
struct Float3 {
  F32 x, y, z;
};
struct Float4 {
  F32 x, y, z, w;
};

/// Operators act on each component, and an F32 or a host number mixes with any of them.
#define CUBIST_GEOMETRY_OPERATOR(P, op)    \
  P operator op(const P& a, const P& b);   \
  P operator op(const P& a, const F32& b); \
  P operator op(const F32& a, const P& b); \
  P& operator op## = (P & a, P b);         \
  P& operator op## = (P & a, F32 b);
#define CUBIST_GEOMETRY(P)                                 \
  CUBIST_GEOMETRY_OPERATOR(P, +)                           \
  CUBIST_GEOMETRY_OPERATOR(P, -)                           \
  CUBIST_GEOMETRY_OPERATOR(P, *)                           \
  CUBIST_GEOMETRY_OPERATOR(P, /)                           \
  P operator-(const P& a);                                 \
  P min(const P& a, const P& b);                           \
  P max(const P& a, const P& b);                           \
  P select(const Bool& condition, const P& a, const P& b); \
  F32 dot(const P& a, const P& b);                         \
  F32 magnitude(const P& a);                               \
  P normalize(const P& a);
CUBIST_GEOMETRY(Float2)
CUBIST_GEOMETRY(Float3)
CUBIST_GEOMETRY(Float4)
#undef CUBIST_GEOMETRY
#undef CUBIST_GEOMETRY_OPERATOR

Float3 cross(const Float3& a, const Float3& b);
/// The z of the cross product of two directions in the plane.
F32 cross(const Float2& a, const Float2& b);

}  // namespace cubist
