// Where control comes from.
#pragma once

#include <span>
#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// A snapshot of the terminators that reach each op with regions. Ops made after it have none.
class Edges {
public:
  explicit Edges(const ir::Function& function);

  /// The `yield`s or `break`s that give the op its results.
  std::span<ir::Op* const> exits(const ir::Op& op) const { return run(2 * op.id); }
  /// The `continue`s of a loop.
  std::span<ir::Op* const> repeats(const ir::Op& loop) const { return run(2 * loop.id + 1); }

private:
  std::span<ir::Op* const> run(std::size_t key) const {
    if (key + 1 >= starts_.size()) return {};
    return {terminators_.data() + starts_[key], terminators_.data() + starts_[key + 1]};
  }

  std::vector<std::uint32_t> starts_;
  std::vector<ir::Op*> terminators_;
};

}  // namespace cubist::passes
