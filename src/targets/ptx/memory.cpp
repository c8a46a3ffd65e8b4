#include <algorithm>

#include "passes/vectors/pieces.hpp"
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

constexpr std::int64_t max_offset = 0x7fffffff;

/// Constant tables lie in global memory, which has no size limit and serves units that read different entries at once.
std::string_view space_name(Space space) {
  if (space == Space::Shared) return "shared";
  return space == Space::Global || space == Space::Constant ? "global" : "local";
}

std::string_view scope_name(std::int64_t scope) {
  constexpr std::array<std::string_view, 3> names{"gpu", "cta", "sys"};
  return names[static_cast<std::size_t>(scope)];
}

/// The order and scope of an atomic op. A load cannot release, nor a store acquire.
std::string ordering(const Op& op) {
  const auto order = static_cast<Order>(op.attributes[1]);
  const bool acquires = (order == Order::Acquire || order == Order::AcquireRelease) && op.code != Opcode::AtomicStore;
  const bool releases = (order == Order::Release || order == Order::AcquireRelease) && op.code != Opcode::AtomicLoad;
  constexpr std::array<std::string_view, 4> names{"relaxed", "acquire", "release", "acq_rel"};
  return join({names[(acquires ? 1 : 0) + (releases ? 2 : 0)], scope_name(op.attributes[2])});
}

Operand plus(Writer& out, Operand pointer, std::int64_t bytes) {
  if (bytes == 0) return pointer;
  const Operand step = out.resize(immediate(static_cast<std::uint64_t>(bytes), Kind::B64), pointer.kind);
  return out.compute(pointer.kind, {pointer.kind == Kind::B64 ? "add.s64" : "add.s32"}, {pointer, step});
}

struct Address {
  Operand base;
  std::int64_t offset;

  std::string text() const { return offset == 0 ? fmt::format("[{}]", base) : fmt::format("[{}+{}]", base, offset); }
};

/// Whether each element of the array has an index below 2^31.
bool is_short(const Emitter& emitter, const Value* memory) {
  const Type array = memory->type.inner();
  if (array.kind() == TypeKind::Array) return array.length() <= max_offset;
  return emitter.function.is_kernel() && memory->block && !emitter.function.module().facts.wide_index;
}

/// The constant part of the index goes into the offset, so that neighbouring accesses share the rest. In a short array
/// that is exact even if the sum wraps: `x + c` below 2^31 means that x fits an i32 for c >= 0, and a u32 otherwise.
Address address_of(Emitter& emitter, const Value* memory, Value* whole_index, std::int64_t bytes_on) {
  Writer& out = emitter.out;
  const Operand pointer = emitter.one(memory);
  const std::uint64_t stride = memory->type.element().size();
  const bool wide = whole_index->type.size() == 8;
  const bool short_array = is_short(emitter, memory);
  passes::IndexParts index = passes::take_apart(whole_index);
  const std::int64_t limit = max_offset / static_cast<std::int64_t>(std::max<std::uint64_t>(stride, 1));
  const bool exact = wide || short_array || pointer.kind == Kind::B32;
  if (!exact || index.constant > limit || index.constant < -limit) {
    index = {whole_index, 0};
  }

  Operand base = pointer;
  if (index.base && pointer.kind == Kind::B32) {
    base = out.compute(Kind::B32, {"mad.lo.u32"},
                       {out.resize(emitter.one(index.base), Kind::B32), immediate(stride), pointer});
  } else if (index.base && (wide || stride > max_offset)) {
    base = out.compute(Kind::B64, {"mad.lo.u64"},
                       {out.resize(emitter.one(index.base), Kind::B64), immediate(stride), pointer});
  } else if (index.base) {
    const bool is_signed = short_array && index.constant >= 0;
    // As one `mad.wide`, ptxas takes two or three instructions for this.
    const Operand bytes =
        out.compute(Kind::B64, {"mul.wide", is_signed ? "s32" : "u32"}, {emitter.one(index.base), immediate(stride)});
    base = out.compute(Kind::B64, {"add.s64"}, {pointer, bytes});
  }
  const std::int64_t offset = index.constant * static_cast<std::int64_t>(stride) + bytes_on;
  return offset > max_offset ? Address{plus(out, base, offset), 0} : Address{base, offset};
}

std::string_view vector_name(std::size_t count) { return count == 1 ? "" : count == 2 ? "v2" : "v4"; }
std::string_view bits_name(Type type) { return type.size() == 1 ? "b8" : name(register_kind(type)); }

/// Registers for the result, which hold 0 if the guard may be false.
Registers define_result(Emitter& emitter, const Op& op) {
  const Registers result = emitter.define(op.result());
  if (!op.guard()->is_constant(1)) {
    for (const Operand each : result) emitter.out.move(each, immediate(0));
  }
  return result;
}

void print_load_or_store(Emitter& emitter, const Op& op, const Address& address) {
  const Space space = op.memory()->type.space();
  const bool loads = !op.results.empty();
  const bool atomic = op.code == Opcode::AtomicLoad || op.code == Opcode::AtomicStore;
  const bool cached = op.code == Opcode::Load &&
                      (space == Space::Constant || (space == Space::Global && emitter.is_read_only(op.memory())));
  const Registers data = loads ? define_result(emitter, op) : emitter.of(op.operands[3]);
  const std::string mnemonic =
      join({loads ? "ld" : "st", atomic ? ordering(op) : "", space_name(space), cached ? "nc" : "",
            vector_name(data.size()), bits_name(passes::accessed_type(op))});
  emitter.out.when(emitter.one(op.guard()));
  if (loads) {
    emitter.out.line("{} {}, {}", mnemonic, group(data), address.text());
  } else {
    emitter.out.line("{} {}, {}", mnemonic, address.text(), group(data));
  }
}

/// The operation and its type.
std::string update_name(const Op& op) {
  const Type type = op.type_parameter();
  switch (op.code) {
  case Opcode::AtomicAdd:
    if (type.is_integer()) return join({"add", type_name(type.as_unsigned())});
    return join({"add", is_half(type) ? "noftz" : "", vector_name(register_count(type)), type_name(type)});
  case Opcode::AtomicMin: return join({"min", type_name(type)});
  case Opcode::AtomicMax: return join({"max", type_name(type)});
  case Opcode::AtomicAnd: return join({"and", bits_name(type)});
  case Opcode::AtomicOr: return join({"or", bits_name(type)});
  case Opcode::AtomicXor: return join({"xor", bits_name(type)});
  case Opcode::AtomicExchange: return join({"exch", bits_name(type)});
  default: return join({"cas", bits_name(type)});
  }
}

void print_update(Emitter& emitter, const Op& op, const Address& address) {
  std::string operands;
  for (const Value* value : std::span(op.operands).subspan(3)) {
    std::vector<Operand> registers;
    for (const Operand each : emitter.of(value)) registers.push_back(emitter.out.in_register(each));
    operands += ", " + group(registers);
  }
  const Registers result = define_result(emitter, op);
  emitter.out.when(emitter.one(op.guard()));
  emitter.out.line("atom.{}.{}.{} {}, {}{}", ordering(op), space_name(op.memory()->type.space()), update_name(op),
                   group(result), address.text(), operands);
}

/// Declares the array, and returns its address as a constant expression.
std::string declare(Emitter& emitter, const Op& alloc) {
  const Type type = alloc.result()->type;
  if (type.space() == Space::Shared) return fmt::format("shared_bytes+{}", emitter.symbols.shared.offsets.at(&alloc));
  const bool table = type.space() == Space::Constant;
  const std::string symbol =
      table ? fmt::format("table{}", emitter.symbols.tables++) : fmt::format("array{}", alloc.id);
  std::string& text = table ? emitter.symbols.declarations : emitter.local_arrays;
  text += fmt::format("{} .align {} .b8 {}[{}]", table ? ".global" : "  .local", passes::alloc_alignment(alloc), symbol,
                      std::max<std::uint64_t>(type.inner().size(), 1));
  if (table && !alloc.text.empty()) {
    text += " = {";
    for (const char byte : alloc.text) (text += std::to_string(static_cast<unsigned char>(byte))) += ',';
    text.back() = '}';
  }
  text += ";\n";
  return symbol;
}

}  // namespace

void print_pointer(Emitter& emitter, const Op& op) {
  if (op.code == Opcode::View) {
    return emitter.bind(op.result(), plus(emitter.out, emitter.one(op.operands[0]), op.attributes[0]));
  }
  if (op.code == Opcode::Misalignment) {
    const Operand address = emitter.out.resize(emitter.one(op.operands[0]), Kind::B32);
    return emitter.bind(op.result(), emitter.out.compute(Kind::B32, {"and.b32"}, {address, immediate(3)}));
  }
  if (!emitter.held(op.result()).empty()) return;
  const Operand pointer = emitter.define(op.result()).front();
  emitter.out.line("mov.{} {}, {}", pointer.kind == Kind::B64 ? "u64" : "u32", pointer, declare(emitter, op));
}

std::string place_of(Emitter& emitter, const Op& op, std::size_t operand) {
  return address_of(emitter, op.operands[operand], op.operands[operand + 1], 0).text();
}

void print_access(Emitter& emitter, const Op& op) {
  if (!emitter.held(op.memory()).empty()) return print_held_access(emitter, op);
  const Address address = address_of(emitter, op.memory(), op.index(), op.offset());
  if (op.info().effects != Updates) return print_load_or_store(emitter, op, address);
  print_update(emitter, op, address);
}

void print_fence(Emitter& emitter, const Op& op) {
  if (static_cast<Order>(op.attributes[0]) != Order::Relaxed)
    emitter.out.line("fence.acq_rel.{}", scope_name(op.attributes[1]));
}

}  // namespace cubist::targets::ptx
