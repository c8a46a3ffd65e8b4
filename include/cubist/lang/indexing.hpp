// Arithmetic for addresses: fast division and swizzles.
#pragma once

#include <cubist/lang/value.hpp>

namespace cubist {

/// A divisor whose reciprocal the host has worked out, so that `n / d` and `n % d` multiply instead. Passed to a
/// kernel, it is a run-time value. It is exact for every U32, U64 and Index, and for vectors of them.
class FastDivisor {
public:
  /// Throws an Error unless `divisor` is from 1 to 2^32 - 1.
  FastDivisor(std::int64_t divisor = 1);

  U32 value() const { return divisor_; }

  template <lang::Traced V>
  friend V operator/(const V& n, const FastDivisor& d) {
    return V(d.quotient(unsigned_handle(n)));
  }
  template <lang::Traced V>
  friend V operator%(const V& n, const FastDivisor& d) {
    return V(d.remainder(unsigned_handle(n)));
  }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(divisor_);
    visit(narrow_multiplier_);
    visit(wide_multiplier_);
    visit(first_shift_);
    visit(second_shift_);
  }

private:
  template <class V>
  static const lang::Handle& unsigned_handle(const V& n) {
    constexpr DType type = lang::element_type<V>;
    static_assert(type == DType::U32 || type == DType::U64 || type == lang::index_dtype,
                  "a FastDivisor divides a U32, a U64 or an Index");
    return n.handle();
  }

  lang::Handle quotient(const lang::Handle& n) const;
  lang::Handle remainder(const lang::Handle& n) const;

  U32 divisor_;
  U32 narrow_multiplier_;
  U64 wide_multiplier_;
  U32 first_shift_;
  U32 second_shift_;
};

namespace lang {
Handle swizzle(const Handle& offset, unsigned bits, unsigned base, unsigned shift, Location where);
}

/// A comptime permutation of offsets, which spreads a tile's columns over the banks of shared memory: the `bits` bits
/// from bit `base + shift` on are xored onto those from `base` on.
struct Swizzle {
  unsigned bits = 0;
  unsigned base = 0;
  unsigned shift = 0;

  template <lang::Traced V>
  V operator()(const V& offset, Location where = Location::here()) const {
    return V(lang::swizzle(offset.handle(), bits, base, shift, where));
  }
};

}  // namespace cubist
