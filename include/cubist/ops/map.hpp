// A user's function over the elements of tensors. docs/library/map.md is the guide.
#pragma once

#include <cubist/ops/elementwise.hpp>
#include <cubist/ops/tensors.hpp>

namespace cubist::ops {

namespace impl {

/// The type that a function has named for a parameter or a result, if it has.
using Named = std::optional<DType>;

template <class V>
constexpr Named named() {
  static_assert(lang::Traced<V>, "a mapped function takes and gives device values, such as F32");
  if constexpr (lang::is_any<V>) {
    return std::nullopt;
  } else {
    return dtype_of<lang::ElementOf<V>>;
  }
}

/// Gives each term the type of its parameter, or else the one in which those with no named type meet.
Expression mapped(Function function, std::uint64_t parameter, std::span<const Term> terms,
                  std::span<const Named> parameters, Named result);
/// Throws an Error unless a result with no named type is of the type that the call expects.
void check_mapped(DType given, DType expected);

/// What a generic lambda is given for an operand.
template <class X>
using GenericParameter = std::conditional_t<std::is_same_v<typename TermElement<X>::type, bool>, Vec<bool>, AnyVec>;

template <class F, class... Parameters>
class Mapping {
  using Returned = std::invoke_result_t<F, Parameters...>;
  static constexpr bool gives_several = requires { std::tuple_size<Returned>::value; };
  static constexpr bool takes_vectors = (lang::Traits<Parameters>::vector && ...);

public:
  template <class... Xs>
  static auto of(F function, const Xs&... operands) {
    static_assert(sizeof...(Xs) == sizeof...(Parameters), "a map has one operand for each parameter of its function");
    const Term terms[] = {operands...};
    std::uint64_t address = 0;
    if constexpr (std::is_pointer_v<F>) address = reinterpret_cast<std::uintptr_t>(function);
    const auto lazy = [&]<std::size_t Output>() {
      using Result = decltype(pick<Output>(std::declval<Returned>()));
      using Common = Met<std::conditional_t<lang::is_any<Parameters>, Xs, bool>...>;
      constexpr Named parameters[] = {named<Parameters>()...};
      Expression result = mapped(run<Output>, address, terms, parameters, named<Result>());
      return Lazy<std::conditional_t<lang::is_any<Result>, Common, lang::ElementOf<Result>>>(
          takes_vectors ? std::move(result) : std::move(result).by_components());
    };
    if constexpr (gives_several) {
      return [&]<std::size_t... Output>(std::index_sequence<Output...>) {
        return std::tuple(lazy.template operator()<Output>()...);
      }(std::make_index_sequence<std::tuple_size_v<Returned>>());
    } else {
      return lazy.template operator()<0>();
    }
  }

private:
  template <std::size_t Output>
  static auto pick(const Returned& returned) {
    if constexpr (gives_several) {
      return get<Output>(returned);
    } else {
      return returned;
    }
  }

  template <class P>
  static P argument(const AnyVec& operand, unsigned component) {
    const auto value = [&] {
      if constexpr (takes_vectors) {
        return operand;
      } else {
        return operand[component];
      }
    }();
    if constexpr (lang::is_any<P>) {
      return value;
    } else {
      return cast<P>(value);
    }
  }

  template <std::size_t Output>
  static AnyVec run(const Call& call) {
    F function{};
    if constexpr (std::is_pointer_v<F>) function = reinterpret_cast<F>(call.parameter);
    std::vector<AnyVec> parts;
    for (unsigned component = 0; component < (takes_vectors ? 1 : call.operands[0].width()); ++component) {
      auto arguments = [&]<std::size_t... I>(std::index_sequence<I...>) {
        return std::tuple<Parameters...>{argument<Parameters>(call.operands[I], component)...};
      }(std::index_sequence_for<Parameters...>());
      parts.push_back(pick<Output>(std::apply(function, arguments)));
    }
    check_mapped(parts[0].type(), call.type);
    return concat(parts);
  }
};

template <class F, class... Parameters, class... Xs>
auto map_with(lang::TypeList<Parameters...>, F function, const Xs&... operands) {
  return Mapping<F, std::remove_cvref_t<Parameters>...>::of(function, operands...);
}

}  // namespace impl

/// The lazy expression of `function` on each element of the operands, which are tensors, expressions and run-time
/// numbers. The function is a plain one, or a lambda with no captures. If it gives a tuple or a pair, so does this.
template <class F, class... Xs>
  requires Inputs<Xs...>
auto map(F function, const Xs&... operands) {
  static_assert(std::is_pointer_v<F> || std::is_empty_v<F>,
                "a mapped lambda cannot capture, since its kernel is compiled once: pass the value as an operand");
  if constexpr (std::is_void_v<lang::ParametersOf<F>>) {
    return impl::map_with(lang::TypeList<impl::GenericParameter<Xs>...>(), function, operands...);
  } else {
    return impl::map_with(lang::ParametersOf<F>(), function, operands...);
  }
}

/// Several expressions as new tensors of the shape that they broadcast to, in one kernel.
std::vector<AnyTensor> evaluate(const Queue& queue, std::span<const Expression> expressions);
template <Input... Xs>
std::tuple<Tensor<ElementOf<Xs>>...> evaluate(const Queue& queue, const std::tuple<Xs...>& inputs) {
  const auto expressions =
      std::apply([](const Xs&... each) { return std::array<Expression, sizeof...(Xs)>{each...}; }, inputs);
  const std::vector<AnyTensor> outs = evaluate(queue, std::span<const Expression>(expressions));
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::tuple(typed<ElementOf<Xs>>(outs[I])...);
  }(std::index_sequence_for<Xs...>());
}

/// `evaluate` of the lazy `map`.
template <class F, class... Xs>
  requires Inputs<Xs...>
auto map(const Queue& queue, F function, const Xs&... operands) {
  return evaluate(queue, ops::map(function, operands...));
}

}  // namespace cubist::ops
