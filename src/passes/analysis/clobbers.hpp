#pragma once

#include <array>
#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// Follows the writes and barriers of a walk, to tell whether memory may have changed since an earlier moment of it.
class Clobbers {
public:
  using Moment = std::uint32_t;

  explicit Clobbers(const ir::Function& function);

  Moment now() const { return now_; }
  /// Notes what the op itself may change, or make visible from other units.
  void note(const ir::Op& op);
  /// The same for all ops in a block, at any depth.
  void note_all(const ir::Block& block);

  bool changed_since(ir::Value* pointer, Moment moment) const;

private:
  static constexpr std::size_t space_count = static_cast<std::size_t>(ir::Space::Constant) + 1;

  bool parameters_alias_;
  std::vector<bool> read_only_;
  Moment now_ = 0;
  // The moments of the last changes: to one root, to any parameter of a space, and to all of a space.
  std::vector<Moment> roots_;
  std::array<Moment, space_count> parameters_{};
  std::array<Moment, space_count> spaces_{};
};

}  // namespace cubist::passes
