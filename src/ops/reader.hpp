// How a kernel walks its tensors. A `Plan` makes these arguments on the host; plan.hpp has an example.
#pragma once

#include <array>
#include <vector>

#include <cubist/ops/expression.hpp>

#include "ops/inline_vector.hpp"

namespace cubist::ops {

/// The most that one kernel takes. An operand is a tensor or a position.
inline constexpr std::size_t max_operands = 32, max_scalars = 64, max_tables = 8, max_steps = 256;

[[noreturn]] void refuse_large_expression(std::size_t limit, std::string_view what);

/// One distance, in elements, for each operand of the plan. Sums wrap, so a distance may be negative. Only those that
/// a kernel goes on to use cost anything.
class Offsets {
public:
  explicit Offsets(std::vector<Index> each) : each_(std::move(each)) {}
  Offsets(const Offsets&) = default;
  /// Assigns on the device, as for an Index.
  Offsets& operator=(const Offsets& other);
  Offsets& operator+=(const Offsets& other) { return *this = *this + other; }
  ~Offsets() = default;

  const Index& operator[](std::size_t operand) const { return each_[operand]; }
  Index& operator[](std::size_t operand) { return each_[operand]; }

  friend Offsets operator+(const Offsets& a, const Offsets& b);
  friend Offsets operator*(const Offsets& a, const Index& times);

private:
  std::vector<Index> each_;
};

/// A group of axes, outermost first; there is at least one. Their number is comptime, and so is whether each operand
/// stands still, or steps by one, through the last axis or through the whole group.
class Axes {
public:
  std::size_t rank() const { return extents_.size(); }
  Index extent(std::size_t axis) const { return extents_[axis]; }
  /// The product of the extents.
  Index count() const { return count_; }

  /// Of the element with this row-major position in the group. It costs one fast division for each axis but one.
  Offsets offsets(const Index& position) const;
  /// One step along an axis.
  Offsets stride(std::size_t axis) const;
  /// One step along the last axis.
  Offsets stride() const { return stride(rank() - 1); }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(count_);
    visit(extents_);
    visit(divisors_);
    visit(paces_);
    visit(strides_);
  }

private:
  friend class Plan;

  /// How an operand steps. The first two hold through the group, and the others through its last axis.
  enum class Pace : std::uint8_t { Constant, Dense, Zero, One, MinusOne, Other };
  /// How many of its strides are run-time values: those of its outermost axes.
  static std::size_t given_strides(Pace pace, std::size_t rank) {
    return pace <= Pace::Dense ? 0 : pace == Pace::Other ? rank : rank - 1;
  }

  Index count_;
  InlineVector<Index, Dims::max_rank> extents_;
  /// For each axis but the first; none if an extent is too large for one.
  InlineVector<FastDivisor, Dims::max_rank> divisors_;
  InlineVector<Pace, max_operands> paces_;
  InlineVector<U64, max_operands * Dims::max_rank> strides_;
};

/// Where the components of an operand's vectors are.
struct Placing {
  /// `Reversed` and `Backward` are `Aligned` and `Unaligned` with a stride of -1. `Alternate` has a stride of 2.
  enum class Kind : std::uint8_t { Same, Aligned, Unaligned, Reversed, Backward, Alternate, Strided };

  Index first;
  U64 stride;  ///< Between components.
  std::uint8_t operand;
  Kind kind;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(first);
    if (kind == Kind::Strided) visit(stride);
    visit(static_cast<std::uint16_t>(operand << 8 | static_cast<unsigned>(kind)));
  }

  /// The position of a vector's component.
  Index at(const Offsets& offsets, unsigned component = 0) const;
};

/// One part of an expression, in postfix order.
struct Step {
  enum class Kind : std::uint8_t { Leaf, Scalar, Table, Apply, Repeat };

  Kind kind;
  DType type;
  /// Which leaf, scalar, table or earlier step; or how many operands a function takes.
  std::uint16_t number;
  Function function = nullptr;
  std::uint64_t parameter = 0;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::bit_cast<std::uint32_t>(std::array{
        static_cast<std::uint16_t>(static_cast<unsigned>(kind) << 8 | static_cast<unsigned>(type)), number}));
    if (kind != Kind::Apply) return;
    visit(function);
    visit(parameter);
  }
};

/// Gives an expression's values. A vector is `width()` neighbours along the last axis of the group that the reader was
/// made for, and starts where its `Starts` says. Each element that is read must exist: there are no
/// bounds checks, except on the `check` device.
class Reader {
public:
  unsigned width() const { return width_; }
  /// The expression's own type.
  DType type() const { return steps_[steps_.size() - 1].type; }

  /// The vector that starts at these offsets. With a type, narrow floats are not rounded to their own on the way.
  AnyVec read(const Offsets& offsets) const { return read(offsets, type()); }
  AnyVec read(const Offsets& offsets, DType type) const;
  /// One element, at any place.
  Any read_one(const Offsets& offsets) const { return read_one(offsets, type()); }
  Any read_one(const Offsets& offsets, DType type) const;
  /// The first `count` components of a vector, for a row's tail. The others are `fill`, whose type all have.
  AnyVec read_first(const Offsets& offsets, const Index& count, const Any& fill) const;

  // A read is these two steps, which a kernel may take apart: to start many loads early, or to stage some.

  /// A leaf is a tensor or a position.
  std::size_t leaf_count() const { return leaves_.size(); }
  std::size_t operand_of(std::size_t leaf) const { return leaves_[leaf].placing.operand; }
  DType type_of(std::size_t leaf) const { return leaves_[leaf].type; }
  /// Whether the kernel is to supply the leaf's values itself. A position's type is unsigned, and no placeholder's is.
  bool is_placeholder(std::size_t leaf) const { return !leaves_[leaf].data && !is_unsigned(type_of(leaf)); }
  /// `width` is `width()` or 1. The vector has one component if all would be the same.
  AnyVec load(std::size_t leaf, const Offsets& offsets, unsigned width) const;
  std::vector<AnyVec> load(const Offsets& offsets, unsigned width) const;
  /// The value of each of the reader's expressions, in its type or its `computed_type`.
  std::vector<AnyVec> compute(const std::vector<AnyVec>& loaded, unsigned width) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(width_);
    visit(leaves_);
    visit(scalars_);
    visit(tables_);
    visit(steps_);
  }

private:
  friend class Plan;

  struct Leaf {
    Placing placing;
    DType type;
    std::optional<Slice<const Any>> data;
    /// Of a position, which has no data: the greatest, so that the launch makes an Index wide enough.
    std::optional<Index> greatest;

    template <class Visit>
    void for_each_field(Visit visit) const {
      visit(placing);
      visit(data);
      if (data) return;
      visit(type);
      visit(*greatest);
    }
  };

  unsigned width_ = 1;
  InlineVector<Leaf, max_operands> leaves_;
  InlineVector<Any, max_scalars> scalars_;
  InlineVector<Slice<const Any>, max_tables> tables_;
  InlineVector<Step, max_steps> steps_;
};

/// Stores to an output, as a `Reader` loads. Values are cast to its type.
class Writer {
public:
  unsigned width() const { return width_; }
  DType type() const { return data_.type(); }

  /// A vector of `width()`, or one element at any place.
  void write(const Offsets& offsets, const AnyVec& values) const;
  /// The first `count` components of a vector.
  void write_first(const Offsets& offsets, const Index& count, const AnyVec& values) const;
  /// Adds an aligned vector of `width()`, or one element at any place.
  void add_atomically(const Offsets& offsets, const AnyVec& values) const;
  /// The offsets, with this output's moved on.
  Offsets moved(const Offsets& offsets, const Index& distance) const;
  /// The element itself.
  Any& operator[](const Offsets& offsets) const { return data_[placing_.at(offsets)]; }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(data_);
    visit(placing_);
    visit(width_);
  }

private:
  friend class Plan;

  Writer(const AnyBuffer& buffer, const Placing& placing, unsigned width)
      : data_(buffer), placing_(placing), width_(width) {}

  Slice<Any> data_;
  Placing placing_;
  unsigned width_;
};

/// A vector of this width, or of one component that is then repeated.
AnyVec widened(const AnyVec& values, unsigned width);
/// `width` neighbours in memory, from any position on.
AnyVec load_run(const Slice<const Any>& data, const Index& first, unsigned width);

}  // namespace cubist::ops
