#include "targets/ptx/emitter.hpp"

#include <algorithm>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/float_bits.hpp"
#include "support/fail.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

/// A file name that is safe between quotes.
std::string quotable(std::string_view name) {
  std::string text(name);
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '_');
  return text;
}

}  // namespace

Kind register_kind(Type type) {
  if (type.is_pointer()) return type.space() == Space::Shared ? Kind::B32 : Kind::B64;
  if (type.kind() == TypeKind::TensorMap) return Kind::B64;
  if (type.is_bool()) return Kind::Predicate;
  if (type.size() <= 2) return Kind::B16;
  return type.scalar_bits() == 64 ? Kind::B64 : Kind::B32;
}

unsigned register_count(Type type) {
  if (!type.is_value()) return 1;
  const unsigned bytes = size(register_kind(type));
  return static_cast<unsigned>((type.size() + bytes - 1) / bytes);
}

std::string_view type_name(Type type) {
  const bool pair = type.is_vector();
  switch (type.dtype()) {
  case DType::Bool: return "pred";
  case DType::I8: return "s8";
  case DType::I16: return "s16";
  case DType::I32: return "s32";
  case DType::I64: return "s64";
  case DType::F16: return pair ? "f16x2" : "f16";
  case DType::BF16: return pair ? "bf16x2" : "bf16";
  case DType::Flex32: return "f32";
  case DType::E4M3: return "e4m3x2";
  case DType::E5M2: return "e5m2x2";
  default: return name(type.dtype());
  }
}

void unexpected(const Op& op) {
  const Type type = op.type_parameter();
  fail<InternalError>("PTX has no instruction for {} {}", op.info().name, type ? type.text() : "");
}

Emitter::Emitter(const Function& printed, Symbols& module_symbols)
    : function(printed),
      symbols(module_symbols),
      registers_(printed.value_count()),
      bits_matter_(passes::find_bits_that_matter(printed)),
      read_only_(passes::find_read_only(printed)) {
  walk(printed, [&](const Op& op) {
    if (op.code != Opcode::WarpgroupMma) return;
    std::vector<Operand>& registers = held_[op.operands[0]];
    while (registers.size() < op.operands[0]->type.inner().length()) registers.push_back(out.fresh(Kind::B32));
  });
}

Registers Emitter::held(const Value* memory) const {
  const auto found = held_.find(memory);
  return found == held_.end() ? Registers() : found->second;
}

std::string Emitter::braced(const Value* value) {
  std::vector<Operand> registers;
  for (const Operand each : of(value)) registers.push_back(out.in_register(each));
  return registers.size() == 1 ? '{' + group(registers) + '}' : group(registers);
}

std::span<Operand> Emitter::allocate(const Value* value) {
  const unsigned count = register_count(value->type);
  const std::span<Operand> registers(std::pmr::polymorphic_allocator<Operand>(&arena_).allocate(count), count);
  registers_[value->id] = registers;
  return registers;
}

Registers Emitter::of(const Value* value) {
  if (value->type.is_pointer() && held_.contains(value)) {
    fail_at(value->op->location, "a warpgroup's accumulator has no address, to view or to pass to a function");
  }
  if (value->is_constant() && registers_[value->id].empty()) {
    const Kind kind = register_kind(value->type);
    const auto scalar_bits = static_cast<unsigned>(8 * value->type.scalar().size());
    const unsigned copies = std::min(value->type.width(), 8 * size(kind) / scalar_bits);
    std::uint64_t bits = 0;
    for (unsigned i = 0; i < copies; ++i) bits |= value->bits << (i * scalar_bits);
    for (Operand& operand : allocate(value)) operand = immediate(bits, kind);
  }
  return registers_[value->id];
}

Operand Emitter::typed(const Value* value) {
  Operand operand = one(value);
  if (operand.is_register() || value->type.is_integer()) return operand;
  if (value->type.scalar_bits() < 32) return out.in_register(operand);
  operand.form = Operand::Float;
  return operand;
}

Registers Emitter::define(const Value* value) {
  const std::span<Operand> registers = allocate(value);
  for (Operand& operand : registers) operand = out.fresh(register_kind(value->type));
  return registers;
}

void Emitter::bind(const Value* value, Registers registers) {
  std::copy(registers.begin(), registers.end(), allocate(value).begin());
}

void Emitter::locate(Location location) {
  if (location.line == 0 || (location.line == location_.line && location.file == location_.file)) return;
  location_ = location;
  std::vector<std::string_view>& files = symbols.files;
  const auto number = static_cast<std::size_t>(std::ranges::find(files, location.file) - files.begin()) + 1;
  if (number > files.size()) {
    files.emplace_back(location.file);
    symbols.declarations += fmt::format(".file {} \"{}\"\n", number, quotable(location.file));
  }
  out.raw(fmt::format("  .loc {} {} 0\n", number, location.line));
}

}  // namespace cubist::targets::ptx
