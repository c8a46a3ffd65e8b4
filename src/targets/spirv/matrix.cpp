// Products on cooperative matrices. A fragment's components go in and come out by number, which costs a driver nothing
// where its own layout is the fragments'.
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {
namespace {

// Newer than Debian 12's headers.
constexpr auto cooperative_matrices = static_cast<spv::Capability>(6022);
constexpr auto type_cooperative_matrix = static_cast<spv::Op>(4456);
constexpr auto cooperative_multiply_add = static_cast<spv::Op>(4459);

}  // namespace

Ids Emitter::mma(const ir::Op& op) {
  using enum spv::Op;
  binary_.require_extension("SPV_KHR_cooperative_matrix");
  binary_.require(cooperative_matrices);
  Ids matrices;
  Id type = 0;
  // SPIR-V numbers the uses of a matrix as the operands go: A, B, accumulator.
  for (unsigned use = 0; use < 3; ++use) {
    const Id scalar = scalar_type(op.operands[use]->type);
    const Id columns = binary_.u32(use == 0 ? 16 : 8);
    type = binary_.type(type_cooperative_matrix,
                        {scalar, scope(spv::Scope::Subgroup), binary_.u32(16), columns, binary_.u32(use)});
    const Ids components = ids(*op.operands[use]);
    Id matrix = binary_.emit(OpCompositeConstruct, type, {components.front()});
    for (std::uint32_t i = 1; i < components.size(); ++i) {
      matrix = binary_.emit(OpCompositeInsert, type, {components[i], matrix, i});
    }
    matrices.push_back(matrix);
  }
  const ir::Type sums = op.result()->type;
  return scatter(scalar_type(sums), binary_.emit(cooperative_multiply_add, type, matrices), sums.width());
}

}  // namespace cubist::targets::spirv
