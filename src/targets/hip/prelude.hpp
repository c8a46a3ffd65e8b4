// The start of all HIP source. It uses only what the compiler has built in, so no header has to be read.
#pragma once

#include <string_view>

namespace cubist::targets::hip {

/// Follows the definitions of `wave_size` and `plane_size`, inside a namespace.
inline constexpr std::string_view prelude = R"(
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <class T, int width>
struct Vec {
  T components[width];
  T operator[](int i) const { return components[i]; }
};

template <class T>
struct __attribute__((may_alias, aligned(sizeof(T)))) Cell {
  T value;
};

template <class To, class From>
To as_type(From x) {
  return __builtin_bit_cast(To, x);
}

// The compiler would merge this rounding with the op before it, or do that op in f16, less exactly.
inline f16 to_f16(f32 x) {
  asm("" : "+v"(x));
  return f16(x);
}

template <int order, int scope, class T>
T compare_exchange(T* place, T expected, T wanted) {
  constexpr int on_failure = order == __ATOMIC_ACQUIRE || order == __ATOMIC_ACQ_REL ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED;
  __hip_atomic_compare_exchange_strong(place, &expected, wanted, order, on_failure, scope);
  return expected;
}

// Where it sees that all lanes have one address, the compiler would first add their values up, which rounds differently.
template <int order, int scope, class T>
T atomic_add_float(T* place, T x) {
  u32 zero = 0;
  asm("" : "+v"(zero));
  return __hip_atomic_fetch_add(place + zero, x, order, scope);
}

inline void sync_cube() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

inline void sync_plane() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// The lane of the wave at which this unit's plane starts.
inline u32 plane_start() {
  if (plane_size == wave_size) return 0;
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) & ~(plane_size - 1);
}

inline Vec<u32, 4> plane_votes(u64 wave_votes) {
  const u64 votes = wave_votes >> plane_start() & ~0ul >> (64 - plane_size);
  return {u32(votes), u32(votes >> 32), 0, 0};
}

template <class T>
T shuffle(T x, u32 lane) {
  const i32 place = 4 * (plane_start() + lane % plane_size);
  auto words = as_type<Vec<i32, sizeof(T) / 4>>(x);
  for (i32& word : words.components) word = __builtin_amdgcn_ds_bpermute(place, word);
  return as_type<T>(words);
}
)";

}  // namespace cubist::targets::hip
