// Arrays, and the accesses that cannot race on them.
#include <algorithm>
#include <utility>

#include "fuzz/generator.hpp"

namespace cubist::fuzz {
namespace {

using ir::Opcode;
using ir::Space;
using ir::Type;
using ir::Value;

constexpr std::size_t margin = 64;
constexpr auto linear = static_cast<std::int64_t>(ir::Axis::Linear);

/// What the address of an element is always a multiple of.
unsigned promised_alignment(Type element) {
  return element.is_value() ? element.scalar().alignment() : element.alignment();
}

/// A value type that fills the element.
Type whole(Type element) {
  if (element.is_value()) return element;
  const unsigned size = std::min(element.alignment(), 4U);
  return Type::vector(size == 4   ? DType::U32
                      : size == 2 ? DType::U16
                                  : DType::U8,
                      static_cast<unsigned>(element.size() / size));
}

/// The sum of floats depends on their order, unless they are small whole numbers in a wide type.
Opcode any_accumulation(Random& random, Type type, bool starts_whole) {
  if (random.percent(15)) return Opcode::Store;
  if (type.is_integer()) {
    return random.pick({Opcode::AtomicAdd, Opcode::AtomicAdd, Opcode::AtomicMin, Opcode::AtomicMax, Opcode::AtomicAnd,
                        Opcode::AtomicOr, Opcode::AtomicXor});
  }
  return starts_whole && type.scalar_bits() >= 32 ? Opcode::AtomicAdd
                                                  : random.pick({Opcode::AtomicMin, Opcode::AtomicMax});
}

}  // namespace

Type Generator::any_element(Memory& memory) {
  if (random_.percent(15)) {
    memory.punned = true;
    const unsigned alignment = random_.pick({1, 2, 4, 4, 8, 16});
    return Type::bytes(std::uint64_t{alignment} * random_.between(1, 4), alignment);
  }
  const Type type = any_type();
  memory.punned = type.is_integer() && random_.percent(25);
  return type;
}

Generator::Ownership Generator::any_ownership(unsigned owners) {
  return {.per_unit = random_.pick({1U, 1U, 2U, 3U, 4U}),
          .owners = owners,
          .numbering = random_.below(3),
          .interleaved = random_.percent(50),
          .reversed = random_.percent(15)};
}

Generator::Memory& Generator::bind_buffer(Memory memory, Type element, Argument place) {
  ir::Function& kernel = module_.kernel();
  memory.pointer = kernel.add_argument(kernel.body(), Type::pointer(Type::runtime_array(element), Space::Global));
  if (!memory.origin) memory.origin = memory.pointer;
  case_.arguments.push_back(place);
  const bool wide = module_.facts.wide_index;
  memory.length = add_scalar_argument(module_.facts.index_type(), memory.count, wide ? ~std::uint64_t{0} : 0x7fffffff);
  return scope_->memories.emplace_back(memory);
}

Generator::Memory& Generator::add_buffer(Memory memory, Type element, bool zeroed) {
  const std::size_t offset = margin + (module_.facts.aligned ? 16 : promised_alignment(element)) * random_.below(4);
  const std::size_t bytes = (offset + memory.count * element.size() + 2 * margin) / margin * margin;
  case_.blocks.push_back({ir::part_type(whole(element)).dtype(), bytes, zeroed ? 0 : random_.between(1, 999)});
  return bind_buffer(memory, element, {case_.blocks.size() - 1, offset});
}

void Generator::add_buffers() {
  const auto units = static_cast<unsigned>(case_.cubes.count() * module_.facts.units.count());
  for (unsigned count = random_.between(1, 3); count > 0; --count) {
    Memory input{.count = random_.pick({0U, 1U, 7U, 33U, units, units, units + 5, 2 * units, 300U}),
                 .role = Role::ReadOnly};
    const Type element = any_element(input);
    add_buffer(input, element, false);
  }
  for (unsigned count = random_.between(1, 3); count > 0; --count) {
    Memory output{.role = Role::Owned, .ownership = any_ownership(units)};
    output.ownership.shift = random_.pick({0, 0, 0, 1, 4, -1, -3});
    if (random_.percent(15)) {
      output.ownership.leader = random_.percent(50) ? 0 : random_.below(module_.facts.units.count());
      output.ownership.owners = static_cast<unsigned>(case_.cubes.count());
    }
    output.count = std::uint64_t{output.ownership.owners} * output.ownership.per_unit;
    if (random_.percent(40)) output.count -= random_.below(std::min<std::uint64_t>(output.count + 1, 40));
    const Type element = any_element(output);
    add_buffer(output, element, false);
  }
  for (std::size_t i = 0, count = scope_->memories.size(); i < count; ++i) {
    if (random_.percent(module_.facts.overlap ? 60 : 15)) add_alias(i);
  }
  if (random_.percent(40)) {
    const Type element = any_type(ir::Number);
    const bool zeroed = random_.percent(50);
    add_buffer({.count = random_.pick({1U, 4U, 37U}),
                .role = Role::Accumulator,
                .accumulation = any_accumulation(random_, element, zeroed)},
               element, zeroed);
  }
}

/// Another name for a buffer, from some element on: a second argument where the launch allows that, or else a view.
void Generator::add_alias(std::size_t original) {
  scope_->memories[original].aliased = true;
  Memory alias = scope_->memories[original];
  Type element = alias.element();
  const std::uint64_t skipped = std::min<std::uint64_t>(alias.count, random_.pick({0, 0, 1, 2, 16}));
  const std::uint64_t bytes = skipped * element.size();
  alias.count -= skipped;
  alias.ownership.shift -= static_cast<std::int64_t>(skipped);
  if (alias.punned && random_.percent(50)) {
    element = element.is_value() ? Type::bytes(element.size(), promised_alignment(element)) : whole(element);
  }
  const bool may_overlap = module_.facts.overlap || alias.role == Role::ReadOnly;
  if (may_overlap && (!module_.facts.aligned || bytes % 16 == 0)) {
    const auto& parameters = module_.kernel().parameters();
    Argument place = case_.arguments[std::ranges::find(parameters, alias.pointer) - parameters.begin()];
    place.value += bytes;
    bind_buffer(alias, element, place);
  } else {
    const Type pointer = Type::pointer(Type::runtime_array(element), Space::Global);
    alias.pointer = emit_as(pointer, Opcode::View, {alias.pointer}, {static_cast<std::int64_t>(bytes)});
    alias.length = with(Opcode::Sub, alias.length, static_cast<std::int64_t>(skipped));
    scope_->memories.push_back(alias);
  }
}

Generator::Memory& Generator::add_array(Memory memory, Space space, Type element) {
  const Type pointer = Type::pointer(Type::array(element, memory.count), space);
  memory.pointer = scope_->builder.emit_as(pointer, Opcode::Alloc, {}, {random_.pick({0, 0, 0, 64})});
  memory.origin = memory.pointer;
  memory.length = number(module_.facts.index_type(), static_cast<std::int64_t>(memory.count));
  return scope_->memories.emplace_back(memory);
}

void Generator::add_table() {
  Memory table{.count = random_.pick({1U, 4U, 8U, 16U, 19U, 32U}), .role = Role::ReadOnly};
  const Type element = any_element(table);
  const Block block{ir::part_type(whole(element)).dtype(), table.count * element.size(), random_.between(1, 999)};
  const std::vector<std::byte> bytes = block.contents(features_.subnormals);
  add_array(table, Space::Constant, element).pointer->op->text =
      module_.keep({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void Generator::initialise(const Memory& memory, Value* index) {
  Value* first = value(whole(memory.element()));
  emit(Opcode::Store, {memory.pointer, index, scope_->builder.boolean(true), first});
}

void Generator::add_local_array() {
  Memory memory{.count = random_.between(1, 5), .role = Role::Private};
  const Type element = any_element(memory);
  memory = add_array(memory, Space::Local, element);
  for (unsigned i = 0; i < memory.count; ++i) initialise(memory, number(memory.length->type, i));
}

void Generator::add_shared_array() {
  const auto units = static_cast<unsigned>(module_.facts.units.count());
  Memory memory{.role = Role::Owned, .ownership = any_ownership(units)};
  memory.count = std::uint64_t{units} * memory.ownership.per_unit;
  const Type element = any_element(memory);
  if (memory.count * element.size() > 20000) return;
  memory = add_array(memory, Space::Shared, element);
  for (unsigned i = 0; i < memory.ownership.per_unit; ++i) {
    initialise(memory, owned_index(memory, number(memory.length->type, i)));
  }
}

/// The number of this unit among the memory's owners, or of another whose elements it may read.
Value* Generator::owner_number(const Memory& memory) {
  const DType type = module_.facts.index_type().dtype();
  const Dim3& units = module_.facts.units;
  const bool global = memory.pointer->type.space() == Space::Global;
  if (memory.ownership.leader) return emit(Opcode::CubePos, {}, {linear});
  if (global && memory.ownership.numbering == 0) return emit(Opcode::AbsolutePos, {}, {linear});
  Value* unit = nullptr;
  if (memory.role == Role::CubeReadable) {
    unit = with(Opcode::Rem, index(), units.count());
  } else if (memory.role == Role::PlaneReadable) {
    const unsigned plane_size = module_.facts.plane_size;
    Value* first = with(Opcode::Mul, cast(emit(Opcode::PlanePos), type), plane_size);
    unit = with(Opcode::Min, emit(Opcode::Add, {first, with(Opcode::And, index(), plane_size - 1)}), units.count() - 1);
  } else if (memory.ownership.numbering == 1) {
    unit = emit(Opcode::UnitPos, {}, {linear});
  } else {
    unit = emit(Opcode::UnitPos, {}, {2});
    for (const unsigned axis : {1, 0}) {
      unit = emit(Opcode::Add, {with(Opcode::Mul, unit, units[axis]), emit(Opcode::UnitPos, {}, {axis})});
    }
  }
  unit = cast(unit, type);
  if (!global) return unit;
  return emit(Opcode::Add, {with(Opcode::Mul, emit(Opcode::CubePos, {}, {linear}), units.count()), unit});
}

Value* Generator::owned_index(const Memory& memory, Value* which) {
  const Ownership& ownership = memory.ownership;
  Value* result = owner_number(memory);
  if (ownership.reversed) result = emit(Opcode::Sub, {number(result->type, ownership.owners - 1), result});
  if (ownership.per_unit > 1) {
    result = ownership.interleaved ? emit(Opcode::Add, {with(Opcode::Mul, which, ownership.owners), result})
                                   : emit(Opcode::Add, {with(Opcode::Mul, result, ownership.per_unit), which});
  }
  return ownership.shift == 0 ? result : with(Opcode::Add, result, ownership.shift);
}

ir::Op& Generator::access(const Memory& memory, Opcode code, Type type, std::int64_t offset, const Values& operands) {
  const Type index_type = memory.length->type;
  const bool has_owners =
      memory.role == Role::Owned || memory.role == Role::CubeReadable || memory.role == Role::PlaneReadable;
  const unsigned choices = has_owners ? memory.ownership.per_unit : static_cast<unsigned>(memory.count) + 1;
  const bool fixed = random_.percent(has_owners || memory.role == Role::Private ? 65 : 10) || choices == 1;
  Value* at = fixed ? number(index_type, random_.below(choices)) : index(random_.percent(15));
  // An index that comes back into range only by wrapping.
  if (!has_owners && random_.percent(15))
    at = with(Opcode::Add, emit(Opcode::Sub, {at, index()}), random_.between(1, 40));
  if (has_owners) at = owned_index(memory, fixed ? at : with(Opcode::Rem, at, choices));

  Value* guard = scope_->builder.boolean(true);
  if (!has_owners && random_.percent(25)) {
    at = random_.percent(50) ? emit(Opcode::Rem, {at, memory.length})
                             : emit(Opcode::Min, {at, with(Opcode::Sub, memory.length, 1)});
    if (memory.count == 0 || random_.percent(50)) guard = emit(Opcode::Less, {at, memory.length});
  } else {
    guard = emit(Opcode::Less, {at, memory.length});
  }
  if (memory.ownership.leader && memory.role == Role::Owned) {
    guard =
        emit(Opcode::And, {with(Opcode::Equal, emit(Opcode::UnitPos, {}, {linear}), *memory.ownership.leader), guard});
  }
  if (random_.percent(10)) guard = emit(Opcode::And, {guard, condition()});

  Values all{memory.pointer, at, guard};
  all.insert(all.end(), operands.begin(), operands.end());
  if (operands.empty()) return *emit_as(type, code, all, {offset})->op;
  emit(code, all, {offset});
  return *scope_->builder.block().last;
}

/// An access to the whole element, or to a field of it where it is punned.
ir::Op& Generator::access(const Memory& memory, Opcode code) {
  const ir::OpInfo& row = ir::info(code);
  const Type element = memory.element();
  Type type = whole(element);
  if (memory.punned && memory.role != Role::Accumulator) {
    const Type field = any_type(row.types == ir::Any ? ir::Data : ir::Integer);
    const bool fits = field.size() <= element.size() && promised_alignment(field) <= promised_alignment(element);
    type = fits && any_bits_are_valid(field.dtype()) ? field : type.scalar();
  }
  const unsigned step = promised_alignment(type);
  const std::int64_t offset = std::int64_t{step} * random_.below((element.size() - type.size()) / step + 1);
  Values operands;
  while (operands.size() + 3 < row.operands.size()) {
    const bool counts = memory.role == Role::Accumulator && code == Opcode::AtomicAdd && type.is_float();
    Value* stored = counts ? cast(value(type.with(DType::Bool)), type.dtype()) : value(type);
    if (memory.role == Role::Accumulator && code == Opcode::Store) stored = number(type, 1);
    const bool compared = code == Opcode::AtomicCompareExchange;
    operands.push_back(memory.punned || compared ? without_nan(stored) : stored);
  }
  return access(memory, code, type, offset, operands);
}

const Generator::Memory* Generator::find_memory(std::initializer_list<Role> roles) {
  std::vector<const Memory*> fitting;
  for (const Memory& memory : scope_->memories) {
    if (std::ranges::contains(roles, memory.role)) fitting.push_back(&memory);
  }
  return fitting.empty() ? nullptr : random_.pick(fitting);
}

/// Reads at or near an index that a branch has tested.
void Generator::load_tested() {
  auto [memory, at] = random_.pick(scope_->tested);
  Value* guard = scope_->builder.boolean(true);
  if (random_.percent(50)) {
    at = with(random_.pick({Opcode::Add, Opcode::Sub, Opcode::Div, Opcode::Xor, Opcode::And}), at, random_.below(4));
    guard = emit(Opcode::Less, {at, memory.length});
  }
  offer(emit_as(whole(memory.element()), Opcode::Load, {memory.pointer, at, guard}));
}

void Generator::load() {
  if (!scope_->tested.empty() && random_.percent(50)) return load_tested();
  const Memory* memory =
      find_memory({Role::ReadOnly, Role::Private, Role::Owned, Role::CubeReadable, Role::PlaneReadable});
  if (!memory) return;
  const Op& op = access(*memory, Opcode::Load);
  if (memory->role == Role::ReadOnly && is_uniform(op.index()) && is_uniform(op.guard())) uniform_.insert(op.result());
  offer(op.result());
}

void Generator::store() {
  if (const Memory* memory = find_memory({Role::Private, Role::Owned})) access(*memory, Opcode::Store);
}

/// Reads a place again, after something that may have changed it.
void Generator::reload() {
  const Memory* found = find_memory({Role::Private, Role::Owned});
  if (!found) return;
  const Memory memory = *found;
  const Op& first = access(memory, random_.pick({Opcode::Load, Opcode::Store}));
  if (!first.results.empty()) offer(first.result());
  if (random_.percent(50)) statements(1);
  if (random_.percent(70)) {
    std::vector<Memory> names = scope_->memories;
    std::erase_if(names, [&](const Memory& name) { return name.origin != memory.origin; });
    access(random_.pick(names), Opcode::Store);
  }
  offer(
      emit_as(first.type_parameter(), Opcode::Load, {first.memory(), first.index(), first.guard()}, {first.offset()}));
}

/// Reads neighbouring components one by one and writes them back in another order, as a struct's fields would be.
void Generator::copy() {
  const Memory* memory = find_memory({Role::Private, Role::Owned});
  if (!memory) return;
  const Type all = whole(memory->element());
  const auto size = static_cast<std::int64_t>(all.scalar().size());
  const Op& first = access(*memory, Opcode::Load, all.scalar(), 0, {});
  Values fields{offer(first.result())};
  for (unsigned i = 1; i < std::min(all.width(), 4U); ++i) {
    fields.push_back(offer(emit_as(all.scalar(), Opcode::Load, first.operands, {i * size})));
    if (random_.percent(15)) store();
  }
  fields.insert(fields.begin(), value(all.scalar()));
  for (unsigned i = 0; i + 1 < fields.size(); ++i) {
    emit(Opcode::Store, {first.memory(), first.index(), first.guard(), fields[i]}, {i * size});
    if (random_.percent(15)) load();
  }
}

void Generator::atomic() {
  const Memory* memory = find_memory({Role::Owned, Role::Accumulator});
  if (!memory) return;
  const bool owned = memory->role == Role::Owned;
  std::vector<Opcode> codes;
  for (const ir::OpInfo& row : ir::op_table()) {
    if (row.has(ir::Access) && (row.effects & ir::Orders) && whole(memory->element()).is(row.types))
      codes.push_back(row.code);
  }
  if (codes.empty() || (!features_.atomics64 && whole(memory->element()).scalar_bits() == 64)) return;
  Op& op = access(*memory, owned ? random_.pick(codes) : memory->accumulation);
  if (op.code == Opcode::Store) return;
  if (random_.percent(25) && features_.acquire_release) {
    const bool reads = !op.results.empty();
    const bool writes = (op.effects() & ir::Writes) != 0;
    const ir::Order order = !writes ? ir::Order::Acquire : reads ? ir::Order::AcquireRelease : ir::Order::Release;
    op.attributes[1] = static_cast<std::int64_t>(order);
  }
  if (owned || op.memory()->type.space() == Space::Shared) op.attributes[2] = random_.pick({0, 0, 1, 2});
  if (owned && !op.results.empty()) offer(op.result());
}

/// Between two barriers, lets other units at what a unit owns.
void Generator::lend_memory() {
  const Memory* found = find_memory({Role::Owned});
  if (!found || !scope_->uniform || found->aliased) return;
  const bool shared = found->pointer->type.space() == Space::Shared;
  if (!shared && found->ownership.numbering == 0) return;
  const auto which = static_cast<std::size_t>(found - scope_->memories.data());
  const Type type = whole(found->element());
  Role role = shared ? Role::ReadOnly : Role::CubeReadable;
  if (shared && type.is(ir::Number) && random_.percent(30)) role = Role::Accumulator;
  // A plane's barrier does not order the writes of lanes that have exited.
  if (!exits_ && !found->ownership.leader && random_.percent(25)) role = Role::PlaneReadable;
  const Opcode barrier = role == Role::PlaneReadable ? Opcode::SyncPlane : Opcode::SyncCube;

  if (random_.percent(60)) access(*found, Opcode::Store);
  emit(barrier);
  // No jump may skip the second barrier.
  const std::vector<Loop> loops = std::exchange(scope_->loops, {});
  const auto tested = scope_->tested;
  const bool was_lending = std::exchange(scope_->lending, true);
  scope_->memories[which].role = role;
  scope_->memories[which].accumulation = any_accumulation(random_, type, false);
  if (role == Role::Accumulator) {
    access(scope_->memories[which], scope_->memories[which].accumulation);
  } else {
    offer(access(scope_->memories[which], Opcode::Load).result());
  }
  statements(random_.below(4));
  emit(barrier);
  scope_->memories[which].role = Role::Owned;
  scope_->loops = loops;
  scope_->tested = tested;
  scope_->lending = was_lending;
  if (role == Role::Accumulator) offer(access(scope_->memories[which], Opcode::Load).result());
}

}  // namespace cubist::fuzz
