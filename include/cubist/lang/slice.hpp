// Arrays on the device: buffers, shared and local memory, and constant tables.
#pragma once

#include <cubist/any_buffer.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/storage.hpp>

namespace cubist {

/// An alignment in bytes, a power of two.
struct Alignment {
  unsigned bytes = 0;
};

namespace lang {

/// What a `Slice` refers to: a buffer outside a trace, and a run of elements inside one.
struct Array {
  Storage storage;
  detail::Memory buffer;
  std::uint32_t run = 0;
  Node* memory = nullptr;
  Node* start = nullptr;  ///< In the elements of `memory`, which may be smaller than the slice's. Null for 0.
  Node* length = nullptr;
};

Handle length(const Array& array, Location where);
Handle element(const Array& array, const Handle& index, Location where, const Handle* inside = nullptr);
/// The scalar at `offset` in a struct element.
Handle field(const Handle& element, DType type, std::size_t offset);
/// With no `count`, up to the end.
Array subarray(const Array& array, const Handle& offset, const Handle* count, Location where);
Array reinterpret(const Array& array, Storage storage, std::int64_t width, Location where);
Array shared_array(Storage storage, std::int64_t count, std::int64_t width, Alignment alignment, Location where);
Array local_array(Storage storage, std::int64_t count, std::int64_t width, Location where);
Array constant_array(Storage storage, const void* bytes, std::size_t count, Location where);
void copy_scalar(DType type, const char* from, char* to);
/// Throws an Error unless `width` is a vector width that divides `length`.
unsigned checked_width(std::size_t length, std::int64_t width);

template <class T>
Array vectors_of(const Buffer<T>& buffer, unsigned width) {
  Array array{storage_of<T>, buffer.memory()};
  if constexpr (is_any<T>) array.storage = storage_for(buffer.type());
  array.storage.width = width;
  return array;
}

/// The storage of a type that the caller has named.
template <class T>
constexpr Storage named_storage() {
  static_assert(!is_any<T>, "an array of Any needs its type: pass a DType in place of the template argument");
  return storage_of<std::remove_const_t<T>>;
}

/// The device type of an element: `F32` for `float`, and a vector or struct itself.
template <class T>
using DeviceType = std::conditional_t<ElementType<T>, Val<T>, T>;

}  // namespace lang

/// A run of elements in the device's memory. `T` is a number such as `float`, a `Vec` of one, or a plain struct of
/// device values, or else `Any` or `AnyVec`, and is const if the kernel only reads it. Copies refer to the same memory.
///
/// Indices are checked, whatever their type: outside the slice, a read gives 0 and a write is dropped.
template <class T>
class Slice {
  using Plain = std::remove_const_t<T>;
  using Value = lang::DeviceType<Plain>;

public:
  using element_type = T;
  using value_type = Value;
  using reference = std::conditional_t<std::is_const_v<T>, const Value&, Value&>;

  /// Empty.
  Slice() : array_{lang::storage_of<Plain>} {}
  /// A buffer, to pass to `launch`. A buffer of structs holds the same struct with plain numbers for fields.
  template <class H>
  Slice(const Buffer<H>& buffer) : array_{lang::storage_of<Plain>, buffer.memory()} {
    if constexpr (lang::is_any<T>) {
      array_.storage = lang::storage_for(type_of(buffer));
    } else {
      static_assert(lang::same_storage<H, Plain>, "the buffer's elements differ from the slice's in type or layout");
    }
  }
  /// Forgets the type of a slice of numbers or of vectors.
  template <class U>
    requires(lang::is_any<T> && !lang::is_any<U> && lang::Converts<typename Slice<U>::value_type, Value> &&
             (std::is_const_v<T> || !std::is_const_v<U>))
  Slice(const Slice<U>& typed) : array_(typed.array()) {}
  template <class U>
    requires(std::is_const_v<T> && std::is_same_v<U, Plain>)
  Slice(Slice<U> writable) : array_(std::move(writable.array_)) {}
  explicit Slice(lang::Array array) : array_(std::move(array)) {}

  Slice(const Slice&) = default;
  Slice(Slice&&) noexcept = default;
  /// A slice is comptime, so it could not follow device control. Choose an offset on the device instead.
  Slice& operator=(const Slice&) = delete;

  Index size(Location where = Location::here()) const { return Index(lang::length(array_, where)); }
  /// The comptime width of a `Vec` element, and 1 for any other.
  unsigned width() const { return array_.storage.width; }
  /// The comptime type of its numbers.
  DType type() const
    requires lang::Traced<Value>
  {
    return array_.storage.type;
  }

  /// The element itself: the index is fixed now, and it loads when read and stores when assigned.
  reference operator[](lang::Integer index) const { return at(lang::element(array_, index.handle, index.where)); }
  /// The same, but the index also counts as outside the slice unless `inside` holds.
  reference bounded(lang::Integer index, lang::Operand<Bool> inside) const {
    return at(lang::element(array_, index.handle, index.where, &inside.handle));
  }

  /// The `count` elements from `offset` on, or all that follow, cut short at this slice's end.
  Slice slice(lang::Integer offset, lang::Integer count) const {
    return Slice(lang::subarray(array_, offset.handle, &count.handle, offset.where));
  }
  Slice slice(lang::Integer offset) const {
    return Slice(lang::subarray(array_, offset.handle, nullptr, offset.where));
  }

  /// Copies as many elements as both slices have, from the first on, in this unit.
  void copy_from(const Slice<const Plain>& source, Location where = Location::here()) const {
    const Index count(lang::apply(lang::Opcode::Min, {size(where).handle(), source.size(where).handle()}, where));
    for (const Index& i : range(count, where)) (*this)[{i, where}] = source[{i, where}];
  }

  class Iterator : public lang::Counter {
  public:
    Iterator(const Slice& slice, Location where)
        : Counter({lang::as<Index>(0), lang::length(slice.array_, where), lang::as<I64>(1), where}), slice_(&slice) {}
    reference operator*() const { return (*slice_)[{Index(current()), where()}]; }

  private:
    const Slice* slice_;
  };
  /// `for (auto& x : slice)` is a loop on the device.
  Iterator begin(Location where = Location::here()) const { return {*this, where}; }
  static lang::Counter::End end() { return {}; }

  const lang::Array& array() const { return array_; }

private:
  template <class>
  friend class Slice;

  static Value& at(const lang::Handle& element) {
    void* object = lang::allocate(sizeof(Value), alignof(Value));
    if constexpr (lang::Traced<Value>) {
      return *new (object) Value(element);
    } else {
      return point_at(object, element);
    }
  }

  static Value& point_at(void* object, const lang::Handle& element) {
    static_assert(lang::CLayout<Value>::traced,
                  "a struct in device memory has device values for fields: F32, not float");
    lang::Pause pause;
    Value& value = *new (object) Value{};
    pause.resume();
    const lang::Leaves leaves(value);
    auto leaf = leaves.items.begin();
    auto point = [&](DType type, std::size_t offset) { *leaf++->value = lang::field(element, type, offset); };
    lang::CLayout<Value>::lay_out(0, point);
    return value;
  }

  lang::Array array_;
};

/// Passes a buffer as vectors of `width` components. Throws an Error unless that divides its length.
template <class T>
  requires ElementType<T> || lang::is_any<T>
Slice<Vec<T>> vectorized(const Buffer<T>& buffer, std::int64_t width) {
  return Slice<Vec<T>>(lang::vectors_of(buffer, lang::checked_width(buffer.size(), width)));
}

/// In a kernel, the same bytes as elements of another type, less any that are left over at the end. A `Vec` needs its
/// width: `reinterpret<Vec<float>>(slice, 4)`.
template <class To, class T>
auto reinterpret(const Slice<T>& slice, std::int64_t width, Location where = Location::here()) {
  static_assert(lang::Traits<std::remove_const_t<To>>::vector, "only a Vec has a width");
  using Result = Slice<std::conditional_t<std::is_const_v<T>, const To, To>>;
  return Result(lang::reinterpret(slice.array(), lang::named_storage<To>(), width, where));
}
template <class To, class T>
auto reinterpret(const Slice<T>& slice, Location where = Location::here()) {
  static_assert(!lang::Traits<std::remove_const_t<To>>::vector, "give the vectors a width after the other arguments");
  using Result = Slice<std::conditional_t<std::is_const_v<T>, const To, To>>;
  return Result(lang::reinterpret(slice.array(), lang::named_storage<To>(), 1, where));
}

/// The same for a comptime type, as `Any`, or with a width as `AnyVec`.
template <class T>
auto reinterpret(const Slice<T>& slice, DType type, Location where = Location::here()) {
  using Result = Slice<std::conditional_t<std::is_const_v<T>, const Any, Any>>;
  return Result(lang::reinterpret(slice.array(), lang::storage_for(type), 1, where));
}
template <class T>
auto reinterpret(const Slice<T>& slice, DType type, std::int64_t width, Location where = Location::here()) {
  using Result = Slice<std::conditional_t<std::is_const_v<T>, const AnyVec, AnyVec>>;
  return Result(lang::reinterpret(slice.array(), lang::storage_for(type), width, where));
}

/// In a kernel, the same numbers as vectors of `width` components.
template <class T>
auto vectorized(const Slice<T>& slice, std::int64_t width, Location where = Location::here()) {
  if constexpr (lang::is_any<T>) {
    return reinterpret(slice, slice.type(), width, where);
  } else {
    return reinterpret<Vec<lang::ElementOf<std::remove_const_t<T>>>>(slice, width, where);
  }
}

/// An array that the units of a cube share, with a comptime length and no first value.
template <class T>
Slice<T> shared(std::int64_t count, Alignment alignment = {}, Location where = Location::here()) {
  static_assert(!lang::Traits<T>::vector, "give the vectors a width after the other arguments");
  return Slice<T>(lang::shared_array(lang::named_storage<T>(), count, 1, alignment, where));
}
/// The same for vectors: `shared<Vec<float>>(64, in.width())`.
template <class T>
Slice<T> shared(std::int64_t count, std::int64_t width, Alignment alignment = {}, Location where = Location::here()) {
  static_assert(lang::Traits<T>::vector, "only a Vec has a width");
  return Slice<T>(lang::shared_array(lang::named_storage<T>(), count, width, alignment, where));
}
/// The same for a comptime type.
Slice<Any> shared(DType type, std::int64_t count, Alignment alignment = {}, Location where = Location::here());
Slice<AnyVec> shared(DType type, std::int64_t count, std::int64_t width, Alignment alignment = {},
                     Location where = Location::here());

/// An array that each unit has to itself, with a comptime length and no first value. It stays in registers if its
/// indices are all constant.
template <class T>
Slice<T> local(std::int64_t count, Location where = Location::here()) {
  static_assert(!lang::Traits<T>::vector, "give the vectors a width after the other arguments");
  return Slice<T>(lang::local_array(lang::named_storage<T>(), count, 1, where));
}
template <class T>
Slice<T> local(std::int64_t count, std::int64_t width, Location where = Location::here()) {
  static_assert(lang::Traits<T>::vector, "only a Vec has a width");
  return Slice<T>(lang::local_array(lang::named_storage<T>(), count, width, where));
}
Slice<Any> local(DType type, std::int64_t count, Location where = Location::here());
Slice<AnyVec> local(DType type, std::int64_t count, std::int64_t width, Location where = Location::here());

/// A read-only table of comptime data, from any contiguous range, which a device value may index. For a table of
/// structs, name the device's struct as `T`.
template <class T = void, class Values>
auto constant_table(const Values& values, Location where = Location::here()) {
  using Host = std::remove_cvref_t<decltype(*std::data(values))>;
  using Element = std::conditional_t<std::is_void_v<T>, Host, T>;
  static_assert(lang::same_storage<Host, Element>, "the table's values differ from its elements in type or layout");
  if constexpr (lang::storage_of<Element>.is_struct) {
    // Padding is unspecified, and would differ between runs.
    std::string bytes(std::size(values) * sizeof(Host), '\0');
    const auto* source = reinterpret_cast<const char*>(std::data(values));
    auto keep = [&](DType type, std::size_t offset) { lang::copy_scalar(type, source + offset, &bytes[offset]); };
    for (std::size_t end = 0; end < bytes.size();) end = lang::CLayout<Host>::lay_out(end, keep);
    return Slice<const Element>(
        lang::constant_array(lang::storage_of<Element>, bytes.data(), std::size(values), where));
  } else {
    return Slice<const Element>(
        lang::constant_array(lang::storage_of<Element>, std::data(values), std::size(values), where));
  }
}

}  // namespace cubist
