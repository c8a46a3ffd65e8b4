// Real function calls, for helpers that are too large to inline at every use.
#pragma once

#include <cubist/lang/launch.hpp>

namespace cubist {

namespace lang {

struct Callee;

/// One call. The function is traced if it is new with these comptime arguments.
class Call {
public:
  Call(const void* identity, const Leaves& arguments, Location where);

  bool is_new() const;
  void trace(const char* spelling, Invocation function);
  /// In each run of the function, before it: points copies of the arguments at its parameters.
  void enter(const Leaves& parameters) const;
  /// In each run of the function, after it. `sample` is a copy of the result.
  void leave(const Leaves& parameters, const Leaves& results, std::shared_ptr<const void> sample) const;

  /// An object with the comptime part of the result.
  const void* sample() const;
  /// Records the call, assigns the arguments that are references, and points `results` at the call's.
  void finish(const Leaves& results) const;

private:
  const Leaves* arguments_;
  Location where_;
  Callee* callee_;
};

template <class P>
inline constexpr Passing passing = !std::is_lvalue_reference_v<P>                ? Passing::Value
                                   : std::is_const_v<std::remove_reference_t<P>> ? Passing::ConstReference
                                                                                 : Passing::Reference;

template <auto F, class R = typename Signature<std::remove_cv_t<decltype(F)>>::result,
          class Parameters = ParametersOf<decltype(F)>>
class Caller;
template <auto F, class R, class... Params>
class Caller<F, R, TypeList<Params...>> {
public:
  R operator()(Params... arguments, Location where = Location::here()) const {
    static_assert(!std::is_reference_v<R>, "a called function returns by value");
    static_assert(!Signature<std::remove_cv_t<decltype(F)>>::is_noexcept, "a called function cannot be noexcept");
    Leaves leaves;
    (leaves.add(arguments, passing<Params>), ...);
    Call call(&identity, leaves, where);
    if (call.is_new()) {
      call.trace(spelling<F>(),
                 [&] { lang::with_copies([&](auto&... copies) { run(call, copies...); }, arguments...); });
    }
    if constexpr (std::is_void_v<R>) {
      call.finish({});
    } else {
      Pause pause;
      R result = *static_cast<const R*>(call.sample());
      pause.resume();
      call.finish(Leaves(result));
      return result;
    }
  }

private:
  static void run(const Call& call, std::remove_cvref_t<Params>&... copies) {
    Leaves before;
    (before.add(copies, passing<Params>), ...);
    call.enter(before);
    Leaves after;
    if constexpr (std::is_void_v<R>) {
      F(pass<Params>(copies)...);
      (after.add(copies, passing<Params>), ...);
      call.leave(after, {}, nullptr);
    } else {
      const R result = F(pass<Params>(copies)...);
      (after.add(copies, passing<Params>), ...);
      Pause pause;
      auto sample = std::make_shared<const R>(result);
      pause.resume();
      call.leave(after, Leaves(result), std::move(sample));
    }
  }

  static inline char identity = 0;
};

}  // namespace lang

/// `call<f>(arguments...)` means `f(arguments...)`, but `f` is traced and compiled once for each set of comptime
/// arguments and widths, where a plain call is inlined. `f` may `return` from under `if_`, and may not call itself.
template <auto F>
inline constexpr lang::Caller<F> call{};

}  // namespace cubist
