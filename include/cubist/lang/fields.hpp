// Flattening an argument into its device values, its slices and its comptime state.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include <cubist/grid.hpp>
#include <cubist/lang/aggregate.hpp>
#include <cubist/lang/value.hpp>

namespace cubist {

template <class T>
class Slice;
template <class T>
class Buffer;

namespace lang {

struct Array;

template <template <class> class Template, class T>
inline constexpr bool is_instance = false;
template <template <class> class Template, class T>
inline constexpr bool is_instance<Template, Template<T>> = true;

template <class T>
concept Comptime = ElementType<T> || std::is_enum_v<T> || std::is_same_v<T, Dim3> ||
                   (std::is_pointer_v<T> && std::is_function_v<std::remove_pointer_t<T>>);

/// A class that keeps its fields private lists them in `for_each_field(visit)`, by calling `visit` on each.
template <class T>
concept ListsFields = requires(const T& object) { object.for_each_field([](const auto&) {}); };

/// Calls `visitor.value`, `.array` or `.comptime` for each leaf of `object`, in a fixed order. Standard containers,
/// tuples, optionals and variants are recognised by their members, without their headers.
template <class Visitor, class T>
void walk(Visitor& visitor, const T& object) {
  [[maybe_unused]] const auto each = [&](const auto&... fields) { (lang::walk(visitor, fields), ...); };
  if constexpr (Traced<T>) {
    visitor.value(object.handle());
    if constexpr (is_any<T>) each(object.type());
  } else if constexpr (is_instance<Slice, T>) {
    visitor.array(object.array(), !std::is_const_v<typename T::element_type>);
    if constexpr (Traits<typename T::value_type>::vector) each(object.width());
    if constexpr (is_any<typename T::value_type>) each(object.type());
  } else if constexpr (Comptime<T>) {
    visitor.comptime(static_cast<const void*>(&object), sizeof object);
  } else if constexpr (std::is_pointer_v<T>) {
    static_assert(never<T>, "a kernel cannot take a pointer: pass a Slice, or the value itself");
  } else if constexpr (is_instance<Buffer, T>) {
    static_assert(never<T>, "a kernel takes a Slice<T>, to which a Buffer<T> converts");
  } else if constexpr (std::is_array_v<T>) {
    for (const auto& element : object) each(element);
  } else if constexpr (requires { object.accept(visitor); }) {
    object.accept(visitor);
  } else if constexpr (ListsFields<T>) {
    object.for_each_field(each);
  } else if constexpr (requires { object.has_value() ? void(*object) : void(); }) {
    each(object.has_value());
    if (object.has_value()) each(*object);
  } else if constexpr (requires { object.valueless_by_exception(); }) {
    each(object.index());
    visit(each, object);
  } else if constexpr (requires {
                         typename T::value_type;
                         object.begin() != object.end();
                         object.size();
                       }) {
    static_assert(Comptime<typename T::value_type> || std::is_aggregate_v<T> || !std::is_trivially_copyable_v<T>,
                  "a kernel needs its own copy of device values: pass a std::vector or std::array, not a view");
    each(object.size());
    for (const typename T::value_type& element : object) each(element);
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      each(get<I>(object)...);
    }(std::make_index_sequence<std::tuple_size<T>::value>());
  } else if constexpr (!std::is_empty_v<T>) {
    static_assert(std::is_aggregate_v<T>,
                  "a kernel takes device values, slices, numbers, and plain structs and containers of them; give "
                  "another class a for_each_field(visit) member");
    if constexpr (std::is_aggregate_v<T>) with_fields(object, each);
  }
}

/// How a function takes an argument.
enum class Passing : std::uint8_t { Value, ConstReference, Reference };

/// The leaves of some objects, which the tracer reads and then points at new variables.
class Leaves {
public:
  struct Leaf {
    Handle* value;  ///< This or `array` is set.
    Array* array;
    Passing passing;
    bool is_signed_index = false;
  };

  Leaves();
  template <class T>
  explicit Leaves(const T& object) : Leaves() {
    add(object);
  }
  Leaves(const Leaves&) = delete;
  Leaves& operator=(const Leaves&) = delete;
  ~Leaves();

  template <class T>
  void add(const T& object, Passing passing = Passing::Value) {
    passing_ = passing;
    lang::walk(*this, object);
  }

  void value(const Handle& handle);
  /// An Index that holds a signed number, and so is as wide as its magnitude.
  void signed_index(const Handle& handle);
  void array(const Array& array, bool writable);
  void comptime(const void* bytes, std::size_t size);

  std::vector<Leaf> items;
  std::string key;            ///< All comptime state.
  std::string reference_key;  ///< The part of it that was passed by mutable reference.

private:
  Passing passing_ = Passing::Value;
};

}  // namespace lang
}  // namespace cubist
