#include "targets/llvm/memory.hpp"

#include <algorithm>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "targets/llvm/lanes.hpp"
#include "targets/llvm/pure_ops.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

/// Local arrays up to this size go on the stack, where LLVM can turn them into registers.
constexpr std::uint64_t stack_budget = std::uint64_t{16} * 1024;

struct Root {
  const ir::Value* value;
  std::int64_t offset;
};

Root root_and_offset(const ir::Value& pointer) {
  Root root{&pointer, 0};
  while (const ir::Op* view = root.value->from(Opcode::View))
    root = {view->operands[0], root.offset + view->attributes[0]};
  return root;
}

struct Usage {
  std::vector<const ir::Op*> allocs;
  /// By root: the size of all its accesses, if they have one size and fall on multiples of it, or else 0.
  std::unordered_map<const ir::Value*, std::uint64_t> granules;
  std::uint64_t widest_access = 0;
  bool has_barrier = false;
};

Usage find_usage(const ir::Function& function) {
  Usage usage;
  walk(function, [&](const ir::Op& op) {
    if (op.code == Opcode::Alloc) usage.allocs.push_back(&op);
    usage.has_barrier |= op.code == Opcode::SyncCube;
    if (!op.has(ir::Access)) return;
    const Root root = root_and_offset(*op.memory());
    const std::uint64_t size = passes::accessed_type(op).size();
    usage.widest_access = std::max(usage.widest_access, size);
    const bool fits = (root.offset + op.offset()) % static_cast<std::int64_t>(size) == 0 &&
                      op.memory()->type.element().size() % size == 0;
    std::uint64_t& granule = usage.granules.try_emplace(root.value, size).first->second;
    if (!fits || granule != size) granule = 0;
  });
  return usage;
}

/// Whether the value is made of uniform values and quotients, as a row number is, so that a gang mostly has just one.
bool changes_seldom(const Shapes& shapes, const ir::Value& value, unsigned depth) {
  if (shapes.of(value).is_uniform()) return true;
  if (!value.op || value.op->operands.empty() || value.op->has(ir::HasRegions) || depth == 0) return false;
  const ir::Op& op = *value.op;
  return op.code == Opcode::Div || op.code == Opcode::ShiftRight ||
         std::ranges::all_of(op.operands,
                             [&](const ir::Value* operand) { return changes_seldom(shapes, *operand, depth - 1); });
}

}  // namespace

Arrays::Arrays(Frame& frame, const ir::Function& function) {
  Assembly& assembly = frame.assembly;
  Usage usage = find_usage(function);
  const std::uint64_t margin = usage.widest_access * (frame.lanes() - 1);
  std::uint64_t stack_bytes = 0;
  const auto in_scratch = [&](std::uint64_t bytes) {
    return frame.out.advance(frame.scratch, assembly.reserve(bytes));
  };
  for (const ir::Op* alloc : usage.allocs) {
    const ir::Type pointer = alloc->result()->type;
    const std::uint64_t bytes = pointer.inner().size();
    Array& array = arrays_[alloc->result()];
    array.tag = assembly.globals.new_tag();
    if (pointer.space() == ir::Space::Constant) {
      array.address = assembly.globals.table(alloc->text);
    } else if (pointer.space() == ir::Space::Shared) {
      assembly.reserve(margin);
      array.address = in_scratch(bytes);
      array.has_margins = true;
      assembly.reserve(margin);
    } else {
      const std::uint64_t granule = usage.granules[alloc->result()];
      const std::uint64_t gang_bytes = bytes * frame.lanes();
      array.scale = granule != 0 ? frame.lanes() : 1;
      array.lane_step = granule != 0 ? granule : bytes;
      if (usage.has_barrier && assembly.gangs.count() > 1) {
        array.gang_step = gang_bytes;
        array.address = in_scratch(gang_bytes * assembly.gangs.count());
      } else if (stack_bytes + gang_bytes <= stack_budget) {
        stack_bytes += gang_bytes;
        array.address = frame.out.instruction(Type::pointer(), "alloca [", gang_bytes, " x i8], align 64");
      } else {
        array.address = in_scratch(gang_bytes);
      }
    }
  }
}

Array Arrays::view(Frame& frame, const ir::Value& pointer, std::int64_t offset) const {
  const Root root = root_and_offset(pointer);
  Array array = arrays_.at(root.value);
  if (array.gang_step != 0) array.address = frame.out.advance(array.address, frame.gang(), array.gang_step);
  array.address = frame.out.advance(array.address, (root.offset + offset) * static_cast<std::int64_t>(array.scale));
  return array;
}

Reg Arrays::misalignment(Frame& frame, const ir::Value& pointer) const {
  const Root root = root_and_offset(pointer);
  const Reg start = frame.out.cast("ptrtoint", arrays_.at(root.value).address, i32);
  return frame.out.binary("and", frame.out.binary("add", start, static_cast<std::uint64_t>(root.offset)), 3);
}

Access::Access(Frame& frame, const Arrays& arrays, const ir::Op& op)
    : frame_(frame),
      op_(op),
      array_(arrays.view(frame, *op.memory(), op.offset())),
      unit_(stored_type(type_of(passes::accessed_type(op)))),
      step_(op.memory()->type.element().size() * array_.scale),
      is_short_(op.memory()->type.space() == ir::Space::Global ? !frame.assembly.facts.wide_index
                                                               : op.memory()->type.inner().length() < 1U << 31) {
  const Shape index = frame.shapes.of(*op.index());
  // A 32-bit index into a long buffer could wrap between two lanes that are both in bounds.
  const bool may_wrap = !is_short_ && op.index()->type.scalar_bits() == 32;
  const bool is_near = index.stride > -(1 << 16) && index.stride < 1 << 16;
  if (frame.lanes() == 1) {
    stride_ = 0;
  } else if (index.is_uniform() || (index.is_scalar() && is_near && !may_wrap)) {
    stride_ = index.stride * static_cast<std::int64_t>(step_) + static_cast<std::int64_t>(array_.lane_step);
  }
}

Reg Access::wide_index(const ir::Value& index) const {
  return frame_.out.resize(frame_.wide(index), is_short_ ? 32 : 64);
}

const ir::Value& Access::varying_part() const {
  const ir::Value* part = op_.index();
  while (const ir::Op* sum = is_short_ ? part->from(Opcode::Add) : nullptr) {
    const unsigned varying = frame_.shapes.of(*sum->operands[0]).is_uniform() ? 1 : 0;
    if (!frame_.shapes.of(*sum->operands[1 - varying]).is_uniform()) break;
    part = sum->operands[varying];
  }
  return *part;
}

std::optional<unsigned> Access::likely_spacing() const {
  const Shape index = frame_.shapes.of(*op_.index());
  if (stride_ || array_.lane_step != 0 || (index.form != Shape::Regular && index.stride != 1)) return {};
  if (changes_seldom(frame_.shapes, varying_part(), 4)) return 0;
  return step_ == unit_.bytes() ? std::optional(1U) : std::nullopt;
}

Reg Access::has_spacing(unsigned elements) const {
  Writer& out = frame_.out;
  const Reg index = wide_index(varying_part());
  const Reg first = out.shuffle(index, frame_.lanes(), [](unsigned) { return 0U; });
  const Reg expected =
      out.binary("add", first, constant_each(index.type, [&](unsigned lane) { return lane * elements; }));
  const Reg matches = out.all(out.compare("eq", index, expected));
  return is_unmasked() ? matches : out.binary("and", matches, out.all(taking_part()));
}

bool Access::may_touch_idle_lanes() const {
  if (!is_unguarded() || stride_ != static_cast<std::int64_t>(unit_.bytes())) return false;
  return array_.has_margins || (array_.lane_step != 0 && frame_.shapes.of(*op_.index()).is_uniform());
}

Reg Access::start() const {
  Writer& out = frame_.out;
  const Reg first = out.shuffle(frame_.get(*op_.index()), 1, [](unsigned) { return 0U; });
  // Lane 0 may stand before the array while later lanes are inside it.
  const bool may_be_negative = stride_ && frame_.shapes.of(*op_.index()).stride > 0;
  return out.advance(array_.address, out.resize(first, 64, may_be_negative), step_);
}

Reg Access::addresses() const {
  Writer& out = frame_.out;
  const auto each_lane = [&](std::uint64_t step) {
    const bool fits = step < 1U << 24 || -step < 1U << 24;
    return constant_each(Type::integer(fits ? 32 : 64, frame_.lanes()), [&](unsigned lane) { return lane * step; });
  };
  if (stride_) return out.advance(start(), each_lane(static_cast<std::uint64_t>(*stride_)), 1);
  const Reg index = wide_index(*op_.index());
  // Gathers take 32-bit offsets, but scale them only by up to 8.
  const ir::Type type = op_.memory()->type;
  const std::uint64_t bytes = type.inner().size() * frame_.lanes();
  if (type.space() != ir::Space::Global && bytes != 0 && bytes < 1U << 31 && array_.lane_step < 1U << 24) {
    Reg offsets = out.binary("mul", index, step_);
    if (array_.lane_step != 0) offsets = out.binary("add", offsets, each_lane(array_.lane_step));
    return out.advance(array_.address, offsets, 1);
  }
  Reg elements = out.advance(array_.address, index, step_);
  return array_.lane_step == 0 ? elements : out.advance(elements, each_lane(array_.lane_step), 1);
}

LaneAddresses::LaneAddresses(Frame& frame, const Access& access) : out_(frame.out) {
  if (access.stride()) {
    start_ = access.start();
    stride_ = *access.stride();
  } else {
    scattered_.emplace(frame, access.addresses(), 0);
  }
}

Reg LaneAddresses::get(const Reg& lane) const {
  if (scattered_) return scattered_->get(lane);
  return out_.advance(start_, out_.binary("mul", lane, static_cast<std::uint64_t>(stride_)), 1);
}

Reg Access::taking_part() const {
  if (is_unguarded()) return frame_.bools(frame_.mask);
  return frame_.bools(frame_.where([&] { return frame_.wide(*op_.guard()); }));
}

Reg Access::surely_all() const {
  const Mask& mask = frame_.mask;
  if (is_unguarded()) return mask.surely_full;
  if (!mask.is_full && !mask.surely_full) return {};
  Reg guard = surely(frame_, *op_.guard(), true);
  return guard && !mask.is_full ? frame_.out.binary("and", guard, mask.surely_full) : guard;
}

}  // namespace cubist::targets::llvm
