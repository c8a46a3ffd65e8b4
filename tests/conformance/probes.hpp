// Probes: each adds one op on one type to a batch, with the results that it must give.
#pragma once

#include "conformance/batch.hpp"

namespace cubist::test {

using Probe = void (*)(Batch&, ir::Opcode, ir::Type);

/// Gives the probe for each op of a family, and null for any other.
using Family = Probe (*)(ir::Opcode);

/// Probes each op of the family that takes `type`. Returns whether there was any.
bool add_probes(Batch& batch, Family family, ir::Type type);

/// Pure ops that act on each component.
Probe component_probe(ir::Opcode code);
/// `cast` and `reinterpret`, to every type.
Probe conversion_probe(ir::Opcode code);
/// Whole-vector ops, and ops that only carry values: memory, variables, control flow and calls.
Probe value_probe(ir::Opcode code);
Probe plane_probe(ir::Opcode code);
Probe atomic_probe(ir::Opcode code);

/// An input of `samples`.
Column sampled(Batch& batch, ir::Type type, unsigned position);
/// One component of a binary op whose result has its operands' type.
std::uint64_t combine(ir::Opcode code, DType type, std::uint64_t a, std::uint64_t b);

}  // namespace cubist::test
