// The IR's view of an array's elements.
#pragma once

#include <cubist/lang/slice.hpp>

#include "lang/tracer.hpp"

namespace cubist::lang {

/// The longest array that a 32-bit index reaches. The bit above tells a negative index from one that is in range.
inline constexpr std::uint64_t max_narrow_length = 0x7fffffff;

inline std::uint64_t element_size(const Storage& storage) { return std::uint64_t{storage.size} * storage.width; }
ir::Type element_type_of(const Storage& storage);
/// Throws a KernelError unless the array belongs to this run.
void check_array(const Emitter& at, const Array& array);

/// A place in an array of scalars, as the matrix and asynchronous ops name it.
struct Spot {
  Node* memory;
  Node* index;
};
/// Of an array's element `index`, which is not checked. The array holds scalars.
Spot spot_in(const Emitter& at, const Array& array, Node* index);

}  // namespace cubist::lang
