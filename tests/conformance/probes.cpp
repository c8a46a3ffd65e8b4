#include "conformance/probes.hpp"

#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"

namespace cubist::test {
namespace {

using namespace ir;

/// The row's column of types, and the rules that the verifier adds to it.
bool takes(const OpInfo& row, Type type) {
  if (!type.is(row.types)) return false;
  if (row.code == Opcode::Dp4a) return type.dtype() == DType::I32;
  if (row.code == Opcode::MakeComplex) return type.dtype() == DType::F32 || type.dtype() == DType::F64;
  if (row.code == Opcode::Switch) return !type.is_vector();
  return row.result != 'B' || type.dtype() != DType::E2M1x2;
}

}  // namespace

bool add_probes(Batch& batch, Family family, Type type) {
  bool added = false;
  for (const OpInfo& row : op_table()) {
    const Probe probe = family(row.code);
    if (!probe || !takes(row, type)) continue;
    batch.label = std::string(row.name) + " on " + type.text();
    probe(batch, row.code, type);
    added = true;
  }
  return added;
}

Column sampled(Batch& batch, Type type, unsigned position) {
  return batch.input(type, samples(type.dtype(), position, std::size_t{batch.units()} * type.width()));
}

std::uint64_t combine(Opcode code, DType type, std::uint64_t a, std::uint64_t b) {
  return evaluate(code, type, type, {a, b});
}

}  // namespace cubist::test
