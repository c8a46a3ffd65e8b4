// Running a kernel.
#pragma once

#include <cubist/detail/kernel_cache.hpp>
#include <cubist/lang/slice.hpp>

namespace cubist {

namespace lang {

/// The result and parameters of a function or a lambda.
template <class F>
struct Signature {
  using result = void;
  using parameters = void;
};
template <class F>
  requires requires { &F::operator(); }
struct Signature<F> : Signature<decltype(&F::operator())> {};
template <class R, class... Params, bool NoThrow>
struct Signature<R (*)(Params...) noexcept(NoThrow)> {
  using result = R;
  using parameters = TypeList<Params...>;
  static constexpr bool is_noexcept = NoThrow;
};
template <class R, class F, class... Params, bool NoThrow>
struct Signature<R (F::*)(Params...) const noexcept(NoThrow)> : Signature<R (*)(Params...) noexcept(NoThrow)> {};

template <class F>
using ParametersOf = typename Signature<std::remove_cv_t<F>>::parameters;

/// Text that contains the name of `F`, which `function_name` finds.
template <auto F>
const char* spelling() {
  return __PRETTY_FUNCTION__;
}
std::string function_name(const char* spelling);

/// One run of a function that is being traced.
struct Invocation {
  void (*run)(const void* context);
  const void* context;

  template <class F>
  Invocation(const F& callable)
      : run([](const void* erased) { (*static_cast<const F*>(erased))(); }), context(&callable) {}
};

/// Runs `kernel` as often as it takes to record it, and adds it to the module.
void trace_kernel(ir::Module& module, const DeviceProperties& device, std::string_view name, Invocation kernel);
/// Points the leaves at new parameters of the kernel.
void bind_kernel_parameters(const Leaves& parameters);

[[noreturn]] void refuse_traced_argument();

/// Writes each leaf of a launch's arguments into its record.
class Recorder {
public:
  explicit Recorder(detail::LaunchRecord& record) : record_(&record) {}

  void value(const Handle& handle) const {
    if (handle.kind != Handle::Kind::Number) refuse_traced_argument();
    if (handle.type == index_dtype) return record_->add_index(handle.bits[0]);
    record_->add_scalar(handle.bits[0]);
    if (is_complex(handle.type)) record_->add_scalar(handle.bits[1]);
  }
  void array(const Array& array, bool writable) const;
  void comptime(const void* bytes, std::size_t size) const { record_->add_comptime(bytes, size); }
  void signed_index(const Handle& handle) const;

private:
  detail::LaunchRecord* record_;
};

/// Calls `use` with copies of the arguments that are not yet variables of the trace.
template <class Use, class... Args>
void with_copies(Use use, const Args&... arguments) {
  Pause pause;
  [&](Args... copies) {
    pause.resume();
    use(copies...);
  }(arguments...);
}

/// Passes a copy as the parameter `P`.
template <class P, class T>
decltype(auto) pass(T& copy) {
  if constexpr (std::is_rvalue_reference_v<P>) {
    return std::move(copy);
  } else {
    return copy;
  }
}

enum class Action : std::uint8_t { Launch, Prepare };

template <class... Params, class F, class Name>
void submit(Action action, detail::KernelCache& cache, const F& function, const Name& name, const Queue& queue,
            const Grid& grid, const std::remove_cvref_t<Params>&... arguments) {
  static_assert(std::is_void_v<typename Signature<F>::result>, "a kernel returns void: write its result to a Slice");
  static_assert(!Signature<F>::is_noexcept, "a kernel cannot be noexcept, since its mistakes are exceptions");
  detail::LaunchRecord record;
  [[maybe_unused]] Recorder recorder(record);
  ((record.next_argument(), lang::walk(recorder, arguments)), ...);

  const auto run = [&](auto&... copies) {
    Leaves parameters;
    (parameters.add(copies), ...);
    bind_kernel_parameters(parameters);
    function(pass<Params>(copies)...);
  };
  auto trace = [&](ir::Module& module, const DeviceProperties& device) {
    trace_kernel(module, device, name(), [&] { lang::with_copies(run, arguments...); });
  };
  const detail::KernelSource source{[](void* context, ir::Module& module, const DeviceProperties& device) {
                                      (*static_cast<decltype(trace)*>(context))(module, device);
                                    },
                                    &trace};
  if (action == Action::Launch) {
    cache.launch(queue, grid, record, source);
  } else {
    cache.prepare(queue, grid, record, source);
  }
}

template <auto K>
struct StaticKernel {
  static inline constinit detail::KernelCache cache;
  static std::string name() { return function_name(spelling<K>()); }
};

template <auto K, Action A, class Parameters = ParametersOf<decltype(K)>>
struct Launcher {
  template <class... Args>
  void operator()(const Queue&, const Grid&, const Args&...) const {
    static_assert(never<Parameters>,
                  "a kernel is a function, or a lambda whose parameters are not `auto`: name the instance");
  }
};
template <auto K, Action A, class... Params>
struct Launcher<K, A, TypeList<Params...>> {
  void operator()(const Queue& queue, const Grid& grid, const std::remove_cvref_t<Params>&... arguments) const {
    lang::submit<Params...>(A, StaticKernel<K>::cache, K, StaticKernel<K>::name, queue, grid, arguments...);
  }
};

}  // namespace lang

/// `launch<K>(queue, {cubes, units}, arguments...)` enqueues the function or captureless lambda `K`, having compiled it
/// if this variant is new. The arguments have exactly `K`'s parameter types, so braces and designated initialisers
/// work.
///
/// Device values and slices are passed at run time. Every other argument, the cube size and vector widths are comptime,
/// and choose the variant. Globals do not, so a kernel must not depend on one that changes.
template <auto K>
inline constexpr lang::Launcher<K, lang::Action::Launch> launch{};

/// Compiles what `launch<K>` would run with the same arguments, and runs nothing.
template <auto K>
inline constexpr lang::Launcher<K, lang::Action::Prepare> prepare{};

/// A closure with its own compiled variants. Keep it between launches. Its captures are comptime, and must not change.
template <class F, class Parameters = lang::ParametersOf<F>>
class Kernel;
template <class F, class... Params>
class Kernel<F, lang::TypeList<Params...>> {
public:
  Kernel(std::string name, F function) : name_(std::move(name)), function_(std::move(function)) {}

  void launch(const Queue& queue, const Grid& grid, const std::remove_cvref_t<Params>&... arguments) const {
    submit(lang::Action::Launch, queue, grid, arguments...);
  }
  void operator()(const Queue& queue, const Grid& grid, const std::remove_cvref_t<Params>&... arguments) const {
    submit(lang::Action::Launch, queue, grid, arguments...);
  }
  void prepare(const Queue& queue, const Grid& grid, const std::remove_cvref_t<Params>&... arguments) const {
    submit(lang::Action::Prepare, queue, grid, arguments...);
  }

private:
  struct OwnedCache : detail::KernelCache {
    ~OwnedCache() { clear(); }
  };

  void submit(lang::Action action, const Queue& queue, const Grid& grid,
              const std::remove_cvref_t<Params>&... arguments) const {
    const auto name = [this]() -> const std::string& { return name_; };
    lang::submit<Params...>(action, *cache_, function_, name, queue, grid, arguments...);
  }

  std::string name_;
  F function_;
  std::shared_ptr<OwnedCache> cache_ = std::make_shared<OwnedCache>();
};

/// Makes a kernel of a lambda that captures: `auto k = kernel("scale", closure); k(queue, grid, arguments...);`.
template <class F>
Kernel<F> kernel(std::string name, F function) {
  return {std::move(name), std::move(function)};
}

namespace lang {

[[noreturn]] void refuse_type(DType type, std::initializer_list<DType> accepted);

template <class First, class... Rest, class Body>
decltype(auto) dispatch(DType type, Body& body) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != dtype_of<First>) return dispatch<Rest...>(type, body);
  }
  return body.template operator()<First>();
}

}  // namespace lang

/// Calls `[&]<class T>() { ... }` with the one of `Types` that `type` names, and throws an Error if there is none.
template <class... Types, class Body>
decltype(auto) with_type(DType type, Body body) {
  if (((type != dtype_of<Types>) && ...)) lang::refuse_type(type, {dtype_of<Types>...});
  return lang::dispatch<Types...>(type, body);
}

}  // namespace cubist
