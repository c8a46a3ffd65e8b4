// Values whose alternative is chosen on the device. For a comptime choice, use `std::optional` and `std::variant`.
#pragma once

#include <cubist/lang/control.hpp>

namespace cubist {

/// A `T`, which is a device value or a struct of them, or nothing.
template <class T>
class Optional {
public:
  /// Nothing.
  Optional() = default;
  template <class S = T>
    requires std::convertible_to<const S&, T>
  Optional(const S& value) : present_(true), value_(value) {}
  /// `value` where `present` holds.
  Optional(const Bool& present, const T& value) : present_(present), value_(value) {}

  Bool has_value() const { return present_; }
  /// The value; where there is none, the last that was held, or zero.
  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
  T* operator->() { return __builtin_addressof(value_); }
  const T* operator->() const { return __builtin_addressof(value_); }

  T value_or(T fallback) const {
    if_ (present_) fallback = value_;
    return fallback;
  }
  void reset() { present_ = false; }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(present_);
    visit(value_);
  }

private:
  Bool present_;
  T value_{};
};

namespace lang {

template <class T>
struct Alternative {
  T value{};
};

}  // namespace lang

/// One of some distinct types, each a device value, a struct of them, or an empty struct. It starts as the first.
template <class... Types>
class Variant : lang::Alternative<Types>... {
public:
  Variant() = default;
  template <class T>
    requires(std::same_as<T, Types> || ...)
  Variant(const T& value) : index_(position<T>()) {
    get<T>() = value;
  }

  U32 index() const { return index_; }
  template <class T>
  Bool holds() const {
    return index_ == position<T>();
  }
  /// The alternative `T`, which is zero unless it is the one held.
  template <class T>
  T& get() {
    return lang::Alternative<T>::value;
  }
  template <class T>
  const T& get() const {
    return lang::Alternative<T>::value;
  }

  /// Runs `body` on the alternative that is held, in a `switch_`.
  template <class Body>
  void visit(Body body, Location where = Location::here()) {
    dispatch(*this, body, where);
  }
  template <class Body>
  void visit(Body body, Location where = Location::here()) const {
    dispatch(*this, body, where);
  }

  template <class Visit>
  void for_each_field(Visit visit_field) const {
    visit_field(index_);
    (visit_field(get<Types>()), ...);
  }

private:
  template <class T>
  static constexpr unsigned position() {
    unsigned before = 0;
    (void)((!std::is_same_v<T, Types> && ++before != 0) && ...);
    return before;
  }

  template <class Self, class Body>
  static void dispatch(Self& self, Body& body, Location where) {
    switch_({self.index_, where}, {position<Types>()...}, [&](unsigned held) {
      ((held == position<Types>() ? void(body(self.template get<Types>())) : void()), ...);
    });
  }

  U32 index_;
};

}  // namespace cubist
