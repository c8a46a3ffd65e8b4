#include "targets/wgsl/printer.hpp"

#include <bit>
#include <cstring>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "targets/source/printer.hpp"
#include "targets/wgsl/features.hpp"
#include "targets/wgsl/interface.hpp"

namespace cubist::targets::wgsl {

using namespace ir;

namespace {

constexpr source::Syntax syntax{.typed = "{0}: {1}",
                                .constant = "let ",
                                .variable = "var ",
                                .forever = "loop",
                                .procedure = "fn {0}({1})",
                                .function = "fn {0}({1}) -> {2}",
                                .member = "{0},",
                                .construct = "{0}({1})"};

constexpr std::string_view components = "xyzw";

std::string scalar_literal(DType type, std::uint64_t bits) {
  const auto signed_text = [](auto value, std::string_view suffix) {
    const std::string text = fmt::format("{}{}", value, suffix);
    return text[0] == '-' ? "(" + text + ")" : text;
  };
  switch (type) {
  case DType::Bool: return bits ? "true" : "false";
  case DType::U32: return bits < 0x10000 ? fmt::format("{}u", bits) : fmt::format("{:#x}u", bits);
  case DType::U64: return bits < 0x10000 ? fmt::format("{}lu", bits) : fmt::format("{:#x}lu", bits);
  // A minus sign is not part of a literal, so the least integer has none.
  case DType::I32: return bits == 0x80000000 ? "(-0x7fffffffi - 1i)" : signed_text(sign_extend(bits, 32), "i");
  case DType::I64:
    return bits == std::uint64_t{1} << 63 ? "(-0x7fffffffffffffffli - 1li)" : signed_text(sign_extend(bits, 64), "li");
  case DType::F32: return signed_text(std::bit_cast<float>(static_cast<std::uint32_t>(bits)), "f");
  default: return signed_text(std::bit_cast<double>(bits), "lf");
  }
}

std::string_view atomic_function(Opcode code) {
  switch (code) {
  case Opcode::Load:
  case Opcode::AtomicLoad: return "atomicLoad";
  case Opcode::Store:
  case Opcode::AtomicStore: return "atomicStore";
  case Opcode::AtomicExchange: return "atomicExchange";
  case Opcode::AtomicAdd: return "atomicAdd";
  case Opcode::AtomicMin: return "atomicMin";
  case Opcode::AtomicMax: return "atomicMax";
  case Opcode::AtomicAnd: return "atomicAnd";
  case Opcode::AtomicOr: return "atomicOr";
  case Opcode::AtomicXor: return "atomicXor";
  default: return "atomicCompareExchangeWeak";
  }
}

class WgslPrinter final : public source::Printer {
public:
  WgslPrinter(const Module& module, const Lowered& lowered) : Printer(syntax), module_(module), lowered_(lowered) {
    walk(module.kernel(), [&](Op& op) {
      has_planes_ |=
          op.code == Opcode::PlaneBallot || op.code == Opcode::PlaneShuffle || op.code == Opcode::PlaneShuffleXor;
    });
    list_parameters();
  }

  std::string print() {
    const std::string functions = print_functions(module_);
    return interface_.first_line() + declare_interface() + arrays_ + functions;
  }

private:
  /// A scalar parameter of the kernel, and its first word.
  struct Scalar {
    const Value* parameter;
    std::size_t word;
  };

  void list_parameters() {
    const List<Value*>& parameters = module_.kernel().parameters();
    const std::vector<std::uint32_t> uses = count_uses(module_.kernel());
    std::unordered_map<const Value*, Interface::Entry> sources;
    for (unsigned i = 0; i < parameters.size(); ++i) {
      const auto slots = static_cast<unsigned>(lowered_.slot_count);
      sources[parameters[i]] =
          i < slots ? Interface::Entry{Interface::Low, i} : Interface::Entry{Interface::Grid, i - slots};
    }
    sources[lowered_.zero] = {Interface::Zero, 0};
    for (const passes::BoundBuffer& bound : lowered_.buffers) {
      const unsigned slot = sources[bound.buffer].number;
      sources[bound.start] = {Interface::Low, slot};
      sources[bound.host] = {Interface::Host, static_cast<unsigned>(interface_.buffers.size())};
      interface_.buffers.push_back({bound.is_written ? Interface::WrittenBuffer : Interface::ReadBuffer, slot});
    }
    for (const Value* parameter : parameters) {
      if (parameter->type.is_pointer() || uses[parameter->id] == 0) continue;
      scalars_.push_back({parameter, interface_.words.size()});
      interface_.words.push_back(sources[parameter]);
      if (parameter->type.size() == 8) interface_.words.push_back({Interface::High, sources[parameter].number});
    }
  }

  std::string declare_interface() {
    std::string text;
    const auto declare = [&](std::size_t binding, bool writable, std::string_view name, std::string_view type) {
      text += fmt::format("@group(0) @binding({}) {} {}: {};\n", binding,
                          writable || module_.facts.overlap ? writable_binding : read_only_binding, name, type);
    };
    for (std::size_t i = 0; i < lowered_.buffers.size(); ++i) {
      const passes::BoundBuffer& bound = lowered_.buffers[i];
      declare(i, bound.is_written, fmt::format("buffer{}", i), type_name(bound.buffer->type.inner()));
    }
    if (interface_.spills()) {
      declare(lowered_.buffers.size(), false, "spilled", "array<u32>");
      text += "var<push_constant> first_word: u32;\n";
    } else if (!interface_.words.empty()) {
      text += "struct Words {";
      for (std::size_t i = 0; i < interface_.words.size(); ++i) text += fmt::format(" w{}: u32,", i);
      text += " }\nvar<push_constant> words: Words;\n";
    }
    if (has_planes_) {
      const unsigned size = module_.facts.plane_size;
      text += fmt::format("const plane_size = {}u;\nconst plane_lanes = {:#x}u;\n", size, low_mask(size));
    }
    return text;
  }

  std::string type_name(Type type) override {
    switch (type.kind()) {
    case TypeKind::Vector: return fmt::format("vec{}<{}>", type.width(), name(type.dtype()));
    case TypeKind::Atomic: return fmt::format("atomic<{}>", name(type.dtype()));
    case TypeKind::Array:
      return fmt::format("array<{}, {}>", type_name(type.element()), std::max<std::uint64_t>(type.length(), 1));
    case TypeKind::RuntimeArray: return fmt::format("array<{}>", type_name(type.element()));
    default: return name(type.dtype());
    }
  }

  std::string literal(Type type, std::uint64_t bits) override {
    const std::string scalar = scalar_literal(type.dtype(), bits);
    return type.is_vector() ? fmt::format("vec{}({})", type.width(), scalar) : scalar;
  }

  std::string word(std::size_t number) const {
    return interface_.spills() ? fmt::format("spilled[first_word + {}]", number) : fmt::format("words.w{}", number);
  }

  void open_kernel(const Function& /*kernel*/) override {
    line("@compute @workgroup_size({})", module_.facts.units.count());
    open(fmt::format("fn {}(@builtin(local_invocation_index) unit: u32, @builtin(workgroup_id) cube: vec3<u32>{})",
                     kernel_symbol, has_planes_ ? ", @builtin(subgroup_invocation_id) lane: u32" : ""));
    if (has_planes_) line("let plane_start = lane & ~(plane_size - 1);");
    for (std::size_t i = 0; i < lowered_.buffers.size(); ++i)
      bind(lowered_.buffers[i].buffer, fmt::format("buffer{}", i));
    for (const auto& [parameter, first] : scalars_) {
      const Type type = parameter->type;
      const std::string bits =
          type.size() == 8 ? fmt::format("u64({}) | (u64({}) << 32)", word(first), word(first + 1)) : word(first);
      const std::string convert = type.is_bool() ? "bool" : fmt::format("bitcast<{}>", type_name(type));
      define(parameter, type.is(Unsigned) ? bits : fmt::format("{}({})", convert, bits));
    }
  }

  std::string spell(const Op& op) override {
    if (op.has(Access)) return access(op);
    if (lowered_.storage_barriers.contains(&op)) line("storageBarrier();");
    switch (op.code) {
    case Opcode::Alloc: return allocate(op);
    case Opcode::UnitPos: return "unit";
    case Opcode::CubePos: return fmt::format("{}(cube.{})", type_name(op.result()->type), components[op.attributes[0]]);
    case Opcode::Concat: return fmt::format("{}({})", type_name(op.result()->type), list(op.operands));
    case Opcode::Extract:
      return fmt::format("{}.{}", of(op.operands[0]), components.substr(op.attributes[0], op.result()->type.width()));
    case Opcode::ShiftLeft:
    case Opcode::ShiftRight: return expression(op) + shift_count(*op.operands[1]);
    case Opcode::Cast: return cast(op);
    default: return expression(op);
    }
  }

  std::string expression(const Op& op) {
    const source::Spelling* row = find_spelling(op);
    if (!row) source::unexpected(op);
    return fill(row->pattern, op);
  }

  /// A constant out of range is an error even where it is never run.
  std::string shift_count(const Value& count) {
    const Type type = count.type.with(DType::U32);
    if (count.is_constant()) return literal(type, count.bits % count.type.scalar_bits());
    return count.type == type ? of(&count) : fmt::format("{}({})", type_name(type), of(&count));
  }

  /// wgpu extends an integer by the sign of the result, so the size changes first.
  std::string cast(const Op& op) {
    const Type from = op.operands[0]->type;
    const Type to = op.result()->type;
    if (!from.is_integer() || !to.is_integer() || from.is_signed() == to.is_signed() || from.size() == to.size()) {
      return expression(op);
    }
    const Type resized = from.is_signed() ? to.as_signed() : to.as_unsigned();
    return fmt::format("{}({}({}))", type_name(to), type_name(resized), of(op.operands[0]));
  }

  std::string allocate(const Op& op) {
    const Type pointer = op.result()->type;
    const std::string array = fmt::format("array{}", array_count_++);
    const std::string type = type_name(pointer.inner());
    if (pointer.space() == Space::Shared) {
      arrays_ += fmt::format("var<workgroup> {}: {};\n", array, type);
    } else if (pointer.space() == Space::Constant) {
      // Indexing a `const` at run time would copy it each time.
      arrays_ += fmt::format("var<private> {} = {}({});\n", array, type, table(op.text, pointer.element()));
    } else {
      line("var {}: {};", array, type);
    }
    bind(op.result(), array);
    return {};
  }

  static std::string table(std::string_view bytes, Type element) {
    std::string text;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(std::uint32_t)) {
      std::uint32_t value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      if (element.is_vector() && at % element.size() == 0) text += fmt::format("vec{}(", element.width());
      text += scalar_literal(DType::U32, value);
      text += element.is_vector() && (at + sizeof value) % element.size() == 0 ? "), " : ", ";
    }
    return text;
  }

  std::string access(const Op& op) {
    const Type array = op.memory()->type.inner();
    const Value* index = op.index();
    // A constant index past the end is an error even under a false guard.
    const bool is_stray = index->is_constant() && array.kind() == TypeKind::Array && index->bits >= array.length();
    const std::string place = fmt::format("{}[{}]", of(op.memory()), is_stray ? "0" : of(index));
    const std::string values = list(std::span(op.operands).subspan(3));
    if (array.element().kind() != TypeKind::Atomic) return op.code == Opcode::Load ? place : place + " = " + values;
    std::string call = fmt::format("{}(&{}{}{})", atomic_function(op.code), place, values.empty() ? "" : ", ", values);
    if (op.code != Opcode::AtomicCompareExchange) return call;

    const std::string old = fmt::format("old{}", op.id);
    line("var {}: {};", old, type_name(op.result()->type));
    open("loop");
    line("let attempt = {};", call);
    line("{} = attempt.old_value;", old);
    line("if (attempt.exchanged || {} != {}) {{ break; }}", old, of(op.operands[3]));
    close();
    return old;
  }

  const Module& module_;
  const Lowered& lowered_;
  Interface interface_;
  std::vector<Scalar> scalars_;
  bool has_planes_ = false;
  std::string arrays_;  ///< The declarations of those that must stand outside functions.
  unsigned array_count_ = 0;
};

}  // namespace

std::string print(const Module& module, const Lowered& lowered) { return WgslPrinter(module, lowered).print(); }

}  // namespace cubist::targets::wgsl
