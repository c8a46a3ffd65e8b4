#include "targets/llvm/frame.hpp"

#include <algorithm>

#include "ir/evaluate.hpp"
#include "targets/llvm/lanes.hpp"
#include "targets/llvm/pure_ops.hpp"

namespace cubist::targets::llvm {
namespace {

/// How many ops are repeated, at most, to avoid keeping a value across a barrier.
constexpr int redo_budget = 12;

/// The roles of the temporaries that pass masks between the levels. Others use the lower ones.
enum MaskRole : unsigned { ActiveUnits = 8, ChosenUnits };

bool is_plain(const ir::Op& op) {
  return op.info().effects == ir::Pure && op.results.size() == 1 && !op.has(ir::HasRegions) &&
         op.code != ir::Opcode::Call && op.code != ir::Opcode::Misalignment && !op.result()->type.is_pointer();
}

}  // namespace

std::int64_t Assembly::reserve(std::uint64_t bytes) {
  const std::uint64_t padded = (bytes + scratch_alignment - 1) / scratch_alignment * scratch_alignment;
  return static_cast<std::int64_t>(std::exchange(scratch_bytes, scratch_bytes + padded));
}

Frame::Frame(Assembly& module, const ir::Function& function, std::span<const Shape> parameters)
    : assembly(module),
      shapes(function, parameters, module.gangs),
      out(module.globals),
      values_(function.value_count()) {
  if (module.has_source_lines) lines_.emplace(module.globals, function);
  locate(function.body().first->location);
}

void Frame::locate(Location location) {
  if (lines_ && (location.line != 0 || out.attachment.empty())) out.attachment = lines_->of(location);
}

Type Frame::type(const ir::Value& value) const {
  const Type unit = type_of(value.type);
  return shapes.of(value).is_scalar() ? unit : unit.with_count(unit.count * lanes());
}

void Frame::set(const ir::Value& value, Reg reg) { values_[value.id] = {std::move(reg), current_loop(), {}}; }

bool Frame::is_at_hand(const ir::Value& value) const {
  return value.is_constant() || values_[value.id].loop == cube_level || values_[value.id].loop == current_loop();
}

bool Frame::is_cheap_to_redo(const ir::Value& value, int& budget) const {
  if (is_at_hand(value) || shapes.of(value).form <= Shape::Cube) return true;
  if (!value.op || !is_plain(*value.op) || !value.type.is(ir::Bits) || --budget < 0) return false;
  const ir::Op& op = *value.op;
  if ((op.code == ir::Opcode::Div || op.code == ir::Opcode::Rem) && !op.operands[1]->is_constant()) return false;
  return std::ranges::all_of(op.operands, [&](const ir::Value* operand) {
    return shapes.of(*operand).is_scalar() && is_cheap_to_redo(*operand, budget);
  });
}

Reg Frame::get(const ir::Value& value) {
  if (value.is_constant()) return constant(type_of(value.type), value.bits);
  Place& place = values_[value.id];
  if (is_at_hand(value)) return place.reg;
  int budget = redo_budget;
  if (place.deferred_ops > 0 || (shapes.of(value).form > Shape::Cube && is_cheap_to_redo(value, budget))) {
    return compute(*this, *value.op);
  }
  if (!place.home) {
    place.home = lasting_variable(value);
    const ClosedLoop& origin = closed_[place.loop - 1];
    out.at(origin.end, [&] { write(*place.home, place.reg, origin.gang); });
  }
  return read(*place.home);
}

Reg Frame::wide(const ir::Value& value) {
  if (value.is_constant()) return constant(type_of(value.type).with_count(value.type.width() * lanes()), value.bits);
  const Shape shape = shapes.of(value);
  if (!shape.is_scalar()) return get(value);
  Reg copies = out.tile(get(value), lanes());
  if (shape.stride == 0) return copies;
  const auto stride = static_cast<std::uint64_t>(shape.stride);
  return out.binary("add", copies, constant_each(copies.type, [&](unsigned lane) { return lane * stride; }));
}

bool Frame::defer(const ir::Op& op) {
  if (!is_plain(op) || op.result()->type != DType::Bool || shapes.of(*op.result()).form != Shape::Regular) return false;
  unsigned ops = 1;
  for (const ir::Value* operand : op.operands) {
    if (shapes.of(*operand).is_scalar()) continue;
    if (values_[operand->id].deferred_ops == 0) return false;
    ops += values_[operand->id].deferred_ops;
  }
  if (ops > redo_budget) return false;
  values_[op.result()->id] = {{}, elsewhere, {}, ops};
  return true;
}

bool Frame::is_cube_wide(const ir::Op& op) const {
  if (!is_plain(op) || shapes.of(*op.result()).form > Shape::Cube) return false;
  return !loop_ || std::ranges::none_of(op.operands, [&](const ir::Value* operand) {
    return !operand->is_constant() && values_[operand->id].loop == current_loop();
  });
}

void Frame::compute_cube_wide(const ir::Op& op) {
  std::optional<GangLoop> open = std::exchange(loop_, {});
  const auto write_op = [&] { set(*op.result(), compute(*this, op)); };
  open ? out.at(open->before, write_op) : write_op();
  loop_ = std::move(open);
}

Variable Frame::variable(Type type) {
  // Without mask registers, LLVM would pack a vector of bools wherever it passes between blocks.
  const bool widens = type.is_bool() && type.count > 1 && assembly.isa < Isa::Avx512;
  const Type stored = (widens ? i32.with_count(type.count) : type).padded();
  return {type, stored, out.allocate(stored)};
}

Variable Frame::lasting_variable(const ir::Value& value) {
  const Type held = type(value);
  if (shapes.of(value).form <= Shape::Cube) return variable(held);
  if (variables_tag_ == Tag::Any) variables_tag_ = assembly.globals.new_tag();
  Variable array{held, stored_type(held).padded(), {}, true};
  const std::int64_t offset = assembly.reserve(array.stored.bytes() * assembly.gangs.count());
  out.at(Writer::prologue, [&] { array.address = out.advance(scratch, offset); });
  return array;
}

Reg Frame::address(const Variable& variable, const Reg& gang) {
  return variable.per_gang ? out.advance(variable.address, gang, variable.stored.bytes()) : variable.address;
}

Reg Frame::read(const Variable& variable) {
  Reg stored = out.load(variable.stored, address(variable, gang()), variable.per_gang ? variables_tag_ : Tag::Any);
  return {variable.type, variable.stored.bits == variable.type.bits ? stored.name : out.compare("slt", stored, 0).name};
}

void Frame::write(const Variable& variable, const Reg& reg, const Reg& gang) {
  const Reg stored = out.cast("sext", {reg.type.padded(), reg.name}, variable.stored);
  out.store(stored, address(variable, gang), variable.per_gang ? variables_tag_ : Tag::Any);
}

Reg Frame::temporary(Type type, unsigned role) {
  Reg& address = temporaries_[type.bytes() * 16 + role];
  if (!address) address = out.allocate(type);
  return address;
}

void Frame::start_cube(Label end) {
  has_cube_level_ = true;
  mask = full_mask();
  skip = end;
}

void Frame::enter_gangs() {
  if (!in_gangs()) enter_gangs_below({}, assembly.gangs.count() == 1);
}

void Frame::enter_gangs_below(const Reg& limit, bool is_in_first_gang) {
  const Reg active = temporary(cube_mask_type(), ActiveUnits);
  if (!mask.is_full) out.store(mask.bits, active);
  const Writer::Mark before = out.mark();
  loop_ = GangLoop{out.begin_loop(constant(i32, 0)), before, mask, skip, limit, is_in_first_gang};
  skip = out.new_label();
  if (mask.is_full) {
    mask = assembly.gangs.has_spare_lanes() ? spare_lanes_mask() : full_mask();
    return;
  }
  const Type word = cube_mask_type().scalar();
  const Reg bits = out.load(word, out.advance(active, gang(), word.bytes()));
  out.jump_unless(out.compare("ne", bits, 0), skip);
  mask = mask_of(out.bitcast(out.resize(bits, lanes()), i1.with_count(lanes())));
  mask.surely_full = out.compare("eq", bits, ir::low_mask(lanes()));
}

Mask Frame::spare_lanes_mask() {
  const Gangs& gangs = assembly.gangs;
  const Reg is_whole = out.compare("ne", out.binary("urem", gang(), gangs.per_row()), gangs.per_row() - 1);
  const Reg last = constant_each(mask_type(), [&](unsigned lane) { return lane < gangs.row % lanes() ? ~0ULL : 0; });
  return {out.select(is_whole, full_mask().bits, last), false, is_whole};
}

void Frame::lose_units() {
  if (loop_) loop_->loses_units = true;
}

void Frame::store_gang_bits(const Reg& bools, const Reg& masks) {
  const Type word = cube_mask_type().scalar();
  const Reg bits = out.resize(out.pack(bools), word.bits);
  out.store(bits, out.advance(masks, gang(), word.bytes()));
}

void Frame::leave_gangs(bool ends_cube) {
  if (!loop_) return;
  const bool updates_mask = loop_->loses_units && !ends_cube;
  const Reg active = temporary(cube_mask_type(), ActiveUnits);
  const Writer::Mark end = out.mark();
  const Label next = out.new_label();
  if (updates_mask) store_gang_bits(bools(mask), active);
  out.jump(next);
  out.start(skip);
  if (updates_mask) store_gang_bits(constant(i1.with_count(lanes()), 0), active);
  out.jump(next);
  out.start(next);
  const Reg following = out.binary("add nuw nsw", gang(), 1);
  Reg again = loop_->is_single ? constant(i1, 0) : out.compare("ne", following, assembly.gangs.count());
  if (const Reg& limit = loop_->unit_limit) {
    again = out.binary("and", again, out.compare("ult", out.binary("mul", following, lanes()), limit));
  }
  out.end_loop(loop_->gangs, following, again);

  closed_.push_back({gang(), end});
  mask = loop_->cube_mask;
  skip = loop_->cube_skip;
  loop_.reset();
  if (!updates_mask) return;
  mask = {out.load(cube_mask_type(), active)};
  out.jump_unless(any(mask.bits), skip);
}

Type Frame::cube_mask_type() const { return Type::integer(std::max(lanes(), 8U), assembly.gangs.count()); }

Type Frame::gang_mask_type() const {
  return Type::integer(assembly.isa == Isa::Avx512 || lanes() == 1 ? 1 : 32, lanes());
}

Type Frame::mask_type() const { return in_gangs() ? gang_mask_type() : cube_mask_type(); }

Mask Frame::full_mask() const {
  if (in_gangs()) return {constant(mask_type(), ~std::uint64_t{0}), true};
  const Gangs& gangs = assembly.gangs;
  const auto lanes_of = [&](unsigned gang) {
    return ir::low_mask(std::min(lanes(), gangs.row - gang % gangs.per_row() * lanes()));
  };
  return {constant_each(mask_type(), lanes_of), true};
}

Mask Frame::mask_of(const Reg& bools) { return {out.cast("sext", bools, gang_mask_type())}; }

Reg Frame::bools(const Mask& of) {
  if (of.is_full) return constant(i1.with_count(lanes()), 1);
  return of.bits.type.is_bool() ? of.bits : out.compare("slt", of.bits, 0);
}

Reg Frame::any(const Reg& bits) {
  return out.any(in_gangs() ? bools({bits}) : out.clear_padding(out.compare("ne", bits, 0)));
}

Mask Frame::where(FunctionRef<Reg()> condition) {
  if (in_gangs()) {
    Mask chosen = mask_of(condition());
    return mask.is_full ? chosen : Mask{out.binary("and", mask.bits, chosen.bits)};
  }
  const Reg chosen = temporary(cube_mask_type(), ChosenUnits);
  enter_gangs();
  store_gang_bits(condition(), chosen);
  leave_gangs();
  return {out.binary("and", mask.bits, out.load(cube_mask_type(), chosen))};
}

}  // namespace cubist::targets::llvm
