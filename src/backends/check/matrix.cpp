// Matrix ops and warpgroup products. A product is summed in f64, and rounded once.
#include "ir/matrix.hpp"

#include <cstring>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::Cell;
using ir::fragment_lanes;
using ir::FragmentLayout;
using ir::MatrixRole;
using ir::Opcode;

double number(DType type, std::uint64_t bits) { return std::bit_cast<double>(ir::convert(type, DType::F64, bits)); }

/// Each row of A, or each column of B.
struct Factors {
  Factors(std::size_t count, std::size_t length) : depth(length), values(count * length) {}

  double& at(std::size_t outer, std::size_t k) { return values[outer * depth + k]; }

  std::size_t depth;
  std::vector<double> values;
};

std::uint64_t add_products(DType type, std::uint64_t first, const Factors& a, const Factors& b, Cell cell) {
  double sum = number(type, first);
  for (std::size_t k = 0; k < a.depth; ++k)
    sum += a.values[cell.row * a.depth + k] * b.values[cell.column * a.depth + k];
  return type == DType::I32 ? static_cast<std::uint32_t>(static_cast<std::int64_t>(sum)) : ir::encode_float(type, sum);
}

/// `bits(lane, i)` is element `i` of a lane's fragment.
Factors gather(MatrixRole role, DType type, FunctionRef<std::uint64_t(unsigned, unsigned)> bits) {
  const FragmentLayout layout(role, type);
  const bool is_a = role == MatrixRole::A;
  Factors factors(is_a ? layout.rows() : layout.columns(), is_a ? layout.columns() : layout.rows());
  for (unsigned lane = 0; lane < fragment_lanes; ++lane) {
    for (unsigned i = 0; i < layout.size(); ++i) {
      const auto [row, column] = layout.cell(lane, i);
      (is_a ? factors.at(row, column) : factors.at(column, row)) = number(type, bits(lane, i));
    }
  }
  return factors;
}

}  // namespace

void Machine::require_whole_plane(const Instruction& instruction) const {
  const Mask absent = lanes_below(lanes_used()) & ~strand_->active;
  if (absent == 0) return;
  fail_at(instruction.op->location, "{} needs every lane of the plane, but {} does not reach it",
          instruction.op->info().name, describe_lane(lowest_lane(absent)));
}

std::uint64_t Machine::input(const Instruction& instruction, std::size_t operand, unsigned lane,
                             unsigned component) const {
  std::size_t slot = component;
  for (std::size_t i = 0; i < operand; ++i) {
    const ir::Type type = instruction.op->operands[i]->type;
    slot += type.is_value() ? type.width() : 1;
  }
  return lanes(instruction.inputs[slot])[lane];
}

std::uint64_t Machine::uniform_input(const Instruction& instruction, std::size_t operand) const {
  const std::uint64_t first = input(instruction, operand, 0);
  for (unsigned lane = 1; lane < lanes_used(); ++lane) {
    if (input(instruction, operand, lane) == first) continue;
    fail_at(instruction.op->location, "{} needs the same operands in every lane, but {} has {} where lane 0 has {}",
            instruction.op->info().name, describe_lane(lane), input(instruction, operand, lane), first);
  }
  return first;
}

void Machine::matrix_op(const Instruction& instruction) {
  require_whole_plane(instruction);
  if (instruction.code != Opcode::Mma) return move_blocks(instruction);
  const auto factors = [&](MatrixRole role, std::size_t operand) {
    return gather(role, instruction.op->operands[operand]->type.dtype(),
                  [&](unsigned lane, unsigned i) { return input(instruction, operand, lane, i); });
  };
  const Factors a = factors(MatrixRole::A, 0);
  const Factors b = factors(MatrixRole::B, 1);
  const DType type = instruction.result_type;
  const FragmentLayout layout(MatrixRole::Accumulator, type);
  for (unsigned lane = 0; lane < fragment_lanes; ++lane) {
    for (unsigned i = 0; i < layout.size(); ++i) {
      lanes(instruction.outputs[i])[lane] =
          add_products(type, input(instruction, 2, lane, i), a, b, layout.cell(lane, i));
    }
  }
}

void Machine::move_blocks(const Instruction& instruction) {
  const ir::Op& op = *instruction.op;
  const bool loads = op.code == Opcode::LoadMatrix;
  const bool transposed = op.attributes[0] != 0;
  const ir::Type type = (loads ? op.result() : op.operands[2])->type;
  const std::size_t size = type.scalar().size();
  const auto run = static_cast<unsigned>(4 / size);
  std::vector<Span> rows;
  for (unsigned lane = 0; lane < type.width() / run * 8; ++lane) {
    require_aligned(instruction, lane, rows.emplace_back(span_at(instruction, 0, lane, 16, own_rank())), 16);
  }
  const Touch first = begin_event(instruction, !loads);
  for (unsigned lane = 0; lane < fragment_lanes; ++lane) {
    for (unsigned i = 0; i < type.width(); ++i) {
      const unsigned along = lane % 4 * run + i % run;
      const Span& row = rows[i / run * 8 + (transposed ? along : lane / 4)];
      std::byte* data = touch(instruction, row.part((transposed ? lane / 4 : along) * size, size), first + lane);
      std::uint64_t bits = loads ? 0 : input(instruction, 2, lane, i);
      loads ? std::memcpy(&bits, data, size) : std::memcpy(data, &bits, size);
      if (loads) lanes(instruction.outputs[i])[lane] = bits;
    }
  }
  if (!loads) ++changes_;
}

void Machine::warpgroup_mma(const Instruction& instruction) {
  require_whole_plane(instruction);
  const ir::Op& op = *instruction.op;
  const std::size_t region = input(instruction, 0, 0) >> pointer_offset_bits;
  WarpgroupPart& part = async_.parts[strand_->plane];
  if (!part.fenced || std::ranges::contains(part.touched, region)) {
    fail_at(op.location,
            "missing fence: {} starts this product with no warpgroup_fence() since it used the accumulator",
            describe_lane(0));
  }
  ++part.products;
  part.last_product = &op;

  const Ordering::Agent agent = ordering_.new_agent();
  const Touch reading = begin_event(instruction, false, agent);
  const auto from_shared = [&](std::size_t operand, std::size_t attribute, unsigned first, unsigned count) {
    const DType type = op.operands[operand]->type.dtype();
    const std::size_t size = ir::Type(type).size();
    const auto swizzle = static_cast<unsigned>(op.attributes[attribute]);
    const auto panel = static_cast<std::uint64_t>(op.attributes[attribute + 1]);
    const Span start = span_at(instruction, operand, 0, 0, own_rank());
    // A product may start along a row of the swizzle's pattern, but in its first row.
    const std::uint64_t along = uniform_input(instruction, operand + 1) * size % swizzle;
    require_aligned(instruction, 0, start, 16);
    require_aligned(instruction, 0, start.part(0 - along, 0), 8 * swizzle);
    Factors factors(count, 32 / size);
    for (std::size_t chunk = 0; chunk < std::size_t{2} * count; ++chunk) {
      const std::size_t outer = panel ? chunk / factors.depth * 8 : chunk / 2;
      const std::size_t k = panel ? chunk % factors.depth : chunk % 2 * 16 / size;
      const std::uint64_t across = (first + outer) * size;
      const std::uint64_t offset =
          panel ? across / swizzle * panel + k * swizzle + across % swizzle : (first + outer) * swizzle + k * size;
      const std::uint64_t within = ir::swizzled(start.within + offset, swizzle);
      const std::uint64_t array = input(instruction, operand, 0) >> pointer_offset_bits << pointer_offset_bits;
      const std::byte* data = touch(instruction, span_in(instruction, 0, array, within, 16, own_rank()), reading);
      for (std::size_t i = 0; i < 16 / size; ++i) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, data + i * size, size);
        (panel ? factors.at(outer + i, k) : factors.at(outer, k + i)) = number(type, bits);
      }
    }
    return factors;
  };
  const auto elements = static_cast<unsigned>(op.operands[0]->type.inner().length());
  const Factors b = from_shared(2, 2, 0, 2 * elements);
  const Factors a = op.operands.size() == 6
                        ? from_shared(4, 0, strand_->plane % 4 * 16, 16)
                        : gather(MatrixRole::A, op.operands[4]->type.dtype(),
                                 [&](unsigned lane, unsigned i) { return input(instruction, 4, lane, i); });

  const bool adds = uniform_input(instruction, 1) != 0;
  const DType type = op.operands[0]->type.dtype();
  const FragmentLayout layout(MatrixRole::Accumulator, type);
  Storage& locals = strand_->workspace->locals;
  for (unsigned lane = 0; lane < fragment_lanes; ++lane) {
    const std::size_t begin = lane * code_.local_bytes + code_.regions[region].begin;
    if (adds && !locals.is_initialised(begin, code_.regions[region].size)) {
      fail_at(op.location, "{} adds to an uninitialised accumulator", describe_lane(lane));
    }
    for (unsigned i = 0; i < elements; ++i) {
      std::byte* data = locals.data() + begin + std::size_t{4} * i;
      std::uint64_t bits = 0;
      if (adds) std::memcpy(&bits, data, 4);
      const Cell cell = layout.cell(lane, i % 4);
      bits = add_products(type, bits, a, b, {cell.row, cell.column + i / 4 * 8});
      std::memcpy(data, &bits, 4);
    }
    locals.mark_written(begin, code_.regions[region].size);
  }
  enqueue(instruction, ir::AsyncWork::Products, 0, ordering_.end_of(agent)).accumulators.push_back(region);
}

void Machine::use_registers(const Instruction& access) {
  const unsigned lane = lowest_lane(strand_->active);
  const std::size_t region = input(access, 0, lane) >> pointer_offset_bits;
  const WorkQueue& queue = async_.queues[{unit_of(0), ir::AsyncWork::Products}];
  const auto holds = [&](const WorkQueue::Group& group) { return std::ranges::contains(group.accumulators, region); };
  if (holds(queue.open) || std::ranges::any_of(queue.committed, holds)) {
    fail_at(access.op->location,
            "missing wait: {} uses an accumulator that a product may still write. Commit that, and wait for it",
            describe_lane(lane));
  }
  std::vector<std::size_t>& touched = async_.parts[strand_->plane].touched;
  if (!std::ranges::contains(touched, region)) touched.push_back(region);
}

}  // namespace cubist::backends::check
