#pragma once

#include <unordered_set>

#include "passes/words/words.hpp"

namespace cubist::targets::wgsl {

/// What the lowerings tell the printer.
struct Lowered {
  /// How many of the kernel's parameters are the launch's slots. Those of `passes::tile_grid` come next.
  std::size_t slot_count = 0;
  std::vector<passes::BoundBuffer> buffers;
  const ir::Value* zero = nullptr;
  /// The `sync_cube` ops that must order buffers too.
  std::unordered_set<const ir::Op*> storage_barriers;
};

std::string print(const ir::Module& module, const Lowered& lowered);

}  // namespace cubist::targets::wgsl
