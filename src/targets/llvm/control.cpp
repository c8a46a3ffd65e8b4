#include "targets/llvm/control.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "targets/llvm/pure_ops.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

/// A block of at most this many pure ops runs without asking whether any lane takes it.
constexpr unsigned most_speculated_ops = 6;

/// A place that units jump to: the end of an op, the head of a loop or the end of a function.
struct Destination {
  std::vector<Variable> values;
  std::vector<Shape> shapes;
  /// Which units have come, unless that is known.
  std::optional<Variable> arrived;
  Label label{};
  /// Whether units wait here for others. Then a jump goes on to those others, instead of to `label`.
  bool waits = false;
  /// Whether units may be here already, whose values a jump must keep.
  bool is_occupied = false;
};

struct LoopDestinations {
  Destination head;
  Destination end;
};

bool is_rare(const ir::Op& op, std::size_t arm) { return op.code == Opcode::If && op.attributes[0] != 0 && arm == 0; }

bool is_trivial(const ir::Block& block) {
  unsigned count = 0;
  for (const ir::Op& op : block) {
    if (op.has(ir::Terminator)) return true;
    const bool is_slow = op.code == Opcode::Div || op.code == Opcode::Rem || op.code == Opcode::Sqrt;
    if (op.effects() != ir::Pure || op.has(ir::HasRegions) || op.code == Opcode::Call || is_slow) break;
    if (++count > most_speculated_ops) break;
  }
  return false;
}

class ControlWriter {
public:
  ControlWriter(Frame& frame, OpWriter write_op) : frame_(frame), out_(frame.out), write_op_(write_op) {}

  void kernel(const ir::Function& function);
  std::vector<Reg> function(const ir::Function& function);

private:
  void block(const ir::Block& block, bool at_cube);
  void enter_gangs_for(const ir::Op& first);
  void region_op(const ir::Op& op, bool at_cube);
  void agreed_branch(const ir::Op& op, const Destination& end, bool at_cube);
  void masked_branch(const ir::Op& op, Destination& end, bool at_cube);
  void loop(const ir::Op& op, bool at_cube);
  void terminator(const ir::Op& op, bool at_cube);

  bool has_barrier(const ir::Block& block) const;
  bool ends_block(const ir::Op& barrier) const;
  bool needs_cube_level(const ir::Op& op) const;
  /// Whether units that differ at this spread need a mask, at this level.
  static bool differ(Spread spread, bool at_cube) { return spread > (at_cube ? Spread::Cube : Spread::Gang); }
  std::vector<std::size_t> arm_order(const ir::Op& op) const;
  Mask arm_mask(const ir::Op& op, std::size_t arm);

  Destination destination(const ir::List<ir::Value*>& values, bool at_cube);
  void track_arrivals(Destination& to);
  void assign(const Destination& to, const ir::List<ir::Value*>& operands, bool at_cube);
  void jump(const Destination& to);
  /// With `copies`, the values do not change when units jump to `from` again.
  void define(const ir::List<ir::Value*>& values, const Destination& from, bool copies);
  /// Starts the code after an op, with the units that reach its end.
  void resume(const ir::Op& op, const Destination& end, const Mask& before);

  Frame& frame_;
  Writer& out_;
  OpWriter write_op_;
  bool splits_cube_ = false;
  /// The branch for which the open loop runs only the first gangs.
  const ir::Op* prefix_branch_ = nullptr;
  /// By the op's id, the destinations of the ops being written. A branch has no head.
  std::unordered_map<std::uint32_t, LoopDestinations> open_;
  std::optional<Destination> returns_;
};

bool ControlWriter::has_barrier(const ir::Block& block) const {
  for (const ir::Op& op : block) {
    if (op.code == Opcode::SyncCube || frame_.shapes.flow(op).has_barrier) return true;
  }
  return false;
}

// A whole cube's exit is taken at cube level too, so that the gangs after it need no masks.
bool ControlWriter::needs_cube_level(const ir::Op& op) const {
  const Flow& flow = frame_.shapes.flow(op);
  return splits_cube_ && (flow.has_barrier || flow.jumps_out || (flow.ends_units && flow.leak == Spread::Cube));
}

void ControlWriter::kernel(const ir::Function& function) {
  const Label end = out_.new_label();
  splits_cube_ = frame_.assembly.gangs.count() > 1 && has_barrier(function.body());
  frame_.start_cube(end);
  block(function.body(), true);
  out_.start(end);
}

std::vector<Reg> ControlWriter::function(const ir::Function& function) {
  Destination& end = returns_.emplace();
  end.waits = true;
  for (const ir::Type result : function.result_types) {
    const Type type = type_of(result).with_count(result.width() * frame_.lanes());
    end.shapes.push_back({Shape::Varying});
    frame_.write(end.values.emplace_back(frame_.variable(type)), constant(type, 0));
  }
  track_arrivals(end);
  const Label done = frame_.skip = out_.new_label();
  block(function.body(), false);
  out_.start(done);
  std::vector<Reg> results{frame_.read(*end.arrived)};
  for (const Variable& value : end.values) results.push_back(frame_.read(value));
  return results;
}

void ControlWriter::block(const ir::Block& block, bool at_cube) {
  for (const ir::Op& op : block) {
    frame_.locate(op.location);
    if (op.has(ir::Terminator)) {
      terminator(op, at_cube);
    } else if (op.code == Opcode::SyncCube) {
      if (splits_cube_ && !ends_block(op)) frame_.leave_gangs();
    } else if (op.code == Opcode::Alloc || op.code == Opcode::View || op.code == Opcode::SyncPlane ||
               frame_.defer(op)) {
      continue;
    } else if (at_cube && frame_.is_cube_wide(op)) {
      frame_.compute_cube_wide(op);
    } else if (at_cube && op.has(ir::HasRegions) && needs_cube_level(op)) {
      region_op(op, true);
    } else {
      if (!frame_.in_gangs()) enter_gangs_for(op);
      op.has(ir::HasRegions) ? region_op(op, false) : write_op_(op);
      if (&op == prefix_branch_) frame_.leave_gangs();
    }
  }
}

// The terminator ends the loop over gangs anyway, and passes its values on with one copy fewer.
bool ControlWriter::ends_block(const ir::Op& barrier) const {
  const ir::Op* op = barrier.next;
  while (op->effects() == ir::Pure && op->results.size() == 1 && !op->has(ir::HasRegions) && !op->callee &&
         frame_.shapes.of(*op->result()).form == Shape::Cube) {
    op = op->next;
  }
  return op->has(ir::Terminator);
}

// In `if (unit < limit)` or `if (unit == 0)`, alone between barriers, the later gangs have nothing to do.
void ControlWriter::enter_gangs_for(const ir::Op& first) {
  const Gangs& gangs = frame_.assembly.gangs;
  const ir::Op* branch = first.code == Opcode::If ? &first : first.next;
  const ir::Op* test = branch->code == Opcode::If ? branch->operands[0]->op : nullptr;
  const bool is_alone = test && (branch == &first || test == &first) && branch->results.empty() &&
                        branch->regions[1]->first->code == Opcode::Yield && !needs_cube_level(*branch) &&
                        !frame_.shapes.flow(*branch).ends_units;
  const bool is_zero = is_alone && test->code == Opcode::Equal && test->operands[1]->is_constant(0);
  if (!splits_cube_ || gangs.has_spare_lanes() || !is_alone || (!is_zero && test->code != Opcode::Less)) {
    return frame_.enter_gangs();
  }
  const ir::Op* unit = test->operands[0]->from(Opcode::UnitPos);
  const ir::Value& limit = *test->operands[1];
  if (!unit || gangs.extent(static_cast<ir::Axis>(unit->attributes[0])) != gangs.units.count() ||
      frame_.shapes.of(limit).form != Shape::Cube) {
    return frame_.enter_gangs();
  }
  prefix_branch_ = branch;
  frame_.enter_gangs_below(frame_.get(limit), limit.is_constant() && limit.bits <= gangs.lanes);
}

Destination ControlWriter::destination(const ir::List<ir::Value*>& values, bool at_cube) {
  Destination to;
  to.label = out_.new_label();
  for (const ir::Value* value : values) {
    to.shapes.push_back(frame_.shapes.of(*value));
    to.values.push_back(at_cube ? frame_.lasting_variable(*value) : frame_.variable(frame_.type(*value)));
    // Else a blend would keep the value from an earlier trip of an enclosing loop alive.
    if (!to.values.back().per_gang) frame_.write(to.values.back(), constant(to.values.back().type, 0));
  }
  return to;
}

void ControlWriter::track_arrivals(Destination& to) {
  to.arrived = frame_.variable(frame_.mask_type());
  frame_.write(*to.arrived, constant(frame_.mask_type(), 0));
}

void ControlWriter::assign(const Destination& to, const ir::List<ir::Value*>& operands, bool at_cube) {
  const auto is_per_gang = [](const Variable& variable) { return variable.per_gang; };
  if (std::ranges::any_of(to.values, is_per_gang)) frame_.enter_gangs();
  std::vector<Reg> values;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Reg& value = values.emplace_back(frame_.get_as(to.shapes[i], *operands[i]));
    if (!to.is_occupied || to.shapes[i].is_scalar() || frame_.mask.is_full) continue;
    const Reg active = out_.stretch(frame_.bools(frame_.mask), operands[i]->type.width());
    value = out_.select(active, value, frame_.read(to.values[i]));
  }
  for (std::size_t i = 0; i < values.size(); ++i) frame_.write(to.values[i], values[i]);
  if (at_cube) frame_.leave_gangs();
}

void ControlWriter::jump(const Destination& to) {
  if (to.arrived) {
    const Reg& active = frame_.mask.bits;
    frame_.write(*to.arrived, to.waits ? out_.binary("or", frame_.read(*to.arrived), active) : active);
  }
  out_.jump(to.waits ? frame_.skip : to.label);
}

void ControlWriter::define(const ir::List<ir::Value*>& values, const Destination& from, bool copies) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Variable& variable = from.values[i];
    variable.per_gang ? frame_.set(*values[i], variable) : frame_.set(*values[i], frame_.read(variable));
  }
  for (std::size_t i = 0; copies && i < values.size(); ++i) {
    if (!from.values[i].per_gang) continue;
    frame_.enter_gangs();
    frame_.set(*values[i], frame_.read(from.values[i]));
  }
}

void ControlWriter::terminator(const ir::Op& op, bool at_cube) {
  if (op.code == Opcode::Return && returns_) {
    returns_->is_occupied |= op.parent->owner != nullptr;
    assign(*returns_, op.operands, false);
    return jump(*returns_);
  }
  if (ends_units(op) || op.code == Opcode::Unreachable) {
    at_cube ? frame_.leave_gangs(true) : frame_.lose_units();
    out_.jump(frame_.skip);
    return;
  }
  LoopDestinations& of = open_.at(op.code == Opcode::Yield ? op.parent->owner->id : op.target->id);
  Destination& to = op.code == Opcode::Continue ? of.head : of.end;
  if (op.code == Opcode::Continue) to.is_occupied = to.waits && frame_.shapes.is_staggered(op);
  assign(to, op.operands, at_cube);
  jump(to);
  to.is_occupied = to.waits;
}

void ControlWriter::resume(const ir::Op& op, const Destination& end, const Mask& before) {
  frame_.mask = end.arrived ? Mask{frame_.read(*end.arrived)} : before;
  if (end.arrived && end.waits) out_.jump_unless(frame_.any(frame_.mask.bits), frame_.skip);
  define(op.results, end, false);
  open_.erase(op.id);
}

void ControlWriter::region_op(const ir::Op& op, bool at_cube) {
  if (op.code == Opcode::Loop) return loop(op, at_cube);
  if (at_cube) frame_.leave_gangs();
  const Flow& flow = frame_.shapes.flow(op);
  const Mask before = frame_.mask;
  Destination& end = open_[op.id].end = destination(op.results, at_cube);
  end.waits = differ(flow.split, at_cube);
  if (differ(flow.leak, at_cube)) track_arrivals(end);
  end.waits ? masked_branch(op, end, at_cube) : agreed_branch(op, end, at_cube);
  resume(op, end, before);
}

void ControlWriter::agreed_branch(const ir::Op& op, const Destination& end, bool at_cube) {
  const Mask before = frame_.mask;
  const Reg tag = frame_.get(*op.operands[0]);
  std::vector<Label> arms(op.regions.size());
  std::generate(arms.begin(), arms.end(), [&] { return out_.new_label(); });
  if (is_rare(op, 0)) {
    out_.branch(out_.invert(tag), arms[1], arms[0], true);
  } else if (op.code == Opcode::If) {
    out_.branch(tag, arms[0], arms[1]);
  } else {
    std::string cases;
    for (std::size_t i = 0; i < op.attributes.size(); ++i) {
      cases += text_of(" ", constant(tag.type, static_cast<std::uint64_t>(op.attributes[i])), ", label %", arms[i]);
    }
    out_.statement("switch ", tag, ", label %", arms.back(), " [", cases, "]");
  }
  for (std::size_t i = 0; i < arms.size(); ++i) {
    out_.start(arms[i]);
    frame_.mask = before;
    block(*op.regions[i], at_cube);
  }
  out_.start(end.label);
}

// Trivial blocks come first, so that the blend is skipped with the others. Blocks with a barrier come last, so that
// units which end instead of reaching it have done so.
std::vector<std::size_t> ControlWriter::arm_order(const ir::Op& op) const {
  std::vector<int> ranks;
  for (const ir::Block* arm : op.regions)
    ranks.push_back(is_rare(op, ranks.size()) ? 1 : is_trivial(*arm) ? 0 : has_barrier(*arm) ? 2 : 1);
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) { return std::tie(ranks[a], a) < std::tie(ranks[b], b); });
  return order;
}

Mask ControlWriter::arm_mask(const ir::Op& op, std::size_t arm) {
  const ir::Value& tag = *op.operands[0];
  Mask taken = frame_.where([&] {
    Reg tags = frame_.wide(tag);
    if (op.code == Opcode::If) return arm == 0 ? tags : out_.invert(tags);
    if (arm < op.attributes.size()) return out_.compare("eq", tags, static_cast<std::uint64_t>(op.attributes[arm]));
    Reg unmatched = constant(i1.with_count(frame_.lanes()), 1);
    for (const std::int64_t value : op.attributes) {
      unmatched = out_.binary("and", unmatched, out_.compare("ne", tags, static_cast<std::uint64_t>(value)));
    }
    return unmatched;
  });
  const Mask& before = frame_.mask;
  if (op.code == Opcode::If && frame_.in_gangs() && (before.is_full || before.surely_full)) {
    const Reg all = surely(frame_, tag, arm == 0);
    taken.surely_full = all && !before.is_full ? out_.binary("and", all, before.surely_full) : all;
  }
  return taken;
}

void ControlWriter::masked_branch(const ir::Op& op, Destination& end, bool at_cube) {
  const Mask before = frame_.mask;
  const Label outer_skip = frame_.skip;
  for (const std::size_t arm : arm_order(op)) {
    const ir::Block& body = *op.regions[arm];
    const bool is_idle = body.first->code == Opcode::Yield && op.results.empty() && !end.arrived;
    if (is_idle) continue;
    frame_.mask = before;
    frame_.mask = arm_mask(op, arm);
    const Label next = frame_.skip = out_.new_label();
    if (at_cube || is_rare(op, arm) || !is_trivial(body)) {
      const Label start = out_.new_label();
      const Reg& all = frame_.mask.surely_full;
      if (all) {
        const Label ask = out_.new_label();
        out_.branch(all, start, ask, true);
        out_.start(ask);
      }
      out_.branch(out_.invert(frame_.any(frame_.mask.bits)), next, start, is_rare(op, arm));
      out_.start(start);
    }
    block(body, at_cube);
    out_.start(next);
    frame_.skip = outer_skip;
  }
}

void ControlWriter::loop(const ir::Op& op, bool at_cube) {
  const ir::Block& body = *op.regions[0];
  const Flow& flow = frame_.shapes.flow(op);
  auto& [head, end] = open_[op.id];
  head = destination(body.arguments, at_cube);
  assign(head, op.operands, at_cube);
  end = destination(op.results, at_cube);

  const Mask before = frame_.mask;
  const Label outer_skip = frame_.skip;
  const bool is_masked = differ(flow.split, at_cube);
  const bool leaks = differ(flow.leak, at_cube);
  if (leaks) track_arrivals(end);
  if ((is_masked || leaks) && flow.continues > 0) head.arrived = frame_.variable(frame_.mask_type());
  jump(head);
  // A lone `continue` at the end of the body has no other lanes to wait for.
  head.waits = is_masked && flow.continues > (body.last->code == Opcode::Continue && body.last->target == &op ? 1 : 0);
  end.waits = end.is_occupied = is_masked;

  out_.start(head.label);
  if (head.arrived) frame_.mask = {frame_.read(*head.arrived)};
  if (head.waits) frame_.write(*head.arrived, constant(frame_.mask_type(), 0));
  const Label latch = out_.new_label();
  if (is_masked) frame_.skip = latch;
  define(body.arguments, head, head.waits);
  block(body, at_cube);
  frame_.skip = outer_skip;

  out_.start(latch);
  head.waits ? out_.branch(frame_.any(frame_.read(*head.arrived)), head.label, end.label) : out_.jump(end.label);
  out_.start(end.label);
  resume(op, end, before);
}

}  // namespace

void write_kernel_body(Frame& frame, const ir::Function& kernel, OpWriter write_op) {
  ControlWriter(frame, write_op).kernel(kernel);
}

std::vector<Reg> write_function_body(Frame& frame, const ir::Function& function, OpWriter write_op) {
  return ControlWriter(frame, write_op).function(function);
}

}  // namespace cubist::targets::llvm
