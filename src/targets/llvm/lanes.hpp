// Work that vector instructions cannot do, done for one lane after another.
#pragma once

#include "targets/llvm/frame.hpp"

namespace cubist::targets::llvm {

/// A wide value in a temporary, where a run-time lane number can pick one unit's part.
class LaneArray {
public:
  /// Arrays that are in use together need different roles, below 8.
  LaneArray(Frame& frame, const Reg& wide, unsigned role);

  Reg address(const Reg& lane) const { return out_.advance(address_, lane, unit_.bytes()); }
  Reg get(const Reg& lane) const { return out_.load(unit_, address(lane)); }
  void set(const Reg& lane, const Reg& value) const { out_.store(value, address(lane)); }
  Reg whole() const { return out_.load(wide_, address_); }

private:
  Writer& out_;
  Type wide_;
  Type unit_;
  Reg address_;
};

/// Runs `body` for each lane whose bool is true, lowest first.
void for_each_lane(Writer& out, const Reg& bools, FunctionRef<void(const Reg& lane)> body);

/// Bools take a byte in memory; other values stay as they are.
Type stored_type(Type type);
Reg to_stored(Writer& out, const Reg& value);
Reg from_stored(Writer& out, const Reg& stored, Type type);

}  // namespace cubist::targets::llvm
