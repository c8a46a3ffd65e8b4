// The types of the IR.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <cubist/dtype.hpp>

namespace cubist::ir {

enum class TypeKind : std::uint8_t {
  Scalar,
  Vector,
  Bytes,
  Array,
  RuntimeArray,
  Pointer,
  Atomic,
  Matrix,
  Barrier,
  BarrierToken,
  TensorMap,
  TensorLayout,
  TensorView,
};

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

enum class MatrixRole : std::uint8_t { A, B, Accumulator };
enum class MatrixLayout : std::uint8_t { Undefined, RowMajor, ColumnMajor };
/// The units over which a matrix is spread.
enum class MatrixScope : std::uint8_t { Plane, Cube };

/// An operand of the product of an m x k matrix A and a k x n matrix B.
struct MatrixInfo {
  MatrixRole role = MatrixRole::A;
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
  MatrixLayout layout = MatrixLayout::Undefined;
  MatrixScope scope = MatrixScope::Plane;

  unsigned rows() const { return role == MatrixRole::B ? k : m; }
  unsigned columns() const { return role == MatrixRole::A ? k : n; }
};

/// The units that arrive at a barrier object.
enum class BarrierLevel : std::uint8_t { Unit, Cube };

inline constexpr unsigned max_tensor_rank = 5;

/// What a read past a tensor's edge gives.
enum class EdgeMode : std::uint8_t { Undefined, Constant, Clamp, Repeat, MirroredRepeat };

struct TensorLayoutInfo {
  unsigned rank = 0;
  EdgeMode edge = EdgeMode::Undefined;
  std::uint32_t constant = 0;  ///< The bits that EdgeMode::Constant gives.
};

struct TensorViewInfo {
  unsigned rank = 0;
  bool has_dimensions = false;
  std::array<std::uint8_t, max_tensor_rank> permutation{};  ///< The first `rank` count.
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
  /// A scalar or vector that only atomic ops touch.
  static Type atomic(Type value);
  static Type matrix(DType scalar, MatrixInfo info);
  static Type barrier(BarrierLevel level);
  /// Names the phase of a barrier in which an arrival took place.
  static Type barrier_token(Type barrier);
  /// A descriptor for tiled copies.
  static Type tensor_map();
  static Type tensor_layout(TensorLayoutInfo info);
  static Type tensor_view(TensorViewInfo info);

  /// Reads the text form. Throws an Error unless all of `text` is one type.
  static Type parse(std::string_view text);
  /// Reads the type that `text` starts with, and moves `text` past it.
  static Type parse_prefix(std::string_view& text);

  static constexpr unsigned max_vector_width = 1024;

  TypeKind kind() const { return node_->kind; }
  /// The scalar at the bottom of a vector, array, pointer, atomic or matrix. A type with none answers u8.
  DType dtype() const { return node_->dtype; }
  Type scalar() const { return dtype(); }
  /// The vector width, looking through arrays, pointers and atomics; 1 for a scalar.
  unsigned width() const { return node_->width; }
  /// What an array holds, looking through pointers. A scalar or vector is its own element.
  Type element() const { return Type(node_->element); }
  /// What a pointer, array, atomic or barrier token directly wraps.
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
  /// Eight for each byte of `size()`, so e2m1 counts as 8 unless it is packed.
  std::uint64_t size_bits() const { return 8 * size(); }
  bool is_sized() const { return size() != 0; }
  /// The values in one scalar: 2 for e2m1x2, else 1.
  unsigned packing_factor() const { return dtype() == DType::E2M1x2 ? 2 : 1; }

  /// How many parts a vector or an array of known length splits into; 0 for other types.
  std::uint64_t part_count() const;
  /// The type of one of those parts. Throws an Error unless `index` is below `part_count()`.
  Type part(std::uint64_t index) const;

  // Each throws an Error for a type of another kind. A token answers for its barrier.
  MatrixInfo matrix_info() const;
  BarrierLevel barrier_level() const;
  TensorLayoutInfo tensor_layout_info() const;
  TensorViewInfo tensor_view_info() const;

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
    std::array<std::uint32_t, 7> parameters{};  ///< The fields of a matrix, barrier or tensor type.
  };
  class Context;

  explicit Type(const Node* node) : node_(node) {}

  const Node* node_ = nullptr;
};

/// The space's name in IR text.
const char* name(Space space);

}  // namespace cubist::ir
