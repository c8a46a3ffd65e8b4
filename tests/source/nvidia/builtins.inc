// The compiler's built-in functions for AMD GPUs, in CUDA C++. The lanes of a plane op are those that happen to arrive
// together, which NVIDIA's hardware does not tie to the source's structure where control flow has parted.
R"cuda(
namespace nvidia {

struct Half {
  Half() = default;
  explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  unsigned short bits;
};
inline Half fma(Half a, Half b, Half c) {
  asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.bits) : "h"(a.bits), "h"(b.bits));
  return c;
}
inline Half operator+(Half a, Half b) { return Half(float(a) + float(b)); }
inline Half operator-(Half a, Half b) { return Half(float(a) - float(b)); }
inline Half operator*(Half a, Half b) { return Half(float(a) * float(b)); }
inline Half operator-(Half x) { return x.bits ^= 0x8000, x; }
inline bool operator==(Half a, Half b) { return float(a) == float(b); }
inline bool operator<(Half a, Half b) { return float(a) < float(b); }
inline bool operator<=(Half a, Half b) { return float(a) <= float(b); }

// Not inline, since ptxas takes max(min(x, 1), 0) for a saturation.
inline bool is_below(double a, double b) { return a < b || (a == b && __double_as_longlong(a) < 0); }
template <class T> __noinline__ T min(T a, T b) { return !(b == b) || is_below(a, b) ? a : b; }
template <class T> T max(T a, T b) { return !(b == b) || is_below(b, a) ? a : b; }
inline Half min(Half a, Half b) { return Half(min(float(a), float(b))); }
inline Half max(Half a, Half b) { return Half(max(float(a), float(b))); }

inline unsigned lane() {
  unsigned id;
  asm("mov.u32 %0, %%laneid;" : "=r"(id));
  return id;
}

// CUDA's atomics take `long long`, where the source has `long`.
template <class T> struct Same { using Type = T; using Unsigned = T; };
template <> struct Same<long> { using Type = long long; using Unsigned = unsigned long long; };
template <> struct Same<unsigned long> { using Type = unsigned long long; using Unsigned = Type; };

template <class Action>
auto ordered(int order, Action action) {
  if (order != 0) __threadfence_system();
  const auto result = action();
  if (order != 0) __threadfence_system();
  return result;
}
template <class T> T load(T* place, int order) { return ordered(order, [&] { return *(volatile T*)place; }); }
template <class T> void store(T* place, T x, int order) { ordered(order, [&] { return *(volatile T*)place = x, 0; }); }

#define UPDATE(name, function, As)                                               \
  template <class T>                                                             \
  T name(T* place, T x, int order, int) {                                        \
    using U = typename nvidia::Same<T>::As;                                      \
    return T(nvidia::ordered(order, [&] { return function((U*)place, U(x)); })); \
  }

}  // namespace nvidia

UPDATE(__hip_atomic_exchange, atomicExch, Unsigned)
UPDATE(__hip_atomic_fetch_add, atomicAdd, Unsigned)
UPDATE(__hip_atomic_fetch_min, atomicMin, Type)
UPDATE(__hip_atomic_fetch_max, atomicMax, Type)
UPDATE(__hip_atomic_fetch_and, atomicAnd, Unsigned)
UPDATE(__hip_atomic_fetch_or, atomicOr, Unsigned)
UPDATE(__hip_atomic_fetch_xor, atomicXor, Unsigned)
template <class T>
void __hip_atomic_compare_exchange_strong(T* place, T* expected, T x, int order, int, int) {
  using U = typename nvidia::Same<T>::Unsigned;
  *expected = T(nvidia::ordered(order, [&] { return atomicCAS((U*)place, U(*expected), U(x)); }));
}
#define __hip_atomic_load(place, order, scope) nvidia::load(place, order)
#define __hip_atomic_store(place, x, order, scope) nvidia::store(place, x, order)
#define __ATOMIC_RELAXED 0
#define __ATOMIC_ACQUIRE 2
#define __ATOMIC_RELEASE 3
#define __ATOMIC_ACQ_REL 4
#define __HIP_MEMORY_SCOPE_WORKGROUP 3
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5

#define _Float16 nvidia::Half
#define asm(...)
#define amdgpu_flat_work_group_size(least, most) launch_bounds(most)
#define __builtin_amdgcn_workitem_id_x() threadIdx.x
#define __builtin_amdgcn_workitem_id_y() threadIdx.y
#define __builtin_amdgcn_workitem_id_z() threadIdx.z
#define __builtin_amdgcn_workgroup_id_x() blockIdx.x
#define __builtin_amdgcn_workgroup_id_y() blockIdx.y
#define __builtin_amdgcn_workgroup_id_z() blockIdx.z

#define __builtin_amdgcn_fence(order, scope) (scope[0] == 'w' ? __threadfence_block() : __threadfence_system())
#define __builtin_amdgcn_s_barrier() __barrier_sync(0)
#define __builtin_amdgcn_wave_barrier() __syncwarp(__activemask())
#define __builtin_amdgcn_ballot_w32(vote) __ballot_sync(__activemask(), vote)
#define __builtin_amdgcn_ds_bpermute(place, word) __shfl_sync(__activemask(), word, place / 4)
#define __builtin_amdgcn_mbcnt_lo(mask, sum) (__popc(mask & (1u << nvidia::lane()) - 1) + sum)
#define __builtin_amdgcn_mbcnt_hi(mask, sum) sum
#define __builtin_amdgcn_sudot4(a_is_signed, a, b_is_signed, b, sum, clamp) __dp4a(a, b, sum)

#define __builtin_amdgcn_rcpf __frcp_rn
#define __builtin_amdgcn_sqrtf __fsqrt_rn
#define __builtin_amdgcn_rsqf rsqrtf
#define __builtin_amdgcn_exp2f exp2f
#define __builtin_amdgcn_logf __log2f
#define __builtin_amdgcn_sinf(turns) sinpif(2 * (turns))
#define __builtin_amdgcn_cosf(turns) cospif(2 * (turns))

#define __builtin_fmaf16 nvidia::fma
#define __builtin_fmaf __fmaf_rn
#define __builtin_fma __fma_rn
#define __builtin_fminf16 nvidia::min
#define __builtin_fminf nvidia::min
#define __builtin_fmin nvidia::min
#define __builtin_fmaxf16 nvidia::max
#define __builtin_fmaxf nvidia::max
#define __builtin_fmax nvidia::max
#define __builtin_fabsf fabsf
#define __builtin_fabs fabs
#define __builtin_rintf rintf
#define __builtin_rint rint
#define __builtin_floorf floorf
#define __builtin_floor floor
#define __builtin_ceilf ceilf
#define __builtin_ceil ceil
#define __builtin_truncf truncf
#define __builtin_trunc trunc
#define __builtin_copysignf copysignf
#define __builtin_copysign copysign
#define __builtin_sqrtf __fsqrt_rn
#define __builtin_sqrt __dsqrt_rn
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ctz(x) __clz(__brev(x))
#define __builtin_ctzll(x) __clzll(__brevll(x))
#define __builtin_bitreverse32 __brev
#define __builtin_bitreverse64 __brevll
#line 1
)cuda"
