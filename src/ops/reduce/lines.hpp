// How a launch shares out lines. A line is the elements along one axis that are reduced together.
#pragma once

#include "ops/plan.hpp"
#include "ops/reduce/values.hpp"

namespace cubist::ops::reduction {

/// The units in a GPU's cube, unless a line needs more.
inline constexpr unsigned usual_units = 256, largest_units = 1024;

/// An item is one line, or one vector's worth of neighbouring lines. A cube has `teams` teams of `members` units, and
/// each team takes `batch` items. In one trip, each member loads `depth` vectors of each.
struct Tiling {
  /// Whether vectors lie across the lines, and not along them. Neighbouring units are then in different teams.
  bool across = false;
  /// `WhereAligned` leaves a few elements at each end of a line to be read singly. With `Anywhere`, the last vector
  /// overlaps the one before it.
  Starts starts = Starts::AtMultiples;
  bool loops = false;  ///< Whether there may be several trips.
  unsigned width = 1;
  unsigned depth = 1;
  unsigned whole_depth = 0;  ///< How many of a sole trip's vectors are inside the line, in every member.
  unsigned batch = 1;
  unsigned members = 1;
  unsigned teams = 1;

  /// Sets the depths for lines of this length, which take one trip if `most_depth` allows.
  void fit(std::int64_t length, unsigned most_depth);

  /// The elements of a line that one vector covers, and that one trip does.
  unsigned step() const { return across ? 1 : width; }
  unsigned trip() const { return members * depth * step(); }
  bool peels() const { return starts == Starts::WhereAligned; }
  bool overlaps_along() const { return starts == Starts::Anywhere && !across; }
};

/// What there is to share out.
struct Work {
  const Device& device;
  const Plan& plan;
  std::size_t leader;  ///< The operand whose order counts most.
  const Group& line;
  Group kept;

  std::int64_t length() const { return line.last_extent(); }
  std::int64_t element_size() const;
  /// The axes whose last holds the vectors.
  const Group& vectors(const Tiling& tiling) const { return tiling.across ? kept : line; }
  std::int64_t items(const Tiling& tiling) const;
  /// The cubes that one part of every line takes.
  std::int64_t tiles(const Tiling& tiling) const;

  /// Whether lines are nearer to each other in memory than their own elements are.
  bool lines_interleave() const;
  /// A tiling with only its vectors chosen, of up to `most` components.
  Tiling gpu_vectors(unsigned most) const;
  /// Lines below `short_line` are gathered, which costs less than folding a vector for each.
  Tiling cpu_vectors(unsigned most, std::int64_t short_line) const;
};

/// Gives a tiling that lies along lines its members, depth, teams and batch, for a GPU. A member holds up to
/// `most_depth` vectors, and loops if `most_members` cannot hold a line.
void share_along(Tiling& tiling, const Work& work, unsigned most_depth, unsigned most_members);

/// Keeps enough bytes in flight where lines are short, if there are cubes to spare.
void add_batch(Tiling& tiling, const Work& work, unsigned most_depth);

/// The nearest power of two below or above `count`, from 1 to `most`.
inline unsigned power_within(std::int64_t count, unsigned most) {
  return std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(count, 1, most)));
}
inline unsigned power_up_to(std::int64_t count, unsigned most) { return power_within(2 * count - 1, most); }

/// The part of an item that a team takes.
struct Stretch {
  Offsets start;     ///< Of the line's first element.
  Bool exists;       ///< If not, the rest is as for the last item.
  Index first, end;  ///< Positions along the line.
  Index repeated;    ///< Of a vector across lines, the components that the item before has too.
  Index single;      ///< Where a line is peeled, a position for this member to read singly.
  Bool has_single;
  Index count;  ///< Of the team's elements, single ones included.
};

/// The kernel's argument that says where its lines are. Each line may be cut into parts, for as many cubes.
class Lines {
public:
  Lines(const Work& work, const Tiling& tiling, std::int64_t parts);

  const Tiling& tiling() const { return tiling_; }
  bool has_parts() const { return parts_.has_value(); }

  // These run in a kernel.

  Index items() const { return items_; }
  Index length() const { return line_.count(); }
  U32 parts() const { return parts_->count; }
  Teams teams() const { return {tiling_.members, tiling_.across ? tiling_.teams : 1}; }
  U32 member() const;
  /// Which items this cube takes. The parts of one line are neighbours in the grid if it lies along memory.
  Index tile() const;
  Index part() const;
  /// Whether the grid has this cube only to fill its last row.
  Bool is_spare() const { return cube_pos() >= cubes_; }
  Index item(unsigned in_batch) const;

  Stretch stretch(const Index& item, const Index& part) const;
  Offsets at(const Stretch& stretch, const Index& position) const { return stretch.start + line_.offsets(position); }
  /// Leaves out the components that are repeated.
  void write(const Writer& out, const Stretch& stretch, const Offsets& at, const AnyVec& values) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(tiling_);
    visit(kept_);
    visit(line_);
    visit(items_);
    visit(cubes_);
    visit(ragged_);
    visit(phase_);
    visit(parts_);
  }

private:
  /// The last kept axis, if vectors do not divide it. `kept_` then has the others.
  struct Ragged {
    Axes axis;
    FastDivisor vectors;
  };
  /// The operand by whose alignment lines are peeled.
  struct Phase {
    std::size_t operand;
    Index offset;
  };
  struct Parts {
    U32 count;
    Index span;
    FastDivisor neighbours;  ///< The parts of a line, or the tiles of a part.
  };

  Offsets start(const Index& item, Index& repeated) const;

  Tiling tiling_;
  Axes kept_;
  Axes line_;
  Index items_;
  Index cubes_;
  std::optional<Ragged> ragged_;
  std::optional<Phase> phase_;
  std::optional<Parts> parts_;
};

/// True in each component from `first` on.
Vec<bool> components_from(const Index& first, unsigned width);

}  // namespace cubist::ops::reduction
