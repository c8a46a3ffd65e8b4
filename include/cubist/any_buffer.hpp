// Memory whose element type is known only at run time.
#pragma once

#include <cubist/buffer.hpp>
#include <cubist/dtype.hpp>

namespace cubist {

/// Stands for an element type that each object carries as a `DType`.
struct any_t;

/// The bytes of one element in memory.
std::size_t element_bytes(DType type);

namespace detail {
/// Throws an Error, with both names, unless the types are the same.
void check_type(DType actual, DType wanted);
}  // namespace detail

/// A buffer of any element type. Each `Buffer` of numbers converts to one, and shares its memory with it.
template <>
class Buffer<any_t> {
public:
  using value_type = any_t;

  /// Empty, of f32.
  Buffer() = default;
  template <ElementType T>
  Buffer(const Buffer<T>& typed) : memory_(typed.memory()), type_(dtype_of<T>), element_bytes_(sizeof(T)) {}
  /// Throws an Error unless the bytes are whole elements, and aligned for them.
  Buffer(const Buffer<std::byte>& bytes, DType type);

  DType type() const { return type_; }
  std::size_t size() const { return memory_.bytes / element_bytes_; }
  std::size_t size_bytes() const { return memory_.bytes; }
  bool empty() const { return memory_.bytes == 0; }
  /// The `count` elements from `offset` on.
  Buffer slice(std::size_t offset, std::size_t count) const;

  /// Throws an Error unless `T` is its type.
  template <ElementType T>
  Buffer<T> as() const {
    detail::check_type(type_, dtype_of<T>);
    return Buffer<T>(memory_);
  }
  /// For a queue to read, write or copy.
  Buffer<std::byte> bytes() const { return Buffer<std::byte>(memory_); }

  const detail::Memory& memory() const { return memory_; }

private:
  detail::Memory memory_;
  DType type_ = DType::F32;
  std::uint8_t element_bytes_ = sizeof(float);
};

using AnyBuffer = Buffer<any_t>;

/// The element type of a buffer of numbers.
template <ElementType T>
DType type_of(const Buffer<T>&) {
  return dtype_of<T>;
}
inline DType type_of(const AnyBuffer& buffer) { return buffer.type(); }

}  // namespace cubist
