// Instructions that touch only registers.
#include <cmath>
#include <cstring>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::Opcode;

void copy_lanes(Mask active, const std::uint64_t* from, std::uint64_t* to) {
  if (active != 0 && (active & (active + 1)) == 0) {
    std::memcpy(to, from, (highest_lane(active) + 1) * sizeof *to);
    return;
  }
  while (active) {
    const unsigned lane = take_lane(active);
    to[lane] = from[lane];
  }
}

void fill_lanes(Mask active, std::uint64_t bits, std::uint64_t* to) {
  while (active) to[take_lane(active)] = bits;
}

bool is_division(Opcode code) { return code == Opcode::Div || code == Opcode::Rem; }

/// The op with which a reduction or a scan combines lanes.
Opcode combiner(Opcode code) {
  switch (code) {
  case Opcode::PlaneAll: return Opcode::And;
  case Opcode::PlaneAny: return Opcode::Or;
  case Opcode::PlaneMin: return Opcode::Min;
  case Opcode::PlaneMax: return Opcode::Max;
  case Opcode::PlaneProd:
  case Opcode::PlaneInclusiveProd:
  case Opcode::PlaneExclusiveProd: return Opcode::Mul;
  default: return Opcode::Add;
  }
}

/// The last active lane of a run holds the run's total, so a reduction is the last value of the inclusive scan.
void scan(Evaluate* evaluate, Opcode code, DType type, Mask active, const std::uint64_t* from, std::uint64_t* to) {
  const Opcode combine = combiner(code);
  copy_lanes(active, from, to);
  for (unsigned run = 1; run < plane_size; run *= 2) {
    for (unsigned first = 0; first < plane_size; first += 2 * run) {
      const Mask lower = active & (lanes_below(run) << first);
      for (Mask upper = active & (lanes_below(run) << (first + run)); lower && upper;) {
        const unsigned lane = take_lane(upper);
        to[lane] = evaluate(combine, type, type, {to[highest_lane(lower)], to[lane]});
      }
    }
  }
  if (code == Opcode::PlaneExclusiveSum || code == Opcode::PlaneExclusiveProd) {
    std::uint64_t previous = ir::convert(DType::U32, type, combine == Opcode::Mul ? 1 : 0);
    while (active) std::swap(previous, to[take_lane(active)]);
  } else if (code != Opcode::PlaneInclusiveSum && code != Opcode::PlaneInclusiveProd) {
    fill_lanes(active, to[highest_lane(active)], to);
  }
}

/// The lane that a shuffle reads.
std::uint64_t source_lane(Opcode code, unsigned lane, std::uint64_t operand, unsigned size) {
  switch (code) {
  case Opcode::PlaneShuffleXor: return (lane ^ operand) % size;
  case Opcode::PlaneShuffleUp: return operand <= lane ? lane - operand : lane;
  case Opcode::PlaneShuffleDown: return lane + operand < size ? lane + operand : lane;
  default: return operand % size;
  }
}

}  // namespace

void Machine::move(const Slots& from, const Slots& to) {
  for (std::size_t i = 0; i < from.size(); ++i) copy_lanes(strand_->active, lanes(from[i]), lanes(to[i]));
}

/// As `move`, but the two may overlap. Returns whether any value changed.
bool Machine::carry(const Slots& from, const Slots& to) {
  const std::size_t count = from.size();
  if (scratch_.size() < count * lanes_used_) scratch_.resize(count * lanes_used_);
  std::uint64_t* staged = scratch_.data();
  bool changed = false;
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(staged + i * lanes_used_, lanes(to[i]), lanes_used_ * sizeof *staged);
    copy_lanes(strand_->active, lanes(from[i]), staged + i * lanes_used_);
    changed = changed || std::memcmp(staged + i * lanes_used_, lanes(to[i]), lanes_used_ * sizeof *staged) != 0;
  }
  for (std::size_t i = 0; i < count; ++i)
    std::memcpy(lanes(to[i]), staged + i * lanes_used_, lanes_used_ * sizeof *staged);
  return changed;
}

void Machine::compute(const Instruction& instruction) {
  if (is_division(instruction.code) || (instruction.op->flags & ir::InDomain)) check_domain(instruction);
  const std::size_t arity = instruction.inputs.size() / instruction.outputs.size();
  const Slot* inputs = instruction.inputs.data();
  for (const Slot output : instruction.outputs) {
    const std::uint64_t* a = lanes(inputs[0]);
    const std::uint64_t* b = arity > 1 ? lanes(inputs[1]) : a;
    const std::uint64_t* c = arity > 2 ? lanes(inputs[2]) : a;
    std::uint64_t* results = lanes(output);
    unsigned last = plane_size;
    for (Mask rest = strand_->active; rest;) {
      const unsigned lane = take_lane(rest);
      // Much of a kernel is the same in neighbouring lanes.
      if (last != plane_size && a[lane] == a[last] && b[lane] == b[last] && c[lane] == c[last]) {
        results[lane] = results[last];
      } else {
        results[lane] =
            options_.evaluate(instruction.code, instruction.type, instruction.result_type, {a[lane], b[lane], c[lane]});
        last = lane;
      }
    }
    inputs += arity;
  }
  if (options_.contrary) disguise_nans(instruction);
}

void Machine::check_domain(const Instruction& instruction) {
  const ir::Type type = instruction.type;
  const bool divides = is_division(instruction.code);
  const bool shifts = instruction.code == Opcode::ShiftLeft || instruction.code == Opcode::ShiftRight;
  const bool promised = (instruction.op->flags & ir::InDomain) != 0;
  if (!type.is_integer() || !(divides || shifts)) return;
  const unsigned bits = type.scalar_bits();
  for (std::size_t i = 0; i < instruction.inputs.size(); i += 2) {
    const std::uint64_t* left = lanes(instruction.inputs[i]);
    const std::uint64_t* right = lanes(instruction.inputs[i + 1]);
    for (Mask rest = strand_->active; rest;) {
      const unsigned lane = take_lane(rest);
      if (divides && right[lane] == 0 && (promised || !options_.lenient)) {
        fail_at(instruction.op->location, "division by zero: {} has a zero divisor", describe_lane(lane));
      }
      if (!promised) continue;
      const bool overflows =
          type.is_signed() && left[lane] == std::uint64_t{1} << (bits - 1) && right[lane] == ir::low_mask(bits);
      if (divides ? overflows : right[lane] >= bits) {
        fail_at(instruction.op->location, "`{}` is flagged as in its domain, but {} gives it {:#x} and {:#x}",
                instruction.op->info().name, describe_lane(lane), left[lane], right[lane]);
      }
    }
  }
}

/// Flips the sign of each NaN that arithmetic makes.
void Machine::disguise_nans(const Instruction& instruction) {
  const ir::Type type = instruction.result_type;
  const Opcode code = instruction.code;
  const bool moves_bits =
      code == Opcode::Select || code == Opcode::CopySign || code == Opcode::Abs || code == Opcode::Neg;
  if (!type.is(ir::Float | ir::Minifloat) || moves_bits || instruction.result_type == DType::E2M1x2) return;
  const std::uint64_t sign = instruction.result_type == DType::UE8M0 ? 0 : std::uint64_t{1} << (type.scalar_bits() - 1);
  for (const Slot output : instruction.outputs) {
    for (Mask rest = strand_->active; rest;) {
      std::uint64_t& bits = lanes(output)[take_lane(rest)];
      if (std::isnan(ir::decode_float(instruction.result_type, bits))) bits ^= sign;
    }
  }
}

void Machine::reinterpret(const Instruction& instruction) {
  if (instruction.inputs.size() == instruction.outputs.size()) return move(instruction.inputs, instruction.outputs);
  const std::size_t from_size = ir::Type(instruction.type).size();
  const std::size_t to_size = ir::Type(instruction.result_type).size();
  const std::size_t piece = from_size < to_size ? from_size : to_size;
  const std::uint64_t piece_mask = ir::low_mask(static_cast<unsigned>(piece) * 8);
  for (const Slot output : instruction.outputs) fill_lanes(strand_->active, 0, lanes(output));
  for (std::size_t byte = 0; byte < from_size * instruction.inputs.size(); byte += piece) {
    const std::uint64_t* from = lanes(instruction.inputs[byte / from_size]);
    std::uint64_t* to = lanes(instruction.outputs[byte / to_size]);
    for (Mask rest = strand_->active; rest;) {
      const unsigned lane = take_lane(rest);
      to[lane] |= (from[lane] >> (byte % from_size * 8) & piece_mask) << (byte % to_size * 8);
    }
  }
}

void Machine::position(const Instruction& instruction) {
  const auto axis = instruction.op->attributes.empty() ? 0 : static_cast<unsigned>(instruction.op->attributes[0]);
  const bool linear = axis == static_cast<unsigned>(ir::Axis::Linear);
  const std::uint64_t cube = cube_of(ordering_.cube(), own_rank());
  const auto extent = [](const Dim3& sizes, unsigned along) { return static_cast<std::uint64_t>(sizes[along]); };
  const auto absolute = [&](unsigned unit, unsigned along) {
    return coordinate(cube, cubes_, along) * extent(units_, along) + coordinate(unit, units_, along);
  };
  const auto value = [&](unsigned unit) -> std::uint64_t {
    switch (instruction.code) {
    case Opcode::UnitPos: return linear ? unit : coordinate(unit, units_, axis);
    case Opcode::CubePos: return linear ? cube : coordinate(cube, cubes_, axis);
    case Opcode::CubeCount: return linear ? static_cast<std::uint64_t>(cubes_.count()) : extent(cubes_, axis);
    case Opcode::LanePos: return unit % lanes_used();
    case Opcode::PlanePos: return unit / lanes_used();
    default: break;
    }
    if (!linear) return absolute(unit, axis);
    if (units_.y == 1 && units_.z == 1) return cube * extent(units_, 0) + unit;
    const std::uint64_t row = absolute(unit, 1) + absolute(unit, 2) * extent(cubes_, 1) * extent(units_, 1);
    return absolute(unit, 0) + row * extent(cubes_, 0) * extent(units_, 0);
  };
  std::uint64_t* results = lanes(instruction.outputs.front());
  for (Mask rest = strand_->active; rest;) {
    const unsigned lane = take_lane(rest);
    results[lane] = value(position_of(unit_of(lane)));
  }
}

void Machine::plane_op(const Instruction& instruction) {
  const Mask active = strand_->active;
  const Slots& inputs = instruction.inputs;
  const Slots& outputs = instruction.outputs;
  if (instruction.code == Opcode::PlaneElect) {
    fill_lanes(active, 0, lanes(outputs[0]));
    lanes(outputs[0])[lowest_lane(active)] = 1;
  } else if (instruction.code == Opcode::PlaneBallot) {
    std::uint64_t votes = 0;
    for (Mask rest = active; rest;) {
      const unsigned lane = take_lane(rest);
      votes |= lanes(inputs[0])[lane] << lane;
    }
    for (const Slot output : outputs) {
      fill_lanes(active, static_cast<std::uint32_t>(votes), lanes(output));
      votes >>= 32;
    }
  } else if (instruction.code == Opcode::PlaneBroadcast || inputs.size() > outputs.size()) {
    const std::size_t arity = inputs.size() / outputs.size();
    // An inactive lane gives something that no kernel is likely to get right by luck.
    const std::uint64_t junk = (options_.contrary ? 0x3232323232323232 : 0xcdcdcdcdcdcdcdcd) &
                               ir::low_mask(ir::Type(instruction.type).scalar_bits());
    for (Mask rest = active; rest;) {
      const unsigned lane = take_lane(rest);
      const auto operand =
          arity == 2 ? lanes(inputs[1])[lane] : static_cast<std::uint64_t>(instruction.op->attributes[0]);
      const std::uint64_t source = source_lane(instruction.code, lane, operand, lanes_used());
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        lanes(outputs[i])[lane] = (active >> source & 1) ? lanes(inputs[i * arity])[source] : junk;
      }
    }
  } else {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      scan(options_.evaluate, instruction.code, instruction.type, active, lanes(inputs[i]), lanes(outputs[i]));
    }
    if (options_.contrary) disguise_nans(instruction);
  }
}

}  // namespace cubist::backends::check
