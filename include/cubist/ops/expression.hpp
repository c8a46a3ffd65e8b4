// Lazy tensors: a description of each element, which a kernel computes where it would have loaded it.
#pragma once

#include <optional>
#include <span>

#include <cubist/cubist.hpp>
#include <cubist/ops/types.hpp>

namespace cubist {
/// Deriving from this lets a call on an expression find the operators and functions of `cubist`.
struct TensorLike {};
}  // namespace cubist

namespace cubist::ops {

/// What is known of a vector's components when a kernel is compiled.
enum class Spread : std::uint8_t {
  Same,        ///< All are equal.
  AlignedRun,  ///< Positions that count up by one, from a multiple of the vector's width.
  Run,         ///< Positions that count up by one.
  Unknown,
};

/// What a `Function` is given, inside a kernel.
struct Call {
  /// One for each operand that is not a table, in its `computed_type`. All have the same width.
  std::span<const AnyVec> operands;
  std::span<const Spread> spreads;
  std::span<const Slice<const Any>> tables;
  DType type;
  std::uint64_t parameter;
};

/// Gives one value for each component of the operands, in the call's type or in its `computed_type`. The function's
/// address and its parameter name the compiled kernel, so it must depend on nothing else.
using Function = AnyVec (*)(const Call&);

/// A tensor, or elements that are computed from tensors when an operation reads them. It is cheap to copy, and keeps
/// its buffers alive. Its structure and types are comptime; its shapes, strides and scalars are not.
class Expression : public TensorLike {
public:
  enum class Kind : std::uint8_t { Tensor, Scalar, Position, Table, Apply };

  /// An empty tensor.
  Expression() : type_(DType::F32), shape_{0}, strides_{1} {}
  template <class T>
  Expression(const Tensor<T>& tensor)
      : type_(tensor.type()),
        shape_(tensor.shape()),
        strides_(tensor.strides()),
        offset_(tensor.offset()),
        buffer_(tensor.buffer()) {}

  /// A run-time number, with no axes: `Expression::scalar(cast(2.5, type))`.
  static Expression scalar(const Any& value);
  /// Each element's row-major position. The type is u32 if that holds them, and otherwise u64.
  static Expression position(const Dims& shape);
  /// The same for `offset` plus each coordinate times its stride, which must not be negative for any element.
  static Expression position(const Dims& shape, const Dims& strides, std::int64_t offset = 0);
  /// Stands for values that an operation's own kernel supplies, such as the sums of a product. Other ops refuse it.
  /// The type must not be unsigned.
  static Expression placeholder(DType type, const Dims& shape);
  /// An operand for `apply` that the function indexes for itself. It has no axes.
  static Expression table(AnyBuffer buffer);
  /// `function` of the operands' elements. Throws an Error unless their shapes broadcast.
  static Expression apply(Function function, DType type, std::span<const Expression> operands,
                          std::uint64_t parameter = 0);
  static Expression apply(Function function, DType type, std::initializer_list<Expression> operands,
                          std::uint64_t parameter = 0) {
    return apply(function, type, std::span(operands), parameter);
  }

  DType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  std::size_t rank() const { return shape_.size(); }
  /// The product of the shape.
  std::size_t size() const;
  /// As for a tensor.
  Expression broadcast(const Dims& shape) const;

  /// The same, with a hint that its function takes a vector's components one by one.
  Expression by_components() &&;

  Kind kind() const { return kind_; }
  /// The tensor, if it is nothing more.
  std::optional<AnyTensor> tensor() const;

private:
  friend class Plan;
  friend class Overlap;

  Expression(Kind kind, DType type, const Dims& shape) : kind_(kind), type_(type), shape_(shape) {}
  std::span<const Expression> operands() const { return {operands_.get(), operand_count_}; }

  Kind kind_ = Kind::Tensor;
  DType type_;
  bool is_by_components_ = false;
  std::uint16_t depth_ = 0;
  std::uint16_t operand_count_ = 0;
  Dims shape_;
  Dims strides_;
  std::int64_t offset_ = 0;
  AnyBuffer buffer_;
  std::optional<Any> scalar_;
  Function function_ = nullptr;
  std::uint64_t parameter_ = 0;  ///< Of a position, the greatest.
  std::shared_ptr<const Expression[]> operands_;
};

/// An expression whose element type the compiler knows. `Lazy<any_t>` is one whose type it does not.
template <class T>
class Lazy : public Expression {
public:
  using value_type = T;

  Lazy(const Tensor<T>& tensor) : Expression(tensor) {}
  /// Throws an Error unless `T` is its type.
  explicit Lazy(Expression expression) : Expression(std::move(expression)) {
    if constexpr (ElementType<T>) cubist::detail::check_type(type(), dtype_of<T>);
  }
};

namespace impl {
template <class T>
std::type_identity<T> element_of(const Tensor<T>*);
template <class T>
std::type_identity<T> element_of(const Lazy<T>*);
std::type_identity<any_t> element_of(const Expression*);
}  // namespace impl

/// What an operation reads: a tensor or an expression, typed or not.
template <class X>
concept Input = requires(const X* input) { impl::element_of(input); };

/// Its element type, or `any_t`.
template <Input X>
using ElementOf = typename decltype(impl::element_of(static_cast<const X*>(nullptr)))::type;

/// An operation's result as a `Tensor<T>`, where `T` may be `any_t`.
template <class T>
Tensor<T> typed(AnyTensor tensor) {
  if constexpr (ElementType<T>) {
    return tensor.as<T>();
  } else {
    return tensor;
  }
}

/// Writes the elements to `out`, in one kernel. They are broadcast to its shape and cast to its type. It may overlap
/// the expression's tensors, which are read as they were.
void evaluate(const Queue& queue, const Expression& expression, const AnyTensor& out);
/// The same for several expressions at once, whose outputs have one shape and do not overlap each other.
void evaluate(const Queue& queue, std::span<const Expression> expressions, std::span<const AnyTensor> outs);

/// The elements as a new, contiguous tensor.
AnyTensor evaluate(const Queue& queue, const Expression& expression);
template <Input X>
Tensor<ElementOf<X>> evaluate(const Queue& queue, const X& input) {
  return typed<ElementOf<X>>(evaluate(queue, static_cast<const Expression&>(input)));
}

}  // namespace cubist::ops
