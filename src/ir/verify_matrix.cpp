// The rules of the matrix ops and of asynchronous work. Users meet these messages, so they give the numbers.
#include "ir/matrix.hpp"
#include "support/fail.hpp"

namespace cubist::ir {
namespace {

bool is_fp8(DType type) { return type == DType::E4M3 || type == DType::E5M2; }
bool is_byte_float(DType type) {
  return is_fp8(type) || type == DType::E3M2 || type == DType::E2M3 || type == DType::E2M1;
}
bool is_byte_integer(DType type) { return type == DType::I8 || type == DType::U8; }

bool multiplies(DType a, DType b, DType sum) {
  using enum DType;
  if (sum == I32) return is_byte_integer(a) && is_byte_integer(b);
  if (sum == F16 || sum == F64) return a == sum && b == sum;
  if (sum != F32) return false;
  return a == b ? a == F16 || a == BF16 || a == TF32 || a == F32 || a == E2M1x2 || is_byte_float(a)
                : is_byte_float(a) && is_byte_float(b);
}

class Rules {
public:
  Rules(const Op& op, const LaunchFacts& facts) : op_(op), facts_(facts), shares_(shares_of(facts.plane_size)) {}

  void verify() const {
    if (is_matrix_op(op_.code)) {
      require(facts_.plane_size >= 8, "needs planes of at least 8 units, not {}", facts_.plane_size);
      whole_cubes(std::min(facts_.plane_size, fragment_lanes));
    }
    switch (op_.code) {
    case Opcode::Mma: return mma(3);
    case Opcode::MmaScaled: return mma_scaled();
    case Opcode::LoadMatrix: return blocks(2, op_.result()->type);
    case Opcode::StoreMatrix: return blocks(3, op_.operands.empty() ? Type() : op_.operands.back()->type);
    case Opcode::BarrierArrive: require(op_.result()->type == DType::U64, "gives a u64"); [[fallthrough]];
    case Opcode::BarrierInit:
    case Opcode::BarrierArriveAt:
    case Opcode::BarrierExpect:
    case Opcode::BarrierTrack: return barrier(0);
    case Opcode::BarrierWait:
      require(type(2) == DType::U32 || type(2) == DType::U64, "takes a u32 parity or a u64 token");
      return barrier(0);
    case Opcode::CopyAsync: return copy_async();
    case Opcode::BulkLoad: barrier(5); return copy(Space::Shared, Space::Global);
    case Opcode::BulkStore: return copy(Space::Global, Space::Shared);
    case Opcode::TensorMap: return tensor_map();
    case Opcode::TensorLoad:
    case Opcode::TensorStore: return tensor_copy();
    case Opcode::WarpgroupFence: return whole_cubes(warpgroup_units);
    case Opcode::WarpgroupMma: return warpgroup_mma();
    case Opcode::SetRegisters: return set_registers();
    case Opcode::SyncUnits: return whole_cubes(facts_.plane_size);
    case Opcode::Cluster: return cluster();
    default: return;
    }
  }

private:
  template <class... Args>
  void require(bool holds, fmt::format_string<const Args&...> rule, const Args&... args) const {
    if (!holds) fail_at(op_.location, "{} {}", op_.info().name, fmt::vformat(rule, fmt::make_format_args(args...)));
  }

  Type type(std::size_t operand) const { return op_.operands[operand]->type; }
  void operand_count(std::size_t count) const { require(op_.operands.size() == count, "takes {} operands", count); }

  void whole_cubes(unsigned multiple) const {
    require(facts_.units.count() % multiple == 0, "needs cubes of a multiple of {} units, not {}", multiple,
            facts_.units.count());
  }

  void value(std::size_t operand, Type wanted, std::string_view what) const {
    if (type(operand) != wanted) require(false, "takes {} as {}, not {}", what, wanted.text(), type(operand).text());
  }

  void memory(std::size_t operand, Space space) const {
    require(type(operand).is_pointer() && type(operand).element().kind() == TypeKind::Scalar,
            "needs arrays of scalars");
    require(type(operand).space() == space, "needs {} memory where it has {}", name(space),
            name(type(operand).space()));
  }

  void index(std::size_t operand) const {
    require(type(operand) == DType::U32 || type(operand) == DType::U64, "needs an index after each memory");
  }

  void place(std::size_t operand, Space space) const {
    memory(operand, space);
    index(operand + 1);
  }

  void barrier(std::size_t operand) const {
    const Type array = type(operand);
    require(array.is_pointer() && array.space() == Space::Shared && array.element().kind() == TypeKind::Barrier,
            "needs a shared array of barriers");
    index(operand + 1);
  }

  void fragment(std::size_t operand, MatrixRole role, std::string_view what) const {
    const DType scalar = type(operand).dtype();
    value(operand, Type::vector(scalar, FragmentLayout(role, scalar).size() * shares_), what);
  }

  void product(DType a, DType b, DType sum, bool allowed = true) const {
    require(allowed && multiplies(a, b, sum), "cannot multiply {} by {} into {}", name(a), name(b), name(sum));
  }

  void mma(std::size_t operands) const {
    operand_count(operands);
    product(type(0).dtype(), type(1).dtype(), type(2).dtype());
    fragment(0, MatrixRole::A, "a");
    fragment(1, MatrixRole::B, "b");
    fragment(2, MatrixRole::Accumulator, "c");
    require(op_.result()->type == type(2), "gives the type of c");
  }

  void mma_scaled() const {
    mma(5);
    const bool pairs = type(0).dtype() == DType::E2M1x2;
    require(pairs || is_byte_float(type(0).dtype()), "takes floats of 8, 6 or 4 bits, not {}", name(type(0).dtype()));
    const Type scales = pairs && type(3).dtype() == DType::E4M3 ? Type::vector(DType::E4M3, 4 * shares_)
                                                                : Type::vector(DType::UE8M0, (pairs ? 2 : 1) * shares_);
    value(3, scales, "a's scales");
    value(4, scales, "b's scales");
  }

  void blocks(std::size_t operands, Type values) const {
    operand_count(operands);
    memory(0, Space::Shared);
    value(1, Type::vector(DType::U32, shares_), "its indices");
    const std::uint64_t size = values.scalar().size();
    require(values.is(Data) && values.dtype() == type(0).dtype() && size <= 4,
            "moves its memory's own numbers, of at most 4 bytes");
    require(op_.attributes[0] == 0 || size == 2, "transposes only 16-bit numbers, not {}", name(values.dtype()));
    const std::uint64_t block = std::uint64_t{4} * shares_;
    require(values.size() == block || values.size() == 2 * block || values.size() == 4 * block,
            "moves 1, 2 or 4 blocks of {} bytes in each lane, not {} bytes", block, values.size());
  }

  void copy(Space to, Space from) const {
    place(0, to);
    place(2, from);
    require(type(0).dtype() == type(2).dtype(), "cannot copy {} to {}", name(type(2).dtype()), name(type(0).dtype()));
  }

  void copy_async() const {
    const std::int64_t bytes = op_.attributes[0];
    require(bytes == 4 || bytes == 8 || bytes == 16, "copies 4, 8 or 16 bytes, not {}", bytes);
    copy(Space::Shared, Space::Global);
  }

  void tensor_map() const {
    const std::optional<TensorMapLayout> layout = TensorMapLayout::read(op_.attributes);
    require(layout && op_.result()->type == Type::tensor_map(), "needs a layout, and gives a tensor_map");
    operand_count(1 + 2 * layout->axes.size());
    memory(0, Space::Global);
    const std::string fault = layout->fault(type(0).dtype());
    if (!fault.empty()) fail_at(op_.location, "{}", fault);
    for (std::size_t i = 0; i < op_.operands.size(); ++i) {
      const Block* home = op_.operands[i]->block;
      require(home && !home->owner && (i == 0 || type(i) == DType::U64), "is made of the kernel's own parameters");
    }
  }

  void tensor_copy() const {
    const Op* map = op_.operands.empty() ? nullptr : op_.operands[0]->from(Opcode::TensorMap);
    require(map != nullptr, "needs a tensor map");
    const TensorMapLayout layout = *TensorMapLayout::read(map->attributes);
    const bool loads = op_.code == Opcode::TensorLoad;
    require(loads || layout.pixels == 0, "cannot use an im2col map");
    const std::size_t first = loads ? 6 : 3;
    const std::size_t count = layout.axes.size() + (layout.pixels == 0 ? 0 : layout.axes.size() - 2);
    require(op_.operands.size() == first + count, "needs {} coordinates for this map", count);
    place(1, Space::Shared);
    const DType scalar = map->operands[0]->type.dtype();
    require(type(1).dtype() == scalar, "has a map of {} and memory of {}", name(scalar), name(type(1).dtype()));
    if (loads) {
      barrier(3);
      value(5, DType::U32, "its mask");
    }
    for (std::size_t i = first; i < op_.operands.size(); ++i) value(i, DType::I32, "a coordinate");
  }

  void shared_operand(std::size_t operand, std::int64_t swizzle, std::int64_t panel) const {
    place(operand, Space::Shared);
    require(swizzle == 32 || swizzle == 64 || swizzle == 128, "needs a swizzle of 32, 64 or 128 bytes, not {}",
            swizzle);
    require(panel % (8 * swizzle) == 0 && panel < (1 << 18), "cannot have panels {} bytes apart", panel);
    require(panel == 0 || type(operand).scalar().size() == 2,
            "needs {} to be contiguous along k: only 16-bit numbers may be the other way round",
            name(type(operand).dtype()));
  }

  void warpgroup_mma() const {
    whole_cubes(warpgroup_units);
    require(facts_.plane_size == fragment_lanes, "needs planes of 32 units");
    if (op_.operands.size() != 5) operand_count(6);
    memory(0, Space::Register);
    require(op_.operands[0]->from(Opcode::Alloc) != nullptr, "needs an accumulator of its own function");
    value(1, DType::Bool, "whether to add");
    shared_operand(2, op_.attributes[2], op_.attributes[3]);
    if (op_.operands.size() == 6) {
      shared_operand(4, op_.attributes[0], op_.attributes[1]);
    } else {
      fragment(4, MatrixRole::A, "a");
    }
    using enum DType;
    const DType a = type(4).dtype();
    const DType b = type(2).dtype();
    const DType sum = type(0).dtype();
    const bool is_wide_float = a == F16 || a == BF16 || a == TF32;
    product(a, b, sum, sum == I32 ? a == b : sum == F32 && (is_wide_float || (is_fp8(a) && is_fp8(b))));
    const std::uint64_t columns = 2 * type(0).inner().length();
    const unsigned step = sum == I32 && columns > 32 ? 16 : 8;
    require(columns % step == 0 && columns <= 256, "has up to 256 columns, in multiples of {}, not {}", step, columns);
  }

  void set_registers() const {
    whole_cubes(warpgroup_units);
    const std::int64_t count = op_.attributes[0];
    require(count >= 24 && count <= 256 && count % 8 == 0, "takes a multiple of 8 from 24 to 256, not {}", count);
  }

  void cluster() const {
    require(!op_.parent->owner, "must be in the kernel itself, outside any branch or loop");
    for (const Op* other = op_.previous; other; other = other->previous) {
      require(other->code != Opcode::Cluster, "may be declared only once");
    }
    const Dim3 shape{op_.attributes[0], op_.attributes[1], op_.attributes[2]};
    require(std::max({shape.x, shape.y, shape.z}) <= 8 && shape.count() >= 1 && shape.count() <= 8,
            "has 1 to 8 cubes, not {} x {} x {}", shape.x, shape.y, shape.z);
  }

  const Op& op_;
  const LaunchFacts& facts_;
  unsigned shares_;
};

}  // namespace

void verify_matrix_or_async(const Op& op, const LaunchFacts& facts) { Rules(op, facts).verify(); }

}  // namespace cubist::ir
