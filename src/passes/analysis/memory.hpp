// Where accesses go.
#pragma once

#include <vector>

#include "passes/analysis/ranges.hpp"

namespace cubist::passes {

/// The `alloc` result or the parameter that a pointer is a view of.
ir::Value* root_of(ir::Value* pointer);

/// Whether two pointers of one function may reach the same bytes while either is written.
bool may_alias(const ir::Function& function, ir::Value* a, ir::Value* b);

/// Whether nothing that the kernel does can change the memory at `pointer`, by root value id.
std::vector<bool> find_read_only(const ir::Function& function);

/// The type that an op with the Access trait reads or writes.
ir::Type accessed_type(const ir::Op& access);

/// The alignment that an `alloc` gets: what it asks for, its element's, and at least 16 bytes.
unsigned alloc_alignment(const ir::Op& alloc);

/// A power of two that divides the address of the access.
unsigned known_alignment(const ir::Function& function, const ir::Op& access, const Ranges& ranges);

/// The shared arrays of all functions, placed in one block.
struct SharedLayout {
  std::unordered_map<const ir::Op*, std::uint64_t> offsets;
  std::uint64_t bytes = 0;
  unsigned alignment = 16;
};
SharedLayout lay_out_shared(const ir::Module& module);

}  // namespace cubist::passes
