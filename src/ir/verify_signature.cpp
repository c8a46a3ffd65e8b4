// The type rules of single ops.
#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
#include "ir/verify.hpp"
#include "support/fail.hpp"

namespace cubist::ir {
namespace {

/// Offsets and alignments stay below this, so that arithmetic on them cannot overflow.
constexpr std::int64_t max_attribute = std::int64_t{1} << 30;

void require(const Op& op, bool holds, std::string_view rule) {
  if (holds) return;
  std::string types;
  for (const Value* operand : op.operands) types += (types.empty() ? "" : ", ") + operand->type.text();
  types = "(" + types + ")";
  for (const Value* result : op.results) types += (result == op.result() ? " -> " : ", ") + result->type.text();
  fail_at(op.location, "{} {}, but here it is {}", op.info().name, rule, types);
}

bool is_memory(Type type) {
  if (!type.is_pointer()) return false;
  const TypeKind kind = type.inner().kind();
  return (kind == TypeKind::Array || kind == TypeKind::RuntimeArray) && !type.element().is_pointer();
}

bool matches(char letter, Type type, Type parameter) {
  switch (letter) {
  case 'T': return type == parameter;
  case 'S': return type == parameter.scalar();
  case 'n': return type == parameter.with(DType::I32);
  case 'b': return type == DType::Bool;
  case 'c': return type == DType::Bool || type == parameter.with(DType::Bool);
  case 'u': return type == DType::U32;
  case 'i': return type == DType::U32 || type == DType::U64;
  default: return is_memory(type);
  }
}

void verify_operands(const Op& op) {
  const OpInfo& row = op.info();
  if (row.operands == "*") return;
  if (op.operands.size() != row.operands.size())
    require(op, false, fmt::format("takes {} operands", row.operands.size()));
  const Type parameter = op.type_parameter();
  require(op, !parameter || parameter.is(row.types), "does not take this type");
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    require(op, matches(row.operands[i], op.operands[i]->type, parameter), "needs operands whose types agree");
  }
}

void verify_results(const Op& op, const LaunchFacts& facts) {
  const char letter = op.info().result;
  if (letter == '*') {
    for (const Value* result : op.results) require(op, result->type.is_value(), "gives only scalars and vectors");
    return;
  }
  require(op, op.results.size() == (letter == '-' ? 0 : 1), letter == '-' ? "has no result" : "has one result");
  if (op.code == Opcode::TensorMap) return;
  if (letter == '?') {
    const bool gives_memory = op.code == Opcode::Alloc || op.code == Opcode::View;
    const Type type = op.result()->type;
    require(op, gives_memory ? is_memory(type) : type.is_value(), "cannot give this type");
  } else if (letter != '-') {
    require(op, op.result()->type == implied_result(op, facts), "gives another type");
  }
}

void verify_attributes(const Op& op) {
  const OpInfo& row = op.info();
  if (row.attributes.ends_with("...")) return;
  require(op, op.attributes.size() == attribute_count(row), "has other attributes");
  for (unsigned i = 0; i < op.attributes.size(); ++i) {
    if (op.attributes[i] == 0) continue;
    const std::string_view name = attribute_name(row, i);
    const auto words = static_cast<std::int64_t>(attribute_words(name).size());
    if (op.attributes[i] < 0 || op.attributes[i] >= (words ? words : max_attribute)) {
      fail_at(op.location, "the {} of {} cannot be {}", name, row.name, op.attributes[i]);
    }
  }
}

unsigned logical_width(Type type) { return type.width() * (type.dtype() == DType::E2M1x2 ? 2 : 1); }

void verify_alloc(const Op& op) {
  const Type type = op.result()->type;
  require(op, type.space() != Space::Global && type.inner().kind() == TypeKind::Array, "makes arrays of known length");
  require(op, op.attributes[0] == 0 || std::has_single_bit(static_cast<std::uint64_t>(op.attributes[0])),
          "aligns to a power of two");
  require(op, op.text.size() == (type.space() == Space::Constant ? type.inner().size() : 0),
          "has text for each byte of a constant table, and no other");
}

void verify_access(const Op& op) {
  const Type memory = op.memory()->type;
  require(op, !(op.info().effects & Writes) || memory.space() != Space::Constant, "cannot write a constant table");
  require(op, memory.element().kind() != TypeKind::Barrier, "cannot touch a barrier");
  require(op, op.offset() % op.type_parameter().scalar().alignment() == 0,
          "needs an offset that its type is aligned at");
  require(op, !(op.info().effects & Orders) || memory.space() == Space::Global || memory.space() == Space::Shared,
          "needs global or shared memory");
}

void verify_cases(const Op& op) {
  std::vector<std::uint64_t> cases(op.attributes.begin(), op.attributes.end());
  for (std::uint64_t& value : cases) value &= low_mask(op.operands[0]->type.scalar_bits());
  std::ranges::sort(cases);
  require(op, !op.operands[0]->type.is_vector(), "needs a scalar");
  require(op, std::adjacent_find(cases.begin(), cases.end()) == cases.end(), "needs distinct cases");
}

void verify_concat(const Op& op) {
  unsigned width = 0;
  for (const Value* part : op.operands) {
    require(op, part->type.is_value() && part->type.dtype() == op.result()->type.dtype(), "needs one scalar type");
    width += part->type.width();
  }
  require(op, width == op.result()->type.width(), "gives as many components as it takes");
}

/// What the letters of a row cannot say.
void verify_own_rule(const Op& op, const LaunchFacts& facts) {
  const Type from = op.operands.empty() ? Type() : op.operands[0]->type;
  const Type to = op.results.empty() ? Type() : op.result()->type;
  switch (op.code) {
  case Opcode::MakeComplex: return require(op, to.is(Complex) && part_type(to) == from, "needs f32 or f64 parts");
  case Opcode::Equal:
  case Opcode::NotEqual:
  case Opcode::Less:
  case Opcode::LessEqual: return require(op, from.dtype() != DType::E2M1x2, "needs pairs to be cast to single values");
  case Opcode::Cast: return require(op, logical_width(from) == logical_width(to), "keeps the number of values");
  case Opcode::Reinterpret: return require(op, to.is(Data) && from.size() == to.size(), "keeps the size in bytes");
  case Opcode::Splat: return require(op, from == to.scalar(), "needs the result's scalar");
  case Opcode::Concat: return verify_concat(op);
  case Opcode::Extract:
    return require(op, from.dtype() == to.dtype() && op.attributes[0] + to.width() <= from.width(),
                   "takes components that the vector has");
  case Opcode::Insert: return require(op, op.attributes[0] < from.width(), "replaces a component that the vector has");
  case Opcode::PlaneBroadcast: return require(op, op.attributes[0] < facts.plane_size, "needs a lane of the plane");
  case Opcode::Alloc: return verify_alloc(op);
  case Opcode::View: return require(op, from.space() == to.space(), "keeps the space");
  case Opcode::Switch: return verify_cases(op);
  case Opcode::InlinePtx: require(op, (op.attributes[0] & (Jumps | Allocates)) == 0, "cannot jump or allocate"); return;
  default: return;
  }
}

}  // namespace

void verify_signature(const Op& op, const LaunchFacts& facts) {
  verify_operands(op);
  verify_results(op, facts);
  verify_attributes(op);
  if (op.has(Access)) verify_access(op);
  if (is_matrix_op(op.code) || is_async_op(op.code)) verify_matrix_or_async(op, facts);
  verify_own_rule(op, facts);
}

}  // namespace cubist::ir
