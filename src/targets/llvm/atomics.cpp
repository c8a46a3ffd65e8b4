// Atomic accesses, one lane at a time. Only global memory needs locked instructions, since a cube has one thread.
#include "passes/analysis/memory.hpp"
#include "targets/llvm/arithmetic.hpp"
#include "targets/llvm/lanes.hpp"
#include "targets/llvm/memory.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

std::string_view ordering(bool acquires, bool releases) {
  return acquires ? releases ? "acq_rel" : "acquire" : releases ? "release" : "monotonic";
}
bool acquires(ir::Order order) { return order == ir::Order::Acquire || order == ir::Order::AcquireRelease; }
bool releases(ir::Order order) { return order == ir::Order::Release || order == ir::Order::AcquireRelease; }

std::optional<Opcode> combining_op(Opcode code) {
  switch (code) {
  case Opcode::AtomicAdd: return Opcode::Add;
  case Opcode::AtomicMin: return Opcode::Min;
  case Opcode::AtomicMax: return Opcode::Max;
  case Opcode::AtomicAnd: return Opcode::And;
  case Opcode::AtomicOr: return Opcode::Or;
  case Opcode::AtomicXor: return Opcode::Xor;
  default: return {};
  }
}

class Atomic {
public:
  Atomic(Frame& frame, const Arrays& arrays, const ir::Op& op)
      : frame_(frame),
        out_(frame.out),
        op_(op),
        access_(frame, arrays, op),
        type_(passes::accessed_type(op).scalar()),
        scalar_(type_of(type_)),
        order_(static_cast<ir::Order>(op.attributes[1])),
        combining_(combining_op(op.code)),
        is_locked_(op.memory()->type.space() == ir::Space::Global) {}

  Reg write() {
    const bool shares_cell = access_.stride() == 0 && frame_.lanes() > 1 && access_.unit().count == 1;
    return shares_cell && combining_ && is_locked_ ? combine_first() : lane_by_lane();
  }

private:
  Reg lane_by_lane();
  Reg combine_first();
  /// One component. Gives the old value.
  Reg plain(const Reg& address, std::span<const Reg> operands);
  Reg locked(const Reg& address, std::span<const Reg> operands);
  Reg atomic_load(const Reg& address, bool acquire);
  Reg compare_exchange(const Reg& address, const Reg& expected, const Reg& desired);
  /// Replaces the cell's value with `update` of it, trying again if another thread gets in between.
  Reg retry(const Reg& address, FunctionRef<Reg(const Reg&)> update);
  Reg bits(const Reg& value) { return out_.bitcast(value, Type::integer(scalar_.bits)); }
  std::string suffix(bool acquire, bool release) const {
    return text_of(" ", ordering(acquire && acquires(order_), release && releases(order_)), ", align ",
                   scalar_.bytes());
  }

  Frame& frame_;
  Writer& out_;
  const ir::Op& op_;
  const Access access_;
  const ir::Type type_;
  const Type scalar_;
  const ir::Order order_;
  const std::optional<Opcode> combining_;
  const bool is_locked_;
};

Reg Atomic::plain(const Reg& address, std::span<const Reg> operands) {
  Reg old = out_.load(scalar_, address, access_.tag());
  if (operands.empty()) return old;
  Reg value = combining_ ? combine(out_, *combining_, type_, old, operands[0]) : operands.back();
  if (op_.code == Opcode::AtomicCompareExchange) {
    const Reg old_bits = bits(old);
    value = out_.select(out_.compare("eq", old_bits, bits(operands[0])), value, old);
  }
  out_.store(value, address, access_.tag());
  return old;
}

Reg Atomic::atomic_load(const Reg& address, bool acquire) {
  return out_.instruction(scalar_, "load atomic ", scalar_, ", ", address, suffix(acquire, false));
}

Reg Atomic::compare_exchange(const Reg& address, const Reg& expected, const Reg& desired) {
  const Reg from = bits(expected);
  const Reg to = bits(desired);
  const Reg pair = out_.instruction(from.type, "cmpxchg ", address, ", ", from, ", ", to, " ",
                                    ordering(acquires(order_), releases(order_)), suffix(true, false));
  return out_.bitcast(out_.instruction(from.type, "extractvalue {", from.type, ", i1} ", pair.name, ", 0"), scalar_);
}

Reg Atomic::retry(const Reg& address, FunctionRef<Reg(const Reg&)> update) {
  const Writer::Loop loop = out_.begin_loop(atomic_load(address, false));
  Reg seen = compare_exchange(address, loop.value, update(loop.value));
  const Reg expected = bits(loop.value);
  out_.end_loop(loop, seen, out_.compare("ne", bits(seen), expected));
  return seen;
}

Reg Atomic::locked(const Reg& address, std::span<const Reg> operands) {
  switch (op_.code) {
  case Opcode::AtomicLoad: return atomic_load(address, true);
  case Opcode::AtomicCompareExchange: return compare_exchange(address, operands[0], operands[1]);
  case Opcode::AtomicStore:
    out_.statement("store atomic ", operands[0], ", ", address, suffix(false, true));
    return operands[0];
  default: break;
  }
  if (combining_ && type_.is_float()) {
    return retry(address, [&](const Reg& old) { return combine(out_, *combining_, type_, old, operands[0]); });
  }
  const bool is_unsigned_order = (combining_ == Opcode::Min || combining_ == Opcode::Max) && !type_.is_signed();
  const Reg operand = bits(operands[0]);
  const Reg old = out_.instruction(operand.type, "atomicrmw ", is_unsigned_order ? "u" : "",
                                   combining_ ? ir::info(*combining_).name : "xchg", " ", address, ", ", operand,
                                   suffix(true, true));
  return out_.bitcast(old, scalar_);
}

Reg Atomic::lane_by_lane() {
  const LaneAddresses addresses(frame_, access_);
  const LaneArray results(frame_, constant(access_.wide(), 0), 1);
  std::vector<LaneArray> inputs;
  for (unsigned i = 3; i < op_.operands.size(); ++i) inputs.emplace_back(frame_, frame_.wide(*op_.operands[i]), i);
  for_each_lane(out_, access_.taking_part(), [&](const Reg& lane) {
    const Reg start = addresses.get(lane);
    for (unsigned component = 0; component < access_.unit().count; ++component) {
      const auto offset = static_cast<std::int64_t>(component * scalar_.bytes());
      std::vector<Reg> operands;
      operands.reserve(inputs.size());
      for (const LaneArray& input : inputs)
        operands.push_back(out_.load(scalar_, out_.advance(input.address(lane), offset)));
      const Reg address = out_.advance(start, offset);
      const Reg old = is_locked_ ? locked(address, operands) : plain(address, operands);
      out_.store(old, out_.advance(results.address(lane), offset));
    }
  });
  return results.whole();
}

// All lanes update one cell, so they take their turns on a private copy, and one locked instruction publishes it.
Reg Atomic::combine_first() {
  const Reg taking_part = access_.taking_part();
  const LaneArray inputs(frame_, frame_.wide(*op_.operands[3]), 0);
  const Reg none = constant(access_.wide(), 0);
  const LaneArray results(frame_, none, 1);
  const Variable total = frame_.variable(scalar_);
  const auto take_turns = [&](const Reg& first) {
    frame_.write(total, first);
    for_each_lane(out_, taking_part, [&](const Reg& lane) {
      const Reg old = frame_.read(total);
      results.set(lane, old);
      frame_.write(total, combine(out_, *combining_, type_, old, inputs.get(lane)));
    });
    return frame_.read(total);
  };
  const auto update = [&] {
    const Reg address = access_.start();
    if (type_.is_float()) {
      retry(address, take_turns);
      return results.whole();
    }
    const Reg sum = take_turns(constant(scalar_, identity(*combining_, type_)));
    const Reg old = out_.tile(locked(address, {&sum, 1}), frame_.lanes());
    return out_.select(taking_part, combine(out_, *combining_, type_, old, results.whole()), none);
  };
  return out_.either(out_.any(taking_part), update, [&] { return Reg(none); });
}

}  // namespace

Reg atomic(Frame& frame, const Arrays& arrays, const ir::Op& op) { return Atomic(frame, arrays, op).write(); }

void fence(Writer& out, const ir::Op& op) {
  const auto order = static_cast<ir::Order>(op.attributes[0]);
  if (order != ir::Order::Relaxed) out.statement("fence ", ordering(acquires(order), releases(order)));
}

}  // namespace cubist::targets::llvm
