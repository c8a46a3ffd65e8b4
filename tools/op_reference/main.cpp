// Prints docs/ops.md from the op table.
#include <fmt/core.h>

#include <string>

#include "ir/matrix.hpp"

namespace {

using namespace cubist::ir;

constexpr std::string_view introduction = R"(# Ops

`op_reference > docs/ops.md` makes this page from the op table, `include/cubist/ir/ops.def`. Each op gives the same result
on every device, but for [matrix products](matrices.md). [types.md](types.md) describes the types and conversions,
[math.md](math.md) the accuracy of the math library, and [async.md](async.md) which devices have asynchronous work.

In a signature, T is a scalar or a vector of any width, of one of the op's types. "Floats" are f16, bf16, flex32, f32 and
f64; "minifloats" are tf32 and the 8-, 6- and 4-bit floats. An op with no name in a kernel is made only by the compiler.

| Trait | Meaning |
|---|---|
| each | Acts on each component separately, so a wide vector can be unrolled into narrower ones. |
| packable | A target may run it on hardware pairs of narrow floats. |
| derived | Defined by its expansion into other ops. |
| convergent | Depends on which units run it together. |
)";

/// The heading that comes before this op, if any.
std::string_view heading(Opcode code) {
  switch (code) {
  case Opcode::Add: return "Arithmetic";
  case Opcode::MulHi: return "Integers and bits";
  case Opcode::Fma: return "Floats";
  case Opcode::Rsqrt: return "The math library";
  case Opcode::MakeComplex: return "Complex numbers";
  case Opcode::Equal: return "Comparison and conversion";
  case Opcode::Splat: return "Whole vectors";
  case Opcode::UnitPos: return "Positions";
  case Opcode::Variable: return "Variables";
  case Opcode::Alloc: return "Memory and atomics";
  case Opcode::SyncCube: return "Synchronisation";
  case Opcode::PlaneAll: return "Planes";
  case Opcode::If: return "Control flow";
  case Opcode::Print: return "Debugging and escape";
  case Opcode::Mma: return "Matrices";
  case Opcode::BarrierInit: return "Asynchronous work";
  default: return "";
  }
}

/// What a kernel writes for the op. Most are functions of the op's own name.
std::string spelling(const OpInfo& op) {
  switch (op.code) {
  case Opcode::Add: return "`a + b`";
  case Opcode::Sub: return "`a - b`";
  case Opcode::Mul: return "`a * b`";
  case Opcode::Div: return "`a / b`";
  case Opcode::Rem: return "`a % b`";
  case Opcode::Neg: return "`-a`";
  case Opcode::Abs: return "`abs`, `fabs`";
  case Opcode::Min: return "`min`, `fmin`";
  case Opcode::Max: return "`max`, `fmax`";
  case Opcode::And: return "`a & b`";
  case Opcode::Or: return "`a \\| b`";
  case Opcode::Xor: return "`a ^ b`";
  case Opcode::Not: return "`~a`, `!a`";
  case Opcode::ShiftLeft: return "`a << b`";
  case Opcode::ShiftRight: return "`a >> b`";
  case Opcode::CountOnes: return "`count_ones`, `popcount`";
  case Opcode::LeadingZeros: return "`leading_zeros`, `countl_zero`";
  case Opcode::TrailingZeros: return "`trailing_zeros`, `countr_zero`";
  case Opcode::MakeComplex: return "`make_complex`";
  case Opcode::Modulus: return "`modulus`, `abs`";
  case Opcode::Equal: return "`a == b`";
  case Opcode::NotEqual: return "`a != b`";
  case Opcode::Less: return "`a < b`, `a > b`";
  case Opcode::LessEqual: return "`a <= b`, `a >= b`";
  case Opcode::Extract: return "`v[2]`, `extract`";
  case Opcode::Insert: return "`v[2] = x`, `insert`";
  case Opcode::ExtractDynamic: return "`v[i]`, `extract`";
  case Opcode::InsertDynamic: return "`v[i] = x`, `insert`";
  case Opcode::Variable: return "`F32 x`";
  case Opcode::Get: return "`x`";
  case Opcode::Set: return "`x = y`";
  case Opcode::Alloc: return "`shared`, `local`, `constant_table`";
  case Opcode::View: return "`reinterpret` on a slice";
  case Opcode::Load: return "`a[i]`";
  case Opcode::Store: return "`a[i] = x`";
  case Opcode::AtomicAdd: return "`atomic_add`, `atomic_sub`";
  case Opcode::If: return "`if_`";
  case Opcode::Switch: return "`switch_`";
  case Opcode::Loop: return "`while_`, `range`";
  case Opcode::Exit: return "`exit_unit`";
  case Opcode::Assert: return "`assert_`";
  case Opcode::BarrierInit: return "`Barriers`";
  case Opcode::BarrierArrive: return "`arrive`, `arrive_expecting`";
  case Opcode::BarrierArriveAt: return "`arrive_at`";
  case Opcode::BarrierExpect: return "`expect`";
  case Opcode::BarrierWait: return "`wait`";
  case Opcode::BarrierTrack: return "`track_copies`";
  case Opcode::SyncUnits: return "`sync_units`, `arrive_units`";
  case Opcode::TensorMap: return "`TensorMap`";
  case Opcode::TensorLoad: return "`load`, `multicast`";
  case Opcode::TensorStore: return "`store`";
  case Opcode::Cluster: return "`Cluster`";
  case Opcode::SyncCluster: return "`sync`";
  case Opcode::Misalignment:
  case Opcode::Yield:
  case Opcode::Unreachable: return "";
  default: return fmt::format("`{}`", op.name);
  }
}

void append(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string_view describe(char letter) {
  switch (letter) {
  case 'T': return "T";
  case 'S': return "scalar";
  case 'P': return "part";
  case 'B': return "bools";
  case 'U': return "u32s";
  case 'n': return "i32s";
  case 'b': return "bool";
  case 'u': return "u32";
  case 'c': return "condition";
  case 'i': return "index";
  case 'm': return "memory";
  case '4': return "u32x4";
  case '?': return "stated type";
  default: return "values";
  }
}

std::string signature(const OpInfo& op) {
  std::string operands;
  for (const char letter : op.operands) append(operands, describe(letter));
  return op.result == '-' ? fmt::format("({})", operands) : fmt::format("({}) → {}", operands, describe(op.result));
}

std::string types(const OpInfo& op) {
  if (is_matrix_op(op.code) || is_async_op(op.code)) return "";
  if (op.code == Opcode::Dp4a) return "i32";
  if (op.code == Opcode::MakeComplex) return "f32, f64";
  if (op.types == Any)
    return op.operands.find_first_of("T*") != std::string_view::npos || op.result == '?' ? "any" : "";
  std::string list;
  if (op.types & Boolean) append(list, "bool");
  if (op.types & Integer) append(list, "integers");
  if (op.types & Float) append(list, "floats");
  if (op.types & Minifloat) append(list, "minifloats");
  if (op.types & Complex) append(list, "complex");
  return list;
}

std::string traits(const OpInfo& op) {
  std::string list;
  if (op.has(Each)) append(list, "each");
  if (op.has(Packable)) append(list, "packable");
  if (op.has(Derived)) append(list, "derived");
  if (op.effects & Convergent) append(list, "convergent");
  return list;
}

/// Keeps Markdown from reading a product as emphasis.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '*' || c == '|') result += '\\';
    result += c;
  }
  return result;
}

}  // namespace

int main() {
  fmt::print("{}", introduction);
  for (const OpInfo& op : op_table()) {
    if (const std::string_view title = heading(op.code); !title.empty()) {
      fmt::print(
          "\n## {}\n\n| In a kernel | IR op | Signature | Types | Traits | Meaning |\n|---|---|---|---|---|---|\n",
          title);
    }
    fmt::print("| {} | `{}` | {} | {} | {} | {} |\n", spelling(op), op.name, signature(op), types(op), traits(op),
               escaped(op.meaning));
  }
}
