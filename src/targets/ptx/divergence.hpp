// Where the printer has to track which lanes are active.
#pragma once

#include <optional>
#include <vector>

#include "passes/analysis/uniformity.hpp"

namespace cubist::targets::ptx {

/// Whether the op's instruction, or its callee, takes a mask of lanes.
bool takes_mask(const ir::Op& op);
/// Whether callers pass the function their mask.
bool takes_mask(const ir::Function& function);

/// Instructions ignore lanes that have exited, so only the other jumps matter here.
class Divergence {
public:
  explicit Divergence(const ir::Function& function);

  /// Whether some live lanes of a plane may reach the op without the others.
  bool is_partial(const ir::Op& op) const;
  /// Whether every live unit of the cube reaches the op together.
  bool is_cube_wide(const ir::Op& op) const;
  /// Whether the lanes that hold a value may disagree about it.
  bool differs(const ir::Value& value) const;

  /// Whether the regions of the op hold an op that needs a computed mask.
  bool is_tracked(const ir::Op& op) const { return has(op, Tracked); }
  /// Whether some lanes may jump out of the op while others stay.
  bool leaks(const ir::Op& op) const { return has(op, Leaks); }
  /// Whether lanes may end a trip of the loop by different jumps.
  bool splits(const ir::Op& loop) const { return has(loop, Leaks | Targeted); }
  bool needs_masks() const { return needs_masks_; }

private:
  enum Mark : std::uint8_t { Tracked = 1, Leaks = 2, Targeted = 4 };

  bool has(const ir::Op& op, unsigned marks) const { return needs_masks_ && (marks_[op.id] & marks) != 0; }
  void mark_around(const ir::Op& op, const ir::Op* up_to, Mark mark);

  std::optional<passes::Uniformity> uniformity_;
  std::vector<std::uint8_t> marks_;
  bool needs_masks_ = false;
};

}  // namespace cubist::targets::ptx
