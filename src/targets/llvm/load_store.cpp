// Loads and stores: one scalar access, one vector access, a gather or scatter, or a loop over the lanes.
#include "targets/llvm/lanes.hpp"
#include "targets/llvm/memory.hpp"

namespace cubist::targets::llvm {
namespace {

/// Lanes at most this many values apart are read together with the gaps between them.
constexpr std::int64_t widest_spacing = 4;

class Transfer {
public:
  Transfer(Frame& frame, const Arrays& arrays, const ir::Op& op)
      : frame_(frame),
        out_(frame.out),
        op_(op),
        access_(frame, arrays, op),
        lanes_(frame.lanes()),
        isa_(frame.assembly.isa) {}

  Reg load();
  void store();

private:
  /// The stride in values, or 0 if it is not a known whole number of them.
  std::int64_t spacing() const;
  Reg zero(Type type) const { return constant(type, 0); }
  /// Runs `whole` if every lane takes part, and otherwise `partial`. `partial` alone will do if it is `just_as_fast`.
  Reg whole_or_partial(bool just_as_fast, FunctionRef<Reg()> whole, FunctionRef<Reg()> partial);
  bool has_masked_move() const;
  /// The unit's value as one element for a gather or scatter, if it has such a size.
  std::optional<Type> gathered_type() const;
  Reg reversed(const Reg& wide);
  /// Runs `access` if the guard holds for some active lane.
  Reg if_any(FunctionRef<Reg()> access, const Reg& otherwise);

  Reg load_one();
  Reg load_spaced();
  Reg load_masked();
  Reg gather();
  void store_one();
  Reg store_masked(const Reg& value);
  Reg scatter(const Reg& value);

  Frame& frame_;
  Writer& out_;
  const ir::Op& op_;
  const Access access_;
  const unsigned lanes_;
  const Isa isa_;
};

std::int64_t Transfer::spacing() const {
  const auto size = static_cast<std::int64_t>(access_.unit().bytes());
  const std::int64_t stride = access_.stride().value_or(0);
  return stride % size == 0 ? stride / size : 0;
}

Reg Transfer::whole_or_partial(bool just_as_fast, FunctionRef<Reg()> whole, FunctionRef<Reg()> partial) {
  if (access_.is_unmasked()) return whole();
  if (const Reg all = access_.surely_all()) return out_.either(all, whole, partial);
  return just_as_fast ? partial() : out_.either(out_.all(access_.taking_part()), whole, partial);
}

// Beyond a few registers of vectors, spreading the mask is slow to compile, and no faster than a loop over the lanes.
bool Transfer::has_masked_move() const {
  if (access_.unit().count > 1 && access_.wide().bytes() > 4 * register_bytes(isa_)) return false;
  return isa_ == Isa::Avx512 || (isa_ == Isa::Avx2 && access_.unit().bits >= 32);
}

std::optional<Type> Transfer::gathered_type() const {
  const Type unit = access_.unit();
  if (lanes_ < 4 || (unit.bytes() != 4 && unit.bytes() != 8)) return {};
  return unit.count == 1 ? access_.wide() : Type::integer(unit.bits * unit.count, lanes_);
}

Reg Transfer::reversed(const Reg& wide) {
  const unsigned width = access_.unit().count;
  return out_.shuffle(wide, wide.type.count, [&](unsigned i) { return (lanes_ - 1 - i / width) * width + i % width; });
}

Reg Transfer::if_any(FunctionRef<Reg()> access, const Reg& otherwise) {
  if (access_.is_unguarded()) return access();
  const Reg any = access_.has_uniform_guard() ? frame_.get(*op_.guard()) : out_.any(access_.taking_part());
  return out_.either(any, access, [&] { return otherwise; });
}

Reg Transfer::load_one() {
  Reg value = if_any([&] { return out_.load(access_.unit(), access_.start(), access_.tag()); }, zero(access_.unit()));
  if (frame_.shapes.of(*op_.result()).is_scalar()) return value;
  Reg copies = out_.tile(value, lanes_);
  if (access_.has_uniform_guard()) return copies;
  return out_.select(out_.stretch(frame_.wide(*op_.guard()), value.type.count), copies, zero(copies.type));
}

// The second half is read up to the last lane's value, since the gap after that may lie beyond the array.
Reg Transfer::load_spaced() {
  const Type unit = access_.unit();
  const auto apart = static_cast<unsigned>(spacing()) * unit.count;
  const unsigned gap = apart - unit.count;
  const Type half = unit.with_count(lanes_ / 2 * apart);
  const Reg start = access_.start();
  const Reg low = out_.load(half, start, access_.tag());
  const Reg high =
      out_.load(half, out_.advance(start, std::int64_t{half.count - gap} * (unit.bits / 8)), access_.tag());
  return out_.shuffle(low, high, access_.wide().count, [&](unsigned i) {
    const unsigned lane = i / unit.count;
    return lane * apart + i % unit.count + (lane < lanes_ / 2 ? 0 : gap);
  });
}

Reg Transfer::load_masked() {
  const Type wide = access_.wide();
  const Reg start = access_.start();
  const Reg mask = out_.clear_padding(out_.stretch(access_.taking_part(), access_.unit().count));
  return out_.call(wide, text_of("llvm.masked.load", wide.suffix(), ".p0"), {start, constant(i32, 1), mask, zero(wide)},
                   access_.tag());
}

Reg Transfer::gather() {
  const Reg mask = access_.taking_part();
  if (const std::optional<Type> type = gathered_type(); type && isa_ >= Isa::Avx2) {
    const Reg addresses = access_.addresses();
    const std::string name = text_of("llvm.masked.gather", type->suffix(), addresses.type.suffix());
    const Reg values = out_.call(*type, name, {addresses, constant(i32, 1), mask, zero(*type)}, access_.tag());
    return out_.bitcast(values, access_.wide());
  }
  const LaneAddresses from(frame_, access_);
  const LaneArray values(frame_, zero(access_.wide()), 1);
  for_each_lane(out_, mask,
                [&](const Reg& lane) { values.set(lane, out_.load(access_.unit(), from.get(lane), access_.tag())); });
  return values.whole();
}

Reg Transfer::load() {
  const auto whole = [&] { return out_.load(access_.wide(), access_.start(), access_.tag()); };
  const auto gathered = [&] { return gather(); };
  const std::int64_t apart = spacing();
  if (access_.stride() == 0) return load_one();
  if (access_.may_touch_idle_lanes()) return whole();
  if (apart == 1 && has_masked_move()) {
    return whole_or_partial(access_.unit().count == 1, whole, [&] { return load_masked(); });
  }
  if (apart == 1) return whole_or_partial(false, whole, gathered);
  if (apart > 1 && apart <= widest_spacing) return whole_or_partial(false, [&] { return load_spaced(); }, gathered);
  if (apart == -1) {
    const auto backward = [&] {
      return reversed(
          out_.load(access_.wide(), out_.advance(access_.start(), *access_.stride() * (lanes_ - 1)), access_.tag()));
    };
    return whole_or_partial(false, backward, gathered);
  }
  const std::optional<unsigned> likely = access_.likely_spacing();
  if (!likely) return gather();
  const auto one_for_all = [&] { return out_.tile(out_.load(access_.unit(), access_.start(), access_.tag()), lanes_); };
  return out_.either(access_.has_spacing(*likely), [&] { return likely == 1U ? whole() : one_for_all(); }, gathered);
}

void Transfer::store_one() {
  const ir::Value& stored = *op_.operands[3];
  const auto store_last = [&] {
    Reg value;
    if (frame_.shapes.of(stored).is_uniform()) {
      value = to_stored(out_, frame_.get(stored));
    } else {
      const Reg lanes = out_.resize(out_.pack(access_.taking_part()), 64);
      const Reg last = out_.binary("xor", out_.intrinsic("ctlz", {lanes, constant(i1, 1)}), 63);
      value = LaneArray(frame_, to_stored(out_, frame_.wide(stored)), 0).get(last);
    }
    out_.store(value, access_.start(), access_.tag());
    return Reg{};
  };
  if_any(store_last, {});
}

Reg Transfer::store_masked(const Reg& value) {
  const unsigned width = access_.unit().count;
  const unsigned apart = static_cast<unsigned>(spacing()) * width;
  const unsigned count = lanes_ * apart;
  const Reg start = access_.start();
  const Reg taking_part = access_.taking_part();
  const Reg spread = out_.shuffle(value, count, [&](unsigned i) { return i / apart * width + i % apart % width; });
  const Reg mask = out_.shuffle(taking_part, zero(taking_part.type), count,
                                [&](unsigned i) { return i % apart < width ? i / apart : lanes_; });
  return out_.call({}, text_of("llvm.masked.store", spread.type.suffix(), ".p0"),
                   {spread, start, constant(i32, 1), out_.clear_padding(mask)}, access_.tag());
}

Reg Transfer::scatter(const Reg& value) {
  const Reg mask = access_.taking_part();
  if (const std::optional<Type> type = gathered_type(); type && isa_ == Isa::Avx512) {
    const Reg addresses = access_.addresses();
    const std::string name = text_of("llvm.masked.scatter", type->suffix(), addresses.type.suffix());
    return out_.call({}, name, {out_.bitcast(value, *type), addresses, constant(i32, 1), mask}, access_.tag());
  }
  const LaneAddresses to(frame_, access_);
  const LaneArray values(frame_, value, 1);
  for_each_lane(out_, mask, [&](const Reg& lane) {
    const Reg address = to.get(lane);
    out_.store(values.get(lane), address, access_.tag());
  });
  return {};
}

void Transfer::store() {
  if (access_.stride() == 0) return store_one();
  const Reg value = to_stored(out_, frame_.wide(*op_.operands[3]));
  const auto store_at = [&](const Reg& values, std::int64_t offset) {
    out_.store(values, out_.advance(access_.start(), offset), access_.tag());
    return Reg{};
  };
  const auto whole = [&] { return store_at(value, 0); };
  const auto scattered = [&] { return scatter(value); };
  const std::int64_t apart = spacing();
  if (!access_.is_unmasked() && access_.may_touch_idle_lanes()) {
    // A load cannot take its data from a masked store that is still in flight.
    const Reg active = out_.stretch(access_.taking_part(), access_.unit().count);
    store_at(out_.select(active, value, out_.load(value.type, access_.start(), access_.tag())), 0);
  } else if (apart == 1) {
    // AVX2's masked stores are slow on AMD.
    const bool just_as_fast = isa_ == Isa::Avx512 && access_.unit().count == 1;
    whole_or_partial(just_as_fast, whole, [&] { return has_masked_move() ? store_masked(value) : scatter(value); });
  } else if (apart > 1 && apart <= widest_spacing && isa_ == Isa::Avx512 && has_masked_move()) {
    store_masked(value);
  } else if (apart == -1) {
    whole_or_partial(false, [&] { return store_at(reversed(value), *access_.stride() * (lanes_ - 1)); }, scattered);
  } else if (access_.likely_spacing() == 1U) {
    out_.either(access_.has_spacing(1), whole, scattered);
  } else {
    scatter(value);
  }
}

}  // namespace

Reg load(Frame& frame, const Arrays& arrays, const ir::Op& op) {
  return from_stored(frame.out, Transfer(frame, arrays, op).load(), type_of(op.result()->type));
}

void store(Frame& frame, const Arrays& arrays, const ir::Op& op) { Transfer(frame, arrays, op).store(); }

}  // namespace cubist::targets::llvm
