#include "targets/llvm/lanes.hpp"

namespace cubist::targets::llvm {

LaneArray::LaneArray(Frame& frame, const Reg& wide, unsigned role)
    : out_(frame.out),
      wide_(wide.type),
      unit_(wide.type.with_count(wide.type.count / frame.lanes())),
      address_(frame.temporary(wide.type, role)) {
  out_.store(wide, address_);
}

void for_each_lane(Writer& out, const Reg& bools, FunctionRef<void(const Reg& lane)> body) {
  const Reg lanes = out.resize(out.pack(bools), 64);
  const Label done = out.new_label();
  out.jump_unless(out.compare("ne", lanes, 0), done);
  const Writer::Loop loop = out.begin_loop(lanes);
  body(out.intrinsic("cttz", {loop.value, constant(i1, 1)}));
  const Reg rest = out.binary("and", loop.value, out.binary("sub", loop.value, 1));
  out.end_loop(loop, rest, out.compare("ne", rest, 0));
  out.jump(done);
  out.start(done);
}

Type stored_type(Type type) { return type.is_bool() ? i8.with_count(type.count) : type; }

Reg to_stored(Writer& out, const Reg& value) { return out.cast("zext", value, stored_type(value.type)); }

Reg from_stored(Writer& out, const Reg& stored, Type type) {
  return type.is_bool() ? out.compare("ne", stored, 0) : stored;
}

}  // namespace cubist::targets::llvm
