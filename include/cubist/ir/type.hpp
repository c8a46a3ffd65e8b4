// The types of the IR.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <cubist/dtype.hpp>

namespace cubist::ir {

enum class TypeKind : std::uint8_t { Scalar, Vector, Bytes, Array, RuntimeArray, Pointer };

enum class Space : std::uint8_t {
  Global,    ///< A buffer.
  Shared,    ///< One copy for each cube.
  Local,     ///< One copy for each unit.
  Register,  ///< As Local, but updated in place and never split or copied, so asynchronous ops can hold it.
  Constant,  ///< A read-only table.
};

/// The families of scalar types, as bits, so that an op can accept a set of them.
enum TypeClass : std::uint8_t {
  Boolean = 1,
  Signed = 2,
  Unsigned = 4,
  Float = 8,       ///< f16, bf16, flex32, f32 and f64, which have arithmetic.
  Minifloat = 16,  ///< tf32, fp8, fp6 and fp4, which are only stored, converted and compared.
  Complex = 32,
};

/// A handle to a type, interned in one context that lasts as long as the process: equal types have equal handles,
/// which any module and any thread may use. The default handle is "no type".
class Type {
public:
  constexpr Type() = default;
  Type(DType scalar);

  /// Width 1 gives the scalar itself. Throws unless `width` is from 1 to `max_vector_width`.
  static Type vector(DType scalar, unsigned width);
  /// Untyped storage, such as a struct: accesses name a type and an offset inside it. Size 0 means unsized.
  static Type bytes(std::uint64_t size, unsigned alignment);
  static Type array(Type element, std::uint64_t length);
  /// An array whose length arrives with the launch.
  static Type runtime_array(Type element);
  static Type pointer(Type pointee, Space space);

  static constexpr unsigned max_vector_width = 1024;

  TypeKind kind() const { return node_->kind; }
  /// The scalar at the bottom of a vector, array or pointer. Untyped storage answers u8.
  DType dtype() const { return node_->dtype; }
  Type scalar() const { return dtype(); }
  /// The vector width, looking through arrays and pointers; 1 for a scalar.
  unsigned width() const { return node_->width; }
  /// What an array holds, looking through pointers. A scalar or vector is its own element.
  Type element() const { return Type(node_->element); }
  /// What a pointer or array directly wraps.
  Type inner() const { return Type(node_->inner); }
  /// An array's length.
  std::uint64_t length() const { return node_->length; }
  /// A pointer's space.
  Space space() const { return node_->space; }
  /// Bytes in memory; 0 when unsized.
  std::uint64_t size() const { return node_->size; }
  unsigned alignment() const { return node_->alignment; }
  /// The value bits of one scalar: 1 for bool, 4 for e2m1, else 8 for each byte.
  unsigned scalar_bits() const { return node_->scalar_bits; }

  /// Whether this is a scalar or a vector.
  bool is_value() const { return kind() <= TypeKind::Vector; }
  bool is_vector() const { return kind() == TypeKind::Vector; }
  bool is_pointer() const { return kind() == TypeKind::Pointer; }
  /// Whether this is a scalar or vector of one of `classes`, a set of TypeClass bits.
  bool is(unsigned classes) const { return is_value() && (node_->type_class & classes) != 0; }
  bool is_bool() const { return is(Boolean); }
  bool is_integer() const { return is(Signed | Unsigned); }
  bool is_signed() const { return is(Signed); }
  bool is_float() const { return is(Float); }

  /// The same width with another scalar, and the same scalar at another width.
  Type with(DType scalar) const { return vector(scalar, width()); }
  Type with_width(unsigned new_width) const { return vector(dtype(), new_width); }
  /// The integer type of the same width and scalar size.
  Type as_unsigned() const;
  Type as_signed() const;

  /// The text form, which the IR parser reads back: `f32x4`, `ptr<shared, [32 x f32]>`.
  std::string text() const;

  explicit operator bool() const { return node_ != nullptr; }
  friend bool operator==(Type, Type) = default;
  /// Equal for equal types within one process.
  std::size_t hash() const { return reinterpret_cast<std::uintptr_t>(node_) / alignof(Node); }

private:
  struct Node {
    TypeKind kind = TypeKind::Scalar;
    DType dtype = DType::U8;
    std::uint8_t type_class = 0;
    Space space = Space::Global;
    unsigned width = 1;
    unsigned scalar_bits = 8;
    unsigned alignment = 1;
    std::uint64_t size = 0;
    std::uint64_t length = 0;
    const Node* inner = nullptr;
    const Node* element = nullptr;
  };
  class Context;

  explicit Type(const Node* node) : node_(node) {}

  const Node* node_ = nullptr;
};

/// The space's name in IR text.
const char* name(Space space);

}  // namespace cubist::ir
