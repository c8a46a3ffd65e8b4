// Lays several tensors and expressions over one shape, and makes the arguments with which a kernel walks them.
//
//   Plan plan(x.shape());
//   const Plan::Source in = plan.read(x);
//   const std::size_t to = plan.write(sums);  // Its reduced axes have extent 1, and so get a stride of 0.
//   const Group rows = plan.group(~reduced), columns = plan.group(reduced);
//   const unsigned width = plan.whole_width(columns, plan.best_width(device));
//   launch<sum_rows>(queue, grid, plan.reader(in, columns, width), plan.writer(to, rows, 1), plan.axes(rows),
//                    plan.axes(columns));
//
//   void sum_rows(const Reader& in, const Writer& out, const Axes& rows, const Axes& columns) {
//     const Offsets row = rows.offsets(cube_pos());
//     for (auto i : range(0, columns.count(), in.width())) sum += in.read(row + columns.offsets(i), DType::F32);
//     out.write(row, vector_sum(sum));
//   }
#pragma once

#include "ops/common.hpp"
#include "ops/reader.hpp"

namespace cubist::ops {

/// A set of a plan's operands: bit i stands for operand i.
using OperandSet = std::uint32_t;
inline constexpr OperandSet all_operands = ~OperandSet{0};

/// Some of a plan's axes, outermost first, with those of extent 1 dropped and neighbours merged where every operand
/// allows. It has at least one.
struct Group {
  Dims extents;
  /// For each, the plan's axis that gives its strides.
  std::array<std::uint8_t, Dims::max_rank> axes{};
  /// For each, the set of the plan's axes that were merged into it.
  std::array<std::uint8_t, Dims::max_rank> members{};

  std::size_t rank() const { return extents.size(); }
  std::int64_t count() const { return element_count(extents); }
  std::int64_t last_extent() const { return extents[rank() - 1]; }
  std::size_t last_axis() const { return axes[rank() - 1]; }

  /// The axes from `first` up to `end`, as a group.
  Group part(std::size_t first, std::size_t end) const;
  /// All axes but one.
  Group without(std::size_t axis) const;
};

/// Where along a group's last axis a kernel starts its vectors.
enum class Starts : std::uint8_t {
  AtMultiples,  ///< Of the width.
  Anywhere,
  WhereAligned,  ///< The kernel sees to it that they are aligned in each tensor that steps by one.
};

/// It allocates nothing, and refers to the expressions and tensors that it is given, which must outlive it. Add them
/// all before asking for a group. The shape must not be empty.
class Plan {
public:
  /// A tensor or a position, broadcast to the plan's shape.
  struct Operand {
    const AnyBuffer* buffer;  ///< Null for a position.
    DType type;
    bool is_output;
    std::int64_t offset;
    std::uint64_t greatest;  ///< Of a position.
    /// 0 where the extent is 1. The one past the last axis stands for a group that has none.
    std::array<std::int64_t, Dims::max_rank + 1> strides;
  };
  /// What one reader reads.
  struct Source {
    std::size_t first_operand, end_operand, first_step, end_step, first_scalar, first_table;
  };

  explicit Plan(const Dims& shape) : shape_(shape) {}

  // These broadcast to the plan's shape, and throw an Error if they cannot.

  Source read(const Expression& input) { return read(std::span(&input, 1)); }
  /// Several expressions for one reader, which loads each tensor once.
  Source read(std::span<const Expression> inputs);
  /// Returns the operand's number.
  std::size_t write(const AnyTensor& out);
  void read(Expression&&) = delete;
  void write(AnyTensor&&) = delete;

  const Dims& shape() const { return shape_; }
  std::span<const Operand> operands() const { return {operands_.begin(), operands_.end()}; }
  /// Whether a function takes components one by one, so that on a CPU only lanes make it a vector op.
  bool prefers_lanes() const { return prefers_lanes_; }
  /// The operand that covers the most memory; the first, of equals.
  std::size_t heaviest() const;
  /// The bytes of an operand's distinct elements.
  std::int64_t bytes_of(std::size_t operand) const;
  /// An operand's stride along a group's last axis.
  std::int64_t stride(std::size_t operand, const Group& group) const {
    return operands_[operand].strides[group.last_axis()];
  }

  /// Turns each of these axes round, for all operands, if `leader` steps backward along it.
  void face_forward(AxisSet axes, std::size_t leader);
  /// The axes in the order of the leader's memory, so that the last has its shortest stride.
  Group group(AxisSet axes, std::size_t leader) const;
  Group group(AxisSet axes) const { return group(axes, heaviest()); }
  /// The axes in their own order, so that a position in the group is the row-major one.
  Group group_in_order(AxisSet axes) const;
  /// Two groups of one axis as a single axis, if it is one for these operands.
  std::optional<Group> joined(const Group& outer, const Group& inner, OperandSet operands) const;

  /// How many of the widest tensor elements fill the device's widest load.
  unsigned best_width(const Device& device) const;
  /// The widest power of two up to `most` at which each vector along the group's last axis is one aligned access, in
  /// each tensor that is contiguous along it. A row may have a tail.
  unsigned aligned_width(const Group& group, unsigned most, OperandSet operands = all_operands) const;
  /// The same, but it also divides the last extent, so that there are no tails.
  unsigned whole_width(const Group& group, unsigned most, OperandSet operands = all_operands) const;

  // The kernel's arguments. Any power of two will do for a width: a tensor that is not aligned for it costs nothing
  // more on a CPU, and an access for each component on a GPU, as one that is not contiguous does on both.

  Axes axes(const Group& group) const;
  Reader reader(const Source& source, const Group& group, unsigned width, Starts starts = Starts::AtMultiples) const;
  Writer writer(std::size_t operand, const Group& group, unsigned width, Starts starts = Starts::AtMultiples) const;

private:
  Operand laid(const Dims& shape, const Dims& strides, std::int64_t offset, DType type) const;
  std::size_t add(const Operand& operand);
  void add(const Expression& part, const Source& source);
  void add(const Step& step, const Expression* operands = nullptr);
  Group merged(std::span<const std::uint8_t> axes) const;
  /// The widest power of two up to `most` at which the operand's vectors are aligned, if it steps by 1 or -1.
  unsigned alignment(const Operand& operand, const Group& group, unsigned most) const;
  Placing placing(std::size_t operand, const Group& group, unsigned width, Starts starts) const;

  Dims shape_;
  bool prefers_lanes_ = false;
  InlineVector<Operand, max_operands> operands_;
  InlineVector<const Any*, max_scalars> scalars_;
  InlineVector<const AnyBuffer*, max_tables> tables_;
  InlineVector<Step, max_steps> steps_;
  /// For each step that applies a function, its operands, by which a shared part is known again.
  InlineVector<const Expression*, max_steps> applied_to_;
};

}  // namespace cubist::ops
