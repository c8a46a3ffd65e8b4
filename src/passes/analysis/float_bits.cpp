#include "passes/analysis/float_bits.hpp"

#include "ir/walk.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

bool reads_numbers(const Op& op) {
  const bool only_signs = op.code == Opcode::Neg || op.code == Opcode::Abs || op.code == Opcode::CopySign;
  return op.has(Each) && op.info().effects == Pure && op.code != Opcode::Select && !only_signs;
}

}  // namespace

std::vector<bool> find_bits_that_matter(const Function& function) {
  std::vector<bool> matter(function.value_count());
  walk(function, [&](const Op& op) {
    if (reads_numbers(op)) return;
    for (const Value* operand : op.operands) matter[operand->id] = true;
  });
  return matter;
}

}  // namespace cubist::passes
