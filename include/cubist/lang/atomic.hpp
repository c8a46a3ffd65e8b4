// Atomic ops on buffers and shared memory.
//
// Each takes a slice and an index, or an element or a field of one: `atomic_add(counts, i, 1)` or
// `atomic_add(cells[i].count, 1)`. An order and a scope may follow. Those that update give the old value, and are
// atomic in each component of a vector.
#pragma once

#include <cubist/lang/slice.hpp>
#include <cubist/lang/units.hpp>

namespace cubist {

namespace lang {

Handle atomic(Opcode code, const Handle& element, std::initializer_list<Handle> values, Order order, Scope scope,
              Location where);

/// Minus `value`, which takes this type if it has none.
Handle negated(const Handle& value, DType type, Location where);

template <class T>
using ValueIn = typename Slice<T>::value_type;
template <class V>
using OperandFor = std::type_identity_t<Operand<V>>;

}  // namespace lang

#define CUBIST_ATOMIC(name, code, operand)                                                                    \
  template <lang::Traced V>                                                                                   \
  V name(V& element, lang::OperandFor<V> value, Order order = Order::Relaxed, Scope scope = Scope::Device) {  \
    return V(lang::atomic(lang::Opcode::code, element.handle(), {operand}, order, scope, value.where));       \
  }                                                                                                           \
  template <class T>                                                                                          \
  lang::ValueIn<T> name(const Slice<T>& slice, lang::Integer index, lang::OperandFor<lang::ValueIn<T>> value, \
                        Order order = Order::Relaxed, Scope scope = Scope::Device) {                          \
    static_assert(!std::is_const_v<T>, "an atomic update needs a slice that is not const");                   \
    return name(slice[index], value, order, scope);                                                           \
  }
CUBIST_ATOMIC(atomic_exchange, AtomicExchange, value.handle)
CUBIST_ATOMIC(atomic_add, AtomicAdd, value.handle)
CUBIST_ATOMIC(atomic_sub, AtomicAdd, lang::negated(value.handle, element.handle().type, value.where))
CUBIST_ATOMIC(atomic_min, AtomicMin, value.handle)
CUBIST_ATOMIC(atomic_max, AtomicMax, value.handle)
CUBIST_ATOMIC(atomic_and, AtomicAnd, value.handle)
CUBIST_ATOMIC(atomic_or, AtomicOr, value.handle)
CUBIST_ATOMIC(atomic_xor, AtomicXor, value.handle)
#undef CUBIST_ATOMIC

template <lang::Traced V>
V atomic_load(const V& element, Order order = Order::Relaxed, Scope scope = Scope::Device,
              Location where = Location::here()) {
  return V(lang::atomic(lang::Opcode::AtomicLoad, element.handle(), {}, order, scope, where));
}
template <class T>
lang::ValueIn<T> atomic_load(const Slice<T>& slice, lang::Integer index, Order order = Order::Relaxed,
                             Scope scope = Scope::Device) {
  return atomic_load(slice[index], order, scope, index.where);
}

template <lang::Traced V>
void atomic_store(V& element, lang::OperandFor<V> value, Order order = Order::Relaxed, Scope scope = Scope::Device) {
  lang::atomic(lang::Opcode::AtomicStore, element.handle(), {value.handle}, order, scope, value.where);
}
template <class T>
void atomic_store(const Slice<T>& slice, lang::Integer index, lang::OperandFor<lang::ValueIn<T>> value,
                  Order order = Order::Relaxed, Scope scope = Scope::Device) {
  atomic_store(slice[index], value, order, scope);
}

/// Writes `desired` if memory holds the bits of `expected`, and gives the old value either way.
template <lang::Traced V>
V atomic_compare_exchange(V& element, lang::OperandFor<V> expected, lang::OperandFor<V> desired,
                          Order order = Order::Relaxed, Scope scope = Scope::Device) {
  return V(lang::atomic(lang::Opcode::AtomicCompareExchange, element.handle(), {expected.handle, desired.handle}, order,
                        scope, expected.where));
}
template <class T>
lang::ValueIn<T> atomic_compare_exchange(const Slice<T>& slice, lang::Integer index,
                                         lang::OperandFor<lang::ValueIn<T>> expected,
                                         lang::OperandFor<lang::ValueIn<T>> desired, Order order = Order::Relaxed,
                                         Scope scope = Scope::Device) {
  return atomic_compare_exchange(slice[index], expected, desired, order, scope);
}

/// Loads one element in all units of the cube, which must reach it together with the same index. There is a barrier on
/// each side, so it sees all earlier writes and no later one, and its result may steer branches that hold barriers.
template <class T>
lang::ValueIn<T> uniform_load(const Slice<T>& slice, lang::Integer index) {
  sync_cube(index.where);
  lang::ValueIn<T> value = slice[index];
  sync_cube(index.where);
  return value;
}

/// The same with an atomic load, for an element that other cubes update: one unit loads it for the whole cube.
template <class T>
lang::ValueIn<T> atomic_uniform_load(const Slice<T>& slice, lang::Integer index, Order order = Order::Relaxed,
                                     Scope scope = Scope::Device) {
  const Slice<lang::ValueIn<T>> loaded(lang::shared_array(slice.array().storage, 1, slice.width(), {}, index.where));
  const lang::Integer first(0, index.where);
  sync_cube(index.where);
  if_ (unit_pos() == 0) loaded[first] = atomic_load(slice, index, order, scope);
  sync_cube(index.where);
  return loaded[first];
}

}  // namespace cubist
