// Control flow on the device. Native `if` and `for` run while the kernel is traced, and so specialise and unroll.
//
// The kernel's function is run several times, taking other arms and trip counts each time, and all runs must record the
// same program. So host state must not change under device control, and host side effects repeat.
#pragma once

#include <cubist/lang/fields.hpp>

/// A branch on the device; given a host `bool`, a plain `if`. It takes `else` and `else if_`, and its arms may use
/// `break`, `continue` and `return`.
#define if_(...) \
  if (const auto CUBIST_UNIQUE(__COUNTER__) = ::cubist::lang::branch((__VA_ARGS__), {__FILE__, __LINE__}))

/// A loop on the device. Its condition is a `Bool`, or the constant `true`.
#define while_(...) CUBIST_WHILE(CUBIST_UNIQUE(__COUNTER__), __VA_ARGS__)

#define CUBIST_WHILE(loop, ...) \
  for (::cubist::lang::Loop loop({__FILE__, __LINE__}); loop.begin_trip() && loop.test((__VA_ARGS__)); loop.end_trip())
#define CUBIST_UNIQUE(number) CUBIST_JOIN(cubist_block_, number)
#define CUBIST_JOIN(a, b) a##b

namespace cubist {

namespace lang {

/// Keeps one arm of a branch open.
class Branch {
public:
  Branch(const Handle& condition, Location where);
  /// A switch, whose last arm is the default.
  Branch(const Handle& tag, const std::vector<Handle>& cases, Location where);
  Branch(const Branch&) = delete;
  Branch& operator=(const Branch&) = delete;
  ~Branch();

  std::size_t arm() const { return arm_; }
  explicit operator bool() const { return arm_ == 0; }

private:
  std::size_t arm_;
};

/// Not a plain `bool`, which compilers would report as set but unused.
struct HostBranch {
  bool taken;
  explicit operator bool() const { return taken; }
};

template <class T>
auto branch(const T& value, [[maybe_unused]] Location where) {
  if constexpr (Traced<T>) {
    static_assert(std::is_same_v<T, Bool>, "a condition is one Bool: compare a number with 0, or reduce a vector");
    return Branch(value.handle(), where);
  } else {
    return HostBranch{static_cast<bool>(value)};
  }
}

/// A host `bool` that changed between trips would be recorded as one of its values, so only a constant will do.
struct WhileNeedsABoolOrAConstant {
  consteval WhileNeedsABoolOrAConstant(bool constant) : value(constant) {}
  bool value;
};

/// Keeps one trip of a loop open.
class Loop {
public:
  explicit Loop(Location where, ir::Unroll unroll = ir::Unroll::Auto);
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  bool begin_trip();
  /// Records the condition, and says whether this run goes on into the body.
  bool test(const Handle& condition);
  template <Traced T>
  bool test(const T& value) {
    static_assert(std::is_same_v<T, Bool>, "a loop's condition is one Bool: compare a number with 0");
    return test(value.handle());
  }
  bool test(WhileNeedsABoolOrAConstant constant) { return test(literal<DType::Bool>(constant.value)); }
  void end_trip();

private:
  Node* node_;
  unsigned trips_;
  unsigned trip_ = 0;
  bool open_ = false;
};

/// The left operand of `&&` or `||`. Making it opens the block in which the right operand is then evaluated.
class ShortCircuit {
public:
  ShortCircuit(const Handle& left, Opcode code, Location where);
  ShortCircuit(const ShortCircuit&) = delete;
  ShortCircuit& operator=(const ShortCircuit&) = delete;
  ~ShortCircuit();

  Handle finish(const Handle& right);

private:
  Node* node_;
  bool open_ = true;
};

template <Opcode Code>
struct Left : ShortCircuit {
  template <class T>
    requires Traced<T> || std::is_same_v<T, bool>
  Left(const T& value, Location where = Location::here()) : ShortCircuit(checked(value), Code, where) {}

  template <class T>
  static Handle checked(const T& value) {
    static_assert(std::is_same_v<Common<T>, Bool>, "&& and || take Bools: compare a number, and use & or | on vectors");
    return as_is(value);
  }
};

/// As in C++, the right operand runs only where the left does not settle the answer.
inline Bool operator&&(Left<Opcode::And> left, Operand<Bool> right) { return Bool(left.finish(right.handle)); }
inline Bool operator||(Left<Opcode::Or> left, Operand<Bool> right) { return Bool(left.finish(right.handle)); }

/// A block that can be left early, with results.
class Body {
public:
  explicit Body(Location where);
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body();

  void leave(const Leaves& results, Location where) const;
  /// Ends the block with these results, and points them at the block's own.
  void finish(const Leaves& results);

private:
  Node* node_;
  bool open_ = true;
};

/// What `returning` gives its body.
template <class R>
struct Return {
  void operator()(const R& result, Location where = Location::here()) const { body->leave(Leaves(result), where); }
  const Body* body;
};
template <>
struct Return<void> {
  void operator()(Location where = Location::here()) const { body->leave({}, where); }
  const Body* body;
};

}  // namespace lang

/// Ends the unit, from any function. It no longer counts at barriers.
void exit_unit(Location where = Location::here());

/// Runs `body`, which may leave early from any depth of device control: with a native `return`, or with `ret(value)` if
/// it takes a parameter `auto ret`. `R` is void, a device value, or a struct or container of them.
template <class R = void, class Body>
R returning(Body body, Location where = Location::here()) {
  lang::Body block(where);
  const auto run = [&]() -> R {
    if constexpr (std::is_invocable_v<Body&>) {
      return body();
    } else {
      return body(lang::Return<R>{&block});
    }
  };
  if constexpr (std::is_void_v<R>) {
    run();
    block.finish({});
  } else {
    R result = run();
    block.finish(lang::Leaves(result));
    return result;
  }
}

/// Runs `body(k)` for the one `k` of `cases` that equals `tag`, or else `otherwise()`. `cases` is a braced list or a
/// container of host integers or enumerators, so `k` is comptime.
template <class Cases, class Body, class Otherwise = void (*)()>
void switch_(lang::Integer tag, const Cases& cases, Body body, Otherwise otherwise = [] {}) {
  std::vector<lang::Handle> values;
  for (const auto& k : cases) {
    if constexpr (std::is_enum_v<std::remove_cvref_t<decltype(k)>>) {
      values.push_back(lang::as_is(static_cast<std::int64_t>(k)));
    } else {
      values.push_back(lang::Integer(k).handle);
    }
  }
  const lang::Branch branch(tag.handle, values, tag.where);
  returning(
      [&] {
        std::size_t arm = 0;
        for (const auto& k : cases) {
          if (arm++ == branch.arm()) return void(body(k));
        }
        otherwise();
      },
      tag.where);
}
template <class K, class Body, class Otherwise = void (*)()>
void switch_(lang::Integer tag, std::initializer_list<K> cases, Body body, Otherwise otherwise = [] {}) {
  switch_(tag, std::vector<K>(cases), body, otherwise);
}

namespace lang {

/// Changes how ops are recorded until it is destroyed.
class [[nodiscard]] Mode {
public:
  Mode(std::uint8_t math_flags, bool unchecked, Location where);
  Mode(const Mode&) = delete;
  Mode& operator=(const Mode&) = delete;
  ~Mode();

private:
  std::uint8_t math_flags_;
  bool unchecked_;
};

}  // namespace lang

/// While the result lives, as in `const auto fast = fast_math();`, float ops may use the hardware's approximations,
/// be reordered, and assume that there is no NaN, infinity or signed zero. Results then differ between devices.
inline lang::Mode fast_math(Location where = Location::here()) { return {ir::FastMath, false, where}; }
/// While the result lives, indexing skips its bounds checks. A stray index is undefined, except on the `check` device.
inline lang::Mode unchecked(Location where = Location::here()) { return {0, true, where}; }

/// The same scopes around one call: `fast_math([&] { return exp(x); })`.
template <std::invocable Body>
decltype(auto) fast_math(Body body, Location where = Location::here()) {
  const lang::Mode mode = fast_math(where);
  return body();
}
template <std::invocable Body>
decltype(auto) unchecked(Body body, Location where = Location::here()) {
  const lang::Mode mode = unchecked(where);
  return body();
}

}  // namespace cubist
