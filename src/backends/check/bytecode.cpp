#include "backends/check/bytecode.hpp"

#include <utility>

#include "backends/check/lanes.hpp"
#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

constexpr std::uint64_t region_alignment = 16;

unsigned slots_of(ir::Type type) { return type.is_pointer() ? 1 : type.width(); }

/// Appends the two sides of each `index < length` that the guard requires.
void collect_bounds(const Value* guard, std::vector<Value*>& bounds, unsigned depth = 0) {
  if (const Op* less = guard->from(Opcode::Less); less && less->operands[0]->type.is(ir::Unsigned)) {
    bounds.insert(bounds.end(), less->operands.begin(), less->operands.end());
  } else if (const Op* both = guard->from(Opcode::And); both && depth < 4) {
    for (const Value* side : both->operands) collect_bounds(side, bounds, depth + 1);
  }
}

std::vector<Value*> bounds_of(const Op& op) {
  std::vector<Value*> bounds;
  if (op.has(ir::Access)) collect_bounds(op.guard(), bounds);
  return bounds;
}

/// Finds, for each result, the op of its own block after which nothing needs it.
class Lifetimes {
public:
  explicit Lifetimes(const ir::Function& function)
      : depths_(function.value_count()), last_ops_(function.value_count()), endings_(function.op_count()) {
    visit(function.body());
  }

  const std::vector<const Value*>& ending_at(const Op& op) const { return endings_[op.id]; }

private:
  void visit(const ir::Block& block) {
    const std::size_t depth = path_.size();
    path_.push_back(nullptr);
    for (const Op& op : block) {
      path_.back() = &op;
      for (const Value* operand : op.operands) use(*operand);
      for (const Value* bound : bounds_of(op)) use(*bound);
      for (const ir::Block* region : op.regions) visit(*region);
      for (const Value* result : op.results) {
        depths_[result->id] = depth;
        use(*result);
      }
    }
    for (const Op& op : block) {
      for (const Value* result : op.results) endings_[last_ops_[result->id]->id].push_back(result);
    }
    path_.pop_back();
  }

  void use(const Value& value) {
    if (value.op) last_ops_[value.id] = path_[depths_[value.id]];
  }

  std::vector<const Op*> path_;
  std::vector<std::size_t> depths_;
  std::vector<const Op*> last_ops_;
  std::vector<std::vector<const Value*>> endings_;
};

struct Callee {
  std::uint32_t entry;
  Slots parameters;
};
using Callees = std::unordered_map<const ir::Function*, Callee>;

/// Decodes one function. No function is recursive, so each has slots of its own. They are reused as values die, which
/// is safe under divergence because an instruction writes only its active lanes.
class Decoder {
public:
  Decoder(Bytecode& code, const Callees& callees, const ir::Function& function)
      : code_(code), callees_(callees), function_(function), lifetimes_(function), slots_(function.value_count()) {}

  Callee run() {
    Callee callee{position(), {}};
    if (function_.is_kernel()) {
      Slot next = fixed_slot;
      for (const Value* parameter : function_.parameters()) slots_[parameter->id] = {next++};
    } else {
      callee.parameters = define(function_.parameters());
    }
    decode(function_.body());
    return callee;
  }

private:
  std::uint32_t position() const { return static_cast<std::uint32_t>(code_.instructions.size()); }

  Slot add_fixed(std::uint64_t bits) {
    code_.fixed.push_back(bits);
    return fixed_slot | static_cast<Slot>(code_.fixed.size() - 1);
  }

  const Slots& slots(const Value* value) {
    Slots& found = slots_[value->id];
    if (found.empty()) found.assign(slots_of(value->type), add_fixed(value->bits));
    return found;
  }

  Slots slots(std::span<Value* const> values) {
    Slots all;
    for (const Value* value : values) {
      for (const Slot slot : slots(value)) all.push_back(slot);
    }
    return all;
  }

  Slots define(std::span<Value* const> values) {
    for (const Value* value : values) {
      for (unsigned i = 0; i < slots_of(value->type); ++i) {
        if (free_.empty()) free_.push_back(code_.slot_count++);
        slots_[value->id].push_back(free_.back());
        free_.pop_back();
      }
    }
    return slots(values);
  }

  void release(const Value* value) {
    for (const Slot slot : slots_[value->id]) {
      if (!(slot & fixed_slot)) free_.push_back(slot);
    }
  }

  /// The reference lasts until the next instruction is added.
  Instruction& add(Step step, const Op& op, Slots inputs) {
    Instruction instruction{.step = step, .code = op.code, .op = &op, .inputs = std::move(inputs)};
    if (!op.operands.empty()) instruction.type = op.operands.back()->type.dtype();
    if (!op.results.empty()) instruction.result_type = op.result()->type.dtype();
    if (step != Step::Allocate) instruction.outputs = define(op.results);
    return code_.instructions.emplace_back(std::move(instruction));
  }
  Instruction& add(Step step, const Op& op) { return add(step, op, slots(op.operands)); }

  void decode(const ir::Block& block) {
    for (const Op& op : block) {
      note_writes(op);
      decode(op);
      for (const Value* value : lifetimes_.ending_at(op)) release(value);
    }
  }

  void decode(const Op& op) {
    if (op.has(ir::Terminator)) return decode_terminator(op);
    if (op.has(ir::HasRegions)) return decode_regions(op);
    if (op.has(ir::Access)) return decode_access(op);
    if (ir::is_async_op(op.code)) return decode_async(op);
    switch (op.code) {
    case Opcode::Mma:
    case Opcode::LoadMatrix:
    case Opcode::StoreMatrix: add(Step::Matrix, op); break;
    case Opcode::Call: return decode_call(op);
    case Opcode::Alloc: return decode_alloc(op);
    case Opcode::View: return decode_view(op);
    case Opcode::Splat:
    case Opcode::Concat:
    case Opcode::Extract:
    case Opcode::Insert: add(Step::Move, op, moved_components(op)); break;
    case Opcode::Variable:
    case Opcode::Get: add(Step::Move, op); break;
    case Opcode::Set: add(Step::Move, op, slots(op.operands[1])).outputs = slots(op.operands[0]); break;
    case Opcode::Misalignment: add(Step::Misalignment, op); break;
    case Opcode::Reinterpret: add(Step::Reinterpret, op); break;
    case Opcode::UnitPos:
    case Opcode::CubePos:
    case Opcode::CubeCount:
    case Opcode::AbsolutePos:
    case Opcode::LanePos:
    case Opcode::PlanePos: add(Step::Position, op); break;
    case Opcode::PlaneElect:
    case Opcode::PlaneBallot: add(Step::Plane, op); break;
    case Opcode::Fence: add(Step::Fence, op); break;
    case Opcode::SyncPlane: add(Step::SyncPlane, op); break;
    case Opcode::SyncCube:
      code_.has_barrier = true;
      add(Step::SyncCube, op);
      break;
    default: decode_each(op);
    }
  }

  Slots moved_components(const Op& op) {
    Slots sources = slots(op.operands);
    const unsigned width = op.result()->type.width();
    if (op.code == Opcode::Splat) sources.resize(width, sources.front());
    if (op.code == Opcode::Extract) sources.erase(sources.begin(), sources.begin() + op.attributes[0]);
    if (op.code == Opcode::Insert) sources[static_cast<std::size_t>(op.attributes[0])] = sources.back();
    sources.resize(width);
    return sources;
  }

  void decode_each(const Op& op) {
    const bool across_lanes = (op.info().effects & ir::Convergent) != 0;
    const ir::Type type = op.type_parameter();
    if (!op.has(ir::Each) || !(across_lanes || ir::can_evaluate(op.code, type.dtype()))) {
      fail_at(op.location, "the check device cannot run `{}`", op.info().name);
    }
    const unsigned width = op.result()->type.width();
    Slots inputs;
    for (unsigned component = 0; component < width; ++component) {
      for (const Value* operand : op.operands)
        inputs.push_back(slots(operand)[operand->type.is_vector() ? component : 0]);
    }
    add(across_lanes ? Step::Plane : Step::Compute, op, std::move(inputs)).type = type.dtype();
  }

  void decode_access(const Op& op) {
    Instruction& access = add(Step::Access, op);
    access.extra = slots(bounds_of(op));
    if (!op.results.empty()) access.type = access.result_type;
  }

  void decode_async(const Op& op) {
    if (op.code == Opcode::TensorMap || op.code == Opcode::Cluster) return;
    Instruction& instruction = add(Step::Async, op);
    if (op.code == Opcode::TensorLoad || op.code == Opcode::TensorStore) {
      instruction.extra = slots(op.operands[0]->op->operands);
    }
  }

  void decode_view(const Op& op) {
    const Slot offset = add_fixed(static_cast<std::uint64_t>(op.attributes[0]));
    Instruction& sum = add(Step::Compute, op, {slots(op.operands[0]).front(), offset});
    sum.code = Opcode::Add;
    sum.type = sum.result_type = DType::U64;
  }

  void decode_alloc(const Op& op) {
    const ir::Type pointer = op.result()->type;
    const ir::Space space = pointer.space() == ir::Space::Register ? ir::Space::Local : pointer.space();
    const std::uint64_t size = pointer.inner().size();
    const std::uint64_t padded = (size + region_alignment - 1) / region_alignment * region_alignment;
    std::uint64_t begin = code_.tables.size();
    if (space == ir::Space::Constant) {
      code_.tables.insert(code_.tables.end(), op.text.begin(), op.text.end());
      code_.tables.resize(begin + padded);
    } else {
      std::uint64_t& used = space == ir::Space::Shared ? code_.shared_bytes : code_.local_bytes;
      begin = std::exchange(used, used + padded);
    }
    const Slot slot = add_fixed(code_.regions.size() << pointer_offset_bits);
    slots_[op.result()->id] = {slot};
    code_.regions.push_back({space, begin, size, space != ir::Space::Constant, passes::alloc_alignment(op)});
    if (space == ir::Space::Local) add(Step::Allocate, op, {slot});
  }

  /// A buffer that is only ever read can have no race, so it needs no shadow.
  void note_writes(const Op& op) {
    if (op.code == Opcode::View || (op.has(ir::Access) && !(op.info().effects & ir::Writes))) return;
    for (const Value* operand : op.operands) {
      // Of the asynchronous ops, only the two stores write a buffer.
      if (op.code == Opcode::TensorStore && operand == op.operands[0]) {
        operand = operand->op->operands[0];
      } else if (ir::is_async_op(op.code) && op.code != Opcode::BulkStore) {
        continue;
      }
      if (!operand->type.is_pointer()) continue;
      while (const Op* view = operand->from(Opcode::View)) operand = view->operands[0];
      const Slot slot = slots(operand).front();
      if (slot & fixed_slot) code_.regions[code_.fixed[slot & ~fixed_slot] >> pointer_offset_bits].written = true;
    }
  }

  void decode_call(const Op& op) {
    const Callee& callee = callees_.at(op.callee);
    Instruction& call = add(Step::Enter, op);
    call.extra = callee.parameters;
    call.blocks = {callee.entry};
    call.end = position();
  }

  void decode_regions(const Op& op) {
    const std::uint32_t self = position();
    const auto& arguments = op.regions.front()->arguments;
    add(op.code == Opcode::Loop ? Step::Enter : Step::Branch, op);
    code_.instructions[self].extra = define(arguments);
    enclosing_.push_back(&op);
    for (const ir::Block* region : op.regions) {
      code_.instructions[self].blocks.push_back(position());
      decode(*region);
    }
    enclosing_.pop_back();
    code_.instructions[self].end = position();
    for (const Value* argument : arguments) release(argument);
  }

  void decode_terminator(const Op& op) {
    Step step = Step::Leave;
    if (op.code == Opcode::Continue) step = Step::Continue;
    if (op.code == Opcode::Unreachable) step = Step::Unreachable;
    if (op.code == Opcode::Exit || (op.code == Opcode::Return && function_.is_kernel())) step = Step::Exit;
    unsigned& depth = add(step, op).depth;
    if (op.code == Opcode::Yield) return;
    while (depth < enclosing_.size() && enclosing_[enclosing_.size() - 1 - depth] != op.target) ++depth;
  }

  Bytecode& code_;
  const Callees& callees_;
  const ir::Function& function_;
  Lifetimes lifetimes_;
  std::vector<Slots> slots_;
  Slots free_;
  std::vector<const Op*> enclosing_;
};

}  // namespace

Bytecode::Bytecode(std::unique_ptr<ir::Module> defined_module) : module(std::move(defined_module)) {
  if (module->facts.plane_size > plane_size) {
    fail("the check device has planes of at most {} units, not {}", plane_size, module->facts.plane_size);
  }
  for (const Value* parameter : module->kernel().parameters()) {
    fixed.push_back(parameter->type.is_pointer() ? regions.size() << pointer_offset_bits : 0);
    regions.emplace_back();
  }
  Callees callees;
  for (const ir::Function* function : ir::callees_first(*module)) {
    callees.emplace(function, Decoder(*this, callees, *function).run());
  }
  entry = callees.at(&module->kernel()).entry;
}

}  // namespace cubist::backends::check
