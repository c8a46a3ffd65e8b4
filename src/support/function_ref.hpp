#pragma once

#include <type_traits>
#include <utility>

namespace cubist {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed for the length of a call, like C++26's std::function_ref.
template <class R, class... Args>
class FunctionRef<R(Args...)> {
public:
  template <class F>
    requires(!std::is_same_v<F, FunctionRef> && std::is_invocable_r_v<R, const F&, Args...>)
  FunctionRef(const F& callable)
      : callable_(reinterpret_cast<const void*>(&callable)), call_([](const void* erased, Args... args) -> R {
          return (*reinterpret_cast<F*>(const_cast<void*>(erased)))(std::forward<Args>(args)...);
        }) {}

  R operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

private:
  const void* callable_;
  R (*call_)(const void*, Args...);
};

}  // namespace cubist
