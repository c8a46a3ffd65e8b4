// Where the values of a function live, and which units are running, while the function is written.
//
// Code stands at one of two levels. Gang-level code runs one gang, with a vector lane for each unit. Cube-level code
// runs once for a cube: it holds the control flow around barriers, and between those it has loops over the gangs.
#pragma once

#include <optional>

#include "targets/llvm/lines.hpp"
#include "targets/llvm/shapes.hpp"
#include "targets/llvm/writer.hpp"

namespace cubist::targets::llvm {

/// What the functions of one LLVM module share.
struct Assembly {
  Isa isa;
  ir::LaunchFacts facts;
  Gangs gangs;
  bool has_source_lines;
  /// The width of the launch's cubes, if `recut_cubes` has changed that in `facts`.
  std::optional<std::int64_t> launched_width;
  Globals globals;
  std::uint64_t scratch_bytes = 0;

  /// Returns the offset of a new part of the scratch space.
  std::int64_t reserve(std::uint64_t bytes);
};

/// The active units. Code runs only while there is one, so it may do a uniform op without looking.
struct Mask {
  /// At gang level, an element for each lane. At cube level, an integer of lanes for each gang.
  Reg bits;
  bool is_full = false;
  /// If set, a cheap scalar test that implies that every lane is active.
  Reg surely_full;
};

/// Storage that LLVM turns into registers, or an array with an element for each gang.
struct Variable {
  Type type;
  Type stored;
  Reg address;
  bool per_gang = false;
};

class Frame {
public:
  Frame(Assembly& module, const ir::Function& function, std::span<const Shape> parameters);

  Assembly& assembly;
  const Shapes shapes;
  Writer out;
  Mask mask;
  /// Where control goes once no unit is active.
  Label skip{};
  /// The kernel's own arguments.
  Reg scratch, run;
  std::array<Reg, 3> cube_position;

  /// Attributes what is written next to this line, if lines are wanted.
  void locate(Location location);
  /// What follows the function's signature.
  std::string attributes() const { return text_of("#0", lines_ ? lines_->of_function() : ""); }

  unsigned lanes() const { return assembly.gangs.lanes; }

  // Values
  /// In its own shape: lane 0's value if that stands for all, or else `wide`.
  Reg get(const ir::Value& value);
  /// Each lane's value in turn, so the components of a unit's vector are neighbours.
  Reg wide(const ir::Value& value);
  Reg get_as(Shape shape, const ir::Value& value) { return shape.is_scalar() ? get(value) : wide(value); }
  /// What `get` gives.
  Type type(const ir::Value& value) const;
  void set(const ir::Value& value, Reg reg);
  /// Leaves a comparison of positions to be computed at each use, which is often only on a rare path. Returns whether
  /// the op is one.
  bool defer(const ir::Op& op);
  /// Whether cube-level code could compute this op here, before the current loop over gangs.
  bool is_cube_wide(const ir::Op& op) const;
  void compute_cube_wide(const ir::Op& op);

  // Variables
  Variable variable(Type type);
  /// For a value that outlasts the current loop over gangs.
  Variable lasting_variable(const ir::Value& value);
  Reg read(const Variable& variable);
  void write(const Variable& variable, const Reg& reg) { write(variable, reg, gang()); }
  /// Says that the value is in the variable for as long as it is used.
  void set(const ir::Value& value, const Variable& home) { values_[value.id] = {{}, elsewhere, home}; }
  /// Stack space for a moment's use, one of each `role` and size.
  Reg temporary(Type type, unsigned role);

  // Levels
  bool in_gangs() const { return loop_.has_value() || !has_cube_level_; }
  Reg gang() const { return loop_ && !loop_->is_single ? loop_->gangs.value : constant(i32, 0); }
  /// Makes this a kernel, which starts at cube level.
  void start_cube(Label end);
  /// Starts a loop over the gangs that have an active unit, unless one is open.
  void enter_gangs();
  /// The same, for code that only the units below a linear position run. The limit is the same for the whole cube.
  void enter_gangs_below(const Reg& limit, bool is_in_first_gang);

  /// Ends any open loop over gangs. With `ends_cube`, nothing follows that needs to know which units are left.
  void leave_gangs(bool ends_cube = false);
  /// Notes that units end in the open loop over gangs.
  void lose_units();

  // Masks, at the current level
  Type mask_type() const;
  Mask full_mask() const;
  /// The active units for which `condition`, which gives a bool for each lane, holds.
  Mask where(FunctionRef<Reg()> condition);
  /// A bool for each lane of a gang.
  Reg bools(const Mask& of);
  Reg any(const Reg& bits);
  Mask mask_of(const Reg& bools);

private:
  static constexpr unsigned cube_level = 0;
  static constexpr unsigned elsewhere = ~0U;

  struct Place {
    Reg reg;
    unsigned loop = cube_level;  ///< The loop over gangs in which `reg` can be used, counting from 1.
    std::optional<Variable> home;
    unsigned deferred_ops = 0;  ///< How many ops each use computes.
  };
  struct GangLoop {
    Writer::Loop gangs;
    Writer::Mark before;
    Mask cube_mask;
    Label cube_skip;
    Reg unit_limit;
    bool is_single = false;
    bool loses_units = false;
  };
  struct ClosedLoop {
    Reg gang;
    Writer::Mark end;
  };

  unsigned current_loop() const { return loop_ ? static_cast<unsigned>(closed_.size()) + 1 : cube_level; }
  bool is_at_hand(const ir::Value& value) const;
  bool is_cheap_to_redo(const ir::Value& value, int& budget) const;
  void write(const Variable& variable, const Reg& reg, const Reg& gang);
  Reg address(const Variable& variable, const Reg& gang);
  Type cube_mask_type() const;
  Type gang_mask_type() const;
  Mask spare_lanes_mask();

  void store_gang_bits(const Reg& bools, const Reg& masks);

  std::vector<Place> values_;
  std::optional<SourceLines> lines_;
  bool has_cube_level_ = false;
  std::optional<GangLoop> loop_;
  std::vector<ClosedLoop> closed_;
  Tag variables_tag_ = Tag::Any;
  std::unordered_map<std::uint64_t, Reg> temporaries_;
};

}  // namespace cubist::targets::llvm
