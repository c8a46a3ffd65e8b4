// The compiler's built-in functions for AMD GPUs, on the host. WAVE is the size of a wave.
#pragma once

#include "running.hpp"

#define asm(...)
#define amdgpu_flat_work_group_size(least, most) used

#define __builtin_amdgcn_workitem_id_x() host::running->position[0]
#define __builtin_amdgcn_workitem_id_y() host::running->position[1]
#define __builtin_amdgcn_workitem_id_z() host::running->position[2]
#define __builtin_amdgcn_workgroup_id_x() host::running->cube[0]
#define __builtin_amdgcn_workgroup_id_y() host::running->cube[1]
#define __builtin_amdgcn_workgroup_id_z() host::running->cube[2]

#define __builtin_amdgcn_fence(order, scope) void()
#define __builtin_amdgcn_s_barrier() host::running->wait_for_cube(*host::running)
#define __builtin_amdgcn_wave_barrier() host::meet()
#if WAVE == 64
#define __builtin_amdgcn_ballot_w64 host::ballot
#else
#define __builtin_amdgcn_ballot_w32 host::ballot
#endif

namespace host {

/// How many of the lanes below this one, from `first` to `first + 31`, the mask has.
inline unsigned count_below(unsigned mask, unsigned first) {
  return __builtin_popcount(mask & ((1ul << running->index % WAVE) - 1) >> first);
}

inline int dot4(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) {
    sum = wrapping_add(sum, static_cast<signed char>(a >> shift) * static_cast<signed char>(b >> shift));
  }
  return sum;
}

/// As the instructions have it, -0 is below +0.
template <class T>
bool is_below(T a, T b) {
  return a < b || (a == b && __builtin_signbit(double(a)));
}
template <class T>
T min(T a, T b) {
  return b != b || is_below(a, b) ? a : b;
}
template <class T>
T max(T a, T b) {
  return b != b || is_below(b, a) ? a : b;
}

template <class T>
void compare_exchange(T* place, T* expected, T wanted) {
  *expected = exchange(place, *place == *expected ? wanted : *place);
}

}  // namespace host

#define __builtin_amdgcn_mbcnt_lo(mask, sum) (host::count_below(mask, 0) + sum)
#define __builtin_amdgcn_mbcnt_hi(mask, sum) (host::count_below(mask, 32) + sum)
#define __builtin_amdgcn_ds_bpermute(place, word) int(host::meet(word).values[place / 4])
#define __builtin_amdgcn_sdot4(a, b, sum, clamp) host::dot4(a, b, sum)
#define __builtin_amdgcn_sudot4(a_is_signed, a, b_is_signed, b, sum, clamp) host::dot4(a, b, sum)

#define __builtin_fmaf16 host::fma_f16
#define __builtin_fminf16 host::min
#define __builtin_fminf host::min
#define __builtin_fmin host::min
#define __builtin_fmaxf16 host::max
#define __builtin_fmaxf host::max
#define __builtin_fmax host::max

#define __builtin_amdgcn_rcpf(x) (1 / x)
#define __builtin_amdgcn_sqrtf __builtin_sqrtf
#define __builtin_amdgcn_rsqf(x) (1 / __builtin_sqrtf(x))
#define __builtin_amdgcn_exp2f __builtin_exp2f
#define __builtin_amdgcn_logf __builtin_log2f
#define __builtin_amdgcn_sinf(turns) float(__builtin_sin(turns * 6.283185307179586))
#define __builtin_amdgcn_cosf(turns) float(__builtin_cos(turns * 6.283185307179586))

#define __hip_atomic_load(place, ...) *place
#define __hip_atomic_store(place, x, ...) *place = x
#define __hip_atomic_exchange(place, x, ...) host::exchange(place, x)
#define __hip_atomic_fetch_add(place, x, ...) host::exchange(place, host::wrapping_add(*place, x))
#define __hip_atomic_fetch_min(place, x, ...) host::exchange(place, host::min(*place, x))
#define __hip_atomic_fetch_max(place, x, ...) host::exchange(place, host::max(*place, x))
#define __hip_atomic_fetch_and(place, x, ...) host::exchange(place, *place& x)
#define __hip_atomic_fetch_or(place, x, ...) host::exchange(place, *place | x)
#define __hip_atomic_fetch_xor(place, x, ...) host::exchange(place, *place ^ x)
#define __hip_atomic_compare_exchange_strong(place, expected, x, ...) host::compare_exchange(place, expected, x)
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

namespace host {

template <class... Parameters>
void call(void (*kernel)(Parameters...), const unsigned long* slots) {
  // Braces evaluate in order.
  struct Call {
    explicit Call(void (*function)(Parameters...), Parameters... arguments) { function(arguments...); }
  };
  Call{kernel, reinterpret_cast<Parameters>(*slots++)...};
}

}  // namespace host
