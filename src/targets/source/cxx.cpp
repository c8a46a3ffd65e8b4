#include "targets/source/cxx.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/evaluate.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/expand/expand.hpp"
#include "passes/expand/plane.hpp"
#include "passes/vectors/vectors.hpp"
#include "support/fail.hpp"

namespace cubist::targets::source {

using namespace ir;

namespace {

constexpr Syntax syntax{.typed = "{1} {0}",
                        .constant = "const ",
                        .variable = "",
                        .forever = "for (;;)",
                        .procedure = "static void {0}({1})",
                        .function = "static {2} {0}({1})",
                        .member = "{0};",
                        .construct = "{0}{{{1}}}"};

namespace table {
using namespace types;
using enum Opcode;

constexpr auto words = int32 | int64;
constexpr auto signed_words = i32 | i64;
constexpr auto integers = words | small_integers | boolean;
constexpr auto floats = f16 | f32 | f64;

/// Signed arithmetic goes by way of unsigned, which wraps. Small integers are widened first, or C++ would make them
/// signed.
constexpr Spelling plain[] = {
    {Add, signed_words, "$T($U($0) + $U($1))"},
    {Add, words | floats, "$0 + $1"},
    {Sub, signed_words, "$T($U($0) - $U($1))"},
    {Sub, words | floats, "$0 - $1"},
    {Mul, signed_words, "$T($U($0) * $U($1))"},
    {Mul, words | floats, "$0 * $1"},
    {Div, words, "$0 / $1", InDomain},
    {Div, f32 | f64, "$0 / $1"},
    {Rem, words, "$0 % $1", InDomain},
    {Neg, floats, "-$0"},

    {And, boolean, "$0 && $1"},
    {And, words, "$0 & $1"},
    {Or, boolean, "$0 || $1"},
    {Or, words, "$0 | $1"},
    {Xor, boolean, "$0 != $1"},
    {Xor, words, "$0 ^ $1"},
    {Not, boolean, "!$0"},
    {Not, words, "~$0"},
    {ShiftLeft, signed_words, "$T($U($0) << $1)", InDomain},
    {ShiftLeft, words, "$0 << $1", InDomain},
    {ShiftRight, words, "$0 >> $1", InDomain},

    {Equal, integers | floats, "$0 == $1"},
    {NotEqual, integers | floats, "$0 != $1"},
    {Less, integers | floats, "$0 < $1"},
    {LessEqual, integers | floats, "$0 <= $1"},
    {Select, any, "$0 ? $1 : $2"},

    {Cast, integers, "$R($0)", 0, integers | f32 | f64},
    {Cast, f32 | f64, "$R($0)", 0, boolean | f32 | f64},
    {Cast, f32 | f64, "$R($0)", InDomain, words},
    {Cast, f16, "$R($0)", 0, f32},
    {Cast, f32, "$R($0)", 0, f16},
    {Reinterpret, any, "as_type<$R>($0)"},

    {Load, any, "$P->value"},
    {Store, any, "$P->value = $3"},
};
}  // namespace table

const Spelling* find_spelling(const CxxLanguage& language, const Op& op) {
  const Spelling* own = find_spelling(language.spellings, op);
  return own ? own : find_spelling(table::plain, op);
}

/// Whether the op can be printed once `pack_vectors` has been over it. The rest go to `expand_ops`.
bool is_native(const CxxLanguage& language, const Op& op) {
  switch (op.code) {
  case Opcode::UnitPos:
  case Opcode::CubePos:
  case Opcode::CubeCount: return static_cast<Axis>(op.attributes[0]) != Axis::Linear;
  case Opcode::Splat:
  case Opcode::Concat:
  case Opcode::Extract:
  case Opcode::Insert:
  case Opcode::Alloc:
  case Opcode::View:
  case Opcode::Misalignment:
  case Opcode::PlaneBallot:
  case Opcode::Fence:
  case Opcode::Call: return true;
  case Opcode::InlinePtx: return false;
  default: break;
  }
  if (op.has(Access) && (op.effects() & Orders) != 0 && op.type_parameter().is_vector()) return false;
  return op.has(HasRegions | Terminator) || find_spelling(language, op);
}

/// The type in which the language holds a scalar.
DType held_as(DType scalar) {
  if (scalar == DType::Flex32) return DType::F32;
  const bool is_own = (types::of(scalar) & (table::integers | table::floats)) != 0;
  return is_own ? scalar : Type(scalar).as_unsigned().dtype();
}

/// The shortest decimal that reads back as the same number, in parentheses if it is negative.
template <class Number>
std::string decimal(Number value, std::string_view suffix) {
  std::string digits = fmt::format("{}", value);
  if (std::is_floating_point_v<Number> && digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return fmt::format(fmt::runtime(digits[0] == '-' ? "({}{})" : "{}{}"), digits, suffix);
}

}  // namespace

void lower_for_cxx(Module& module, const CxxLanguage& language) {
  const auto native = [&](const Op& op) { return is_native(language, op); };
  for (Function* function : module.functions) passes::expand_plane_reductions(*function, native);
  passes::run(module, "lower_bools_in_memory", passes::lower_bools_in_memory);
  passes::run(module, "merge_accesses", passes::merge_accesses);
  passes::run(module, "split_accesses", passes::split_accesses);
  passes::expand_ops(module, language.name, native);
  passes::clean_up(module);
  // Cleaning up may have made ops of its own.
  passes::expand_ops(module, language.name, native);
  if (language.max_width != 0) passes::unroll_vectors(module, language.max_width);
  for (Function* function : module.functions) passes::pack_vectors(*function, [](const Op&) { return 1U; });
  passes::run(module, "pin_plane_ops", passes::pin_plane_ops);
  passes::lower_jumps(module);
  passes::run(module, "eliminate_dead_code", passes::eliminate_dead_code);
}

CxxPrinter::CxxPrinter(const CxxLanguage& language) : Printer(syntax), language_(language) {}

std::string CxxPrinter::print(const Module& module) {
  const std::string functions = print_functions(module);
  return tables_ + functions;
}

std::string CxxPrinter::type_name(Type type) {
  if (type.is_pointer()) return qualifier(type.space()) + scalar_name(DType::U8) + "*";
  const std::string scalar = scalar_name(held_as(type.dtype()));
  return type.is_vector() ? vector_name(scalar, type.width()) : scalar;
}

std::string CxxPrinter::literal(Type type, std::uint64_t bits) {
  if (type.is_vector()) {
    const std::string each = literal(type.scalar(), bits);
    std::string all = each;
    for (unsigned i = 1; i < type.width(); ++i) (all += ", ") += each;
    return construct(type, all);
  }
  type = held_as(type.dtype());
  const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const std::int64_t value = sign_extend(bits, type.scalar_bits());
  const bool is_lowest = bits == std::uint64_t{1} << (type.scalar_bits() - 1);
  if (type.is_bool()) return bits ? "true" : "false";
  if (type.is_integer() && type.size() < 4) {
    return fmt::format("{}({})", type_name(type), type.is_signed() ? value : static_cast<std::int64_t>(bits));
  }
  if (type.is(Unsigned)) return decimal(bits, type.size() == 8 ? "ul" : "u");
  if (type.is_signed() && !is_lowest) return decimal(value, type.size() == 8 ? "l" : "");
  if (type == DType::F32 && (std::isnormal(single) || bits == 0)) return decimal(single, "f");
  if (const auto wide = std::bit_cast<double>(bits); type == DType::F64 && (std::isnormal(wide) || bits == 0)) {
    return decimal(wide, "");
  }
  return fmt::format("as_type<{}>({}({:#x}))", type_name(type), type_name(type.as_unsigned()), bits);
}

std::string CxxPrinter::spell(const Op& op) {
  switch (op.code) {
  case Opcode::Splat:
  case Opcode::Concat:
  case Opcode::Extract:
  case Opcode::Insert: return regroup(op);
  case Opcode::Alloc: allocate(op); return {};
  case Opcode::View: bind(op.result(), op.offset() == 0 ? of(op.memory()) : fill("($0 + $A)", op)); return {};
  case Opcode::Misalignment:
    return fmt::format("{}(reinterpret_cast<{}>({}) & 3)", type_name(DType::U32), type_name(DType::U64),
                       of(op.memory()));
  default: break;
  }
  const Spelling* spelling = find_spelling(language_, op);
  if (!spelling) unexpected(op);
  return fill(spelling->pattern, op);
}

std::string CxxPrinter::placeholder(char key, const Op& op) {
  if (key == 'P') return address(op, fill("Cell<$T>", op));
  return Printer::placeholder(key, op);
}

/// Given two ways back to a loop's head, LLVM may make two loops of it, and let the lanes of different trips meet. It
/// cannot copy or remove the anchor, so there stays one way.
void CxxPrinter::open_loop(const Op& loop) {
  if (static_cast<Unroll>(loop.attributes[0]) == Unroll::Never) line("#pragma clang loop unroll(disable)");
  if ((deep_effects(loop) & Convergent) == 0) return Printer::open_loop(loop);
  open(fmt::format("for (;; {})", language_.anchor));
}

std::string CxxPrinter::address(const Op& access, std::string_view pointee) {
  const Type pointer = access.memory()->type;
  const Value* index = access.index();
  const std::uint64_t size = pointer.element().size();
  std::string bytes;
  if (index->is_constant()) {
    bytes = literal(DType::I64, index->bits * size + access.offset());
  } else {
    bytes = fmt::format("{} * {}ul", of(index), size);
    if (access.offset() != 0) bytes = fmt::format("({} + {}ul)", bytes, access.offset());
    // A 64-bit index may wrap around, to reach the word that the memory starts in.
    if (index->type.size() == 8) bytes = fmt::format("{}({})", type_name(DType::I64), bytes);
  }
  return fmt::format("reinterpret_cast<{}{}*>({} + {})", qualifier(pointer.space()), pointee, of(access.memory()),
                     bytes);
}

void CxxPrinter::receive(const Value* parameter, const std::string& slot) {
  const Type type = parameter->type;
  if (type.is(Bits)) return define(parameter, fmt::format("{}({})", type_name(type), slot));
  define(parameter, fmt::format("as_type<{}>({}({}))", type_name(type), type_name(type.as_unsigned()), slot));
}

void CxxPrinter::declare_shared(const Function& kernel) {
  walk(kernel, [&](Op& op) {
    if (op.code == Opcode::Alloc && op.result()->type.space() == Space::Shared) line("{};", array(op, of(op.result())));
  });
}

std::string CxxPrinter::component(const Value* value, unsigned index) {
  if (value->is_constant()) return literal(value->type.scalar(), value->bits);
  return value->type.is_vector() ? fmt::format("{}[{}]", of(value), index) : of(value);
}

std::string CxxPrinter::regroup(const Op& op) {
  const Type type = op.result()->type;
  std::vector<std::string> parts;
  if (op.code == Opcode::Splat) {
    parts.assign(type.width(), of(op.operands[0]));
  } else if (op.code == Opcode::Concat) {
    for (const Value* part : op.operands) {
      for (unsigned i = 0; i < part->type.width(); ++i) parts.push_back(component(part, i));
    }
  } else {
    const auto first = static_cast<unsigned>(op.attributes[0]);
    const bool inserts = op.code == Opcode::Insert;
    for (unsigned i = 0; i < type.width(); ++i) parts.push_back(component(op.operands[0], inserts ? i : first + i));
    if (inserts) parts[first] = of(op.operands[1]);
  }
  std::string all;
  for (const std::string& part : parts) (all += all.empty() ? "" : ", ") += part;
  return type.is_vector() ? construct(type, all) : all;
}

std::string CxxPrinter::array(const Op& alloc, std::string_view name) {
  const Type type = alloc.result()->type;
  // Whole words, since an atomic on a byte touches its word.
  const std::uint64_t bytes = (std::max<std::uint64_t>(type.inner().size(), 1) + 3) / 4 * 4;
  return fmt::format("alignas({}) {}{} {}[{}]", passes::alloc_alignment(alloc), storage(type.space()),
                     scalar_name(DType::U8), name, bytes);
}

void CxxPrinter::allocate(const Op& alloc) {
  const Space space = alloc.result()->type.space();
  if (space == Space::Shared) return;
  if (space != Space::Constant) return line("{};", array(alloc, of(alloc.result())));
  constexpr std::size_t bytes_per_line = 24;
  bind(alloc.result(), fmt::format("table{}", table_count_++));
  tables_ += fmt::format("\n{} = {{", array(alloc, of(alloc.result())));
  for (std::size_t i = 0; i < alloc.text.size(); ++i) {
    tables_ +=
        fmt::format("{} {},", i % bytes_per_line == 0 ? "\n " : "", static_cast<unsigned char>(alloc.text[i]) + 0);
  }
  tables_ += "\n};\n";
}

}  // namespace cubist::targets::source
