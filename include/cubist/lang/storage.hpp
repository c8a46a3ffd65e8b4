// How values and structs lie in memory.
#pragma once

#include <cubist/lang/fields.hpp>

namespace cubist::lang {

template <class... Ts>
struct TypeList {};

struct ListTypes {
  template <class... Ts>
  TypeList<Ts...> operator()(const Ts&...) const {
    return {};
  }
};

template <class T>
concept Scalar = Source<T> || std::is_same_v<T, index_t>;

template <class T>
concept StandardArray = requires {
  typename T::value_type;
  std::tuple_size<T>::value;
};

/// What a struct or array directly holds: `types`, `repeats` times over.
template <class T>
struct Members {
  static_assert(std::is_aggregate_v<T>, "memory holds numbers, and plain structs and arrays of them");
  using types = decltype(with_fields(std::declval<const T&>(), ListTypes()));
  static constexpr std::size_t repeats = 1;
};
template <class T, std::size_t N>
struct Members<T[N]> {
  using types = TypeList<T>;
  static constexpr std::size_t repeats = N;
};
template <StandardArray T>
struct Members<T> : Members<typename T::value_type[std::tuple_size<T>::value]> {};

/// The C layout of a type, with each device value replaced by its plain number.
template <class T>
struct CLayout {
  template <class... Fields>
  static constexpr std::size_t widest(TypeList<Fields...>) {
    std::size_t most = 1;
    ((most = CLayout<Fields>::alignment > most ? CLayout<Fields>::alignment : most), ...);
    return most;
  }
  template <class... Fields>
  static constexpr bool all_traced(TypeList<Fields...>) {
    return (CLayout<Fields>::traced && ...);
  }
  template <class Visit, class... Fields>
  static constexpr std::size_t lay_out_each(TypeList<Fields...>, std::size_t offset, Visit& visit) {
    ((offset = CLayout<Fields>::lay_out(offset, visit)), ...);
    return offset;
  }

  using types = typename Members<T>::types;
  static constexpr std::size_t alignment = widest(types());
  /// Whether every scalar in it is a device value.
  static constexpr bool traced = all_traced(types());

  /// Places the type at or after `offset`, calls `visit(type, offset)` for each scalar, and returns its end.
  template <class Visit>
  static constexpr std::size_t lay_out(std::size_t offset, Visit& visit) {
    offset = (offset + alignment - 1) / alignment * alignment;
    for (std::size_t i = 0; i < Members<T>::repeats; ++i) offset = lay_out_each(types(), offset, visit);
    return (offset + alignment - 1) / alignment * alignment;
  }
};

template <Scalar T>
struct CLayout<T> {
  static_assert(!Traits<T>::vector, "a Vec has no fixed size, so a struct in memory cannot hold one: use Float4");
  static_assert(element_type<T> != index_dtype,
                "an Index has no fixed size, so memory cannot hold one: use U32 or U64");

  static_assert(!is_any<T>, "an Any has no fixed size, so a struct in memory cannot hold one");

  static constexpr std::size_t alignment = alignof(ElementOf<T>);
  static constexpr bool traced = Traced<T>;

  template <class Visit>
  static constexpr std::size_t lay_out(std::size_t offset, Visit& visit) {
    offset = (offset + alignment - 1) / alignment * alignment;
    visit(element_type<T>, offset);
    return offset + sizeof(ElementOf<T>);
  }
};

/// The elements of an array.
struct Storage {
  DType type = DType::U8;
  bool is_struct = false;
  unsigned width = 1;
  unsigned size = 1;  ///< Of the struct, or of one component.
  unsigned alignment = 1;
  std::uint64_t scalars = 0;  ///< A hash of each scalar's type and offset.

  constexpr void add_scalar(DType scalar, std::size_t offset) {
    scalars = (scalars ^ (offset << 8 | static_cast<unsigned>(scalar))) * 0x100000001b3 + 1;
    type = scalar;
  }

  friend constexpr bool operator==(const Storage&, const Storage&) = default;
};

/// Of numbers of a type that is known only at run time.
Storage storage_for(DType type);

template <class T>
constexpr Storage describe_storage() {
  Storage storage;
  auto note = [&](DType type, std::size_t offset) { storage.add_scalar(type, offset); };
  storage.size = static_cast<unsigned>(CLayout<T>::lay_out(0, note));
  storage.alignment = CLayout<T>::alignment;
  storage.is_struct = !Scalar<T>;
  return storage;
}

/// What an empty slice of `Any` holds.
template <>
constexpr Storage describe_storage<any_t>() {
  return describe_storage<float>();
}

/// Of a host or device type. A vector's width is filled in later.
template <class T>
inline constexpr Storage storage_of = describe_storage<ElementOf<T>>();

/// Whether the host type `H` has the bytes that memory of `T` holds.
template <class H, class T>
inline constexpr bool same_storage = storage_of<H> == storage_of<T> && sizeof(H) == storage_of<T>.size;

}  // namespace cubist::lang
