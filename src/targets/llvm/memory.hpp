// Where arrays lie, and what an access touches in each lane.
#pragma once

#include "targets/llvm/lanes.hpp"

namespace cubist::targets::llvm {

/// A buffer or an `alloc`. Byte b of it is, for lane l of gang g, at `address + b * scale + l * lane_step + g *
/// gang_step`. The lanes' copies of a local array are interleaved, so that one index in all of them is one vector.
struct Array {
  Reg address;
  Tag tag = Tag::Any;
  std::uint64_t scale = 1;
  std::uint64_t lane_step = 0;
  std::uint64_t gang_step = 0;
  /// Whether one thread has the array, with room on both sides for a gang's neighbouring accesses.
  bool has_margins = false;
};

/// The arrays of one function.
class Arrays {
public:
  /// Places the function's allocs.
  Arrays(Frame& frame, const ir::Function& function);

  void add(const ir::Value& parameter, Reg address, Tag tag) { arrays_[&parameter] = {std::move(address), tag}; }
  /// The array that a pointer is a view of, with its address moved to the view's start and `offset` bytes on.
  Array view(Frame& frame, const ir::Value& pointer, std::int64_t offset = 0) const;
  /// The `misalignment` op.
  Reg misalignment(Frame& frame, const ir::Value& pointer) const;

private:
  std::unordered_map<const ir::Value*, Array> arrays_;
};

/// An op with the Access trait, in the current gang.
class Access {
public:
  Access(Frame& frame, const Arrays& arrays, const ir::Op& op);

  Tag tag() const { return array_.tag; }
  /// One unit's value, as it is in memory.
  Type unit() const { return unit_; }
  Type wide() const { return unit_.with_count(unit_.count * frame_.lanes()); }

  /// The bytes from each lane's address to the next one's, if that is known.
  std::optional<std::int64_t> stride() const { return stride_; }
  /// The stride in elements, 0 or 1, that the lanes may well prove to have although none is known.
  std::optional<unsigned> likely_spacing() const;
  /// Tests at run time that all lanes take part, and lie so many elements apart.
  Reg has_spacing(unsigned elements) const;
  /// Whether idle lanes may read their neighbouring elements too, and write back what they read.
  bool may_touch_idle_lanes() const;
  /// Lane 0's address.
  Reg start() const;
  Reg addresses() const;

  /// Whether the guard is the same in all lanes.
  bool has_uniform_guard() const { return frame_.shapes.of(*op_.guard()).is_uniform(); }
  bool is_unguarded() const { return op_.guard()->is_constant(1); }
  bool is_unmasked() const { return is_unguarded() && frame_.mask.is_full; }
  /// A bool for each lane: whether it is active and its guard holds.
  Reg taking_part() const;
  /// A cheap scalar test that implies that all lanes take part, if there is one.
  Reg surely_all() const;

private:
  /// As signed numbers.
  Reg wide_index(const ir::Value& index) const;
  /// The index without its uniform terms, whose pattern a loop can test once for all its trips.
  const ir::Value& varying_part() const;

  Frame& frame_;
  const ir::Op& op_;
  Array array_;
  Type unit_;
  std::uint64_t step_;
  /// Whether every index in bounds is below 2^31.
  bool is_short_;
  std::optional<std::int64_t> stride_;
};

/// The addresses of an access, for a loop over its lanes. May take the temporary of role 0.
class LaneAddresses {
public:
  LaneAddresses(Frame& frame, const Access& access);

  Reg get(const Reg& lane) const;

private:
  Writer& out_;
  Reg start_;
  std::int64_t stride_ = 0;
  std::optional<LaneArray> scattered_;
};

Reg load(Frame& frame, const Arrays& arrays, const ir::Op& op);
void store(Frame& frame, const Arrays& arrays, const ir::Op& op);
/// Any atomic access. Gives the old values.
Reg atomic(Frame& frame, const Arrays& arrays, const ir::Op& op);
void fence(Writer& out, const ir::Op& op);

}  // namespace cubist::targets::llvm
