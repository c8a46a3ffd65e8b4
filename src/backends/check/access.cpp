// Loads, stores and atomics, and their checks.
#include <algorithm>
#include <cstring>

#include "backends/check/machine.hpp"
#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::backends::check {
namespace {

using ir::Opcode;

// The inputs of an access.
constexpr std::size_t memory_input = 0;
constexpr std::size_t index_input = 1;
constexpr std::size_t guard_input = 2;
constexpr std::size_t first_value_input = 3;

std::uint64_t load_scalar(const std::byte* data, std::size_t size) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, data, size);
  return bits;
}

/// What a writing op leaves in memory that held `old`.
std::uint64_t updated(Evaluate* evaluate, Opcode code, DType type, std::uint64_t old, std::uint64_t value) {
  switch (code) {
  case Opcode::AtomicAdd: return evaluate(Opcode::Add, type, type, {old, value});
  case Opcode::AtomicMin: return evaluate(Opcode::Min, type, type, {old, value});
  case Opcode::AtomicMax: return evaluate(Opcode::Max, type, type, {old, value});
  case Opcode::AtomicAnd: return old & value;
  case Opcode::AtomicOr: return old | value;
  case Opcode::AtomicXor: return old ^ value;
  default: return value;
  }
}

std::string_view verb(const ir::Op& access) {
  switch (access.code) {
  case Opcode::Load: return "reads";
  case Opcode::Store: return "writes";
  case Opcode::AtomicLoad: return "atomically reads";
  case Opcode::AtomicStore: return "atomically writes";
  default: return "atomically updates";
  }
}

const char* space_name(const ir::Op& access) { return ir::name(access.memory()->type.space()); }

}  // namespace

/// What is the same for each lane of an access.
struct Machine::AccessShape {
  const std::uint64_t* pointers;
  const std::uint64_t* indices;
  std::uint64_t element_size;
  std::uint64_t offset;
  std::size_t scalar_size;
  std::size_t width;
  bool reads;
  bool writes;
  bool atomic;
  ir::Order order = ir::Order::Relaxed;
  ir::Scope scope = ir::Scope::Device;
  Touch touch = 0;  ///< Lane 0's.
};

void Machine::bind_memory(Heap& heap, std::span<const std::uint64_t> arguments) {
  std::copy(code_.tables.begin(), code_.tables.end(), reinterpret_cast<char*>(tables_.data()));
  tables_.mark_written(0, tables_.size());
  if (options_.watch_memory && shared_.size() > 0) shared_shadow_ = &races_.add_shadow(shared_.size(), Fenced::Shared);

  // Buffers that are slices of one allocation share its shadow.
  std::unordered_map<const Storage*, Shadow*> shadows{{&shared_, shared_shadow_}};
  const auto& parameters = code_.module->kernel().parameters();
  for (const Region& region : code_.regions) {
    const std::size_t number = bindings_.size();
    Binding& binding = bindings_.emplace_back(Binding{.region = region});
    if (region.space == ir::Space::Shared) binding.storage = &shared_;
    if (region.space == ir::Space::Constant) binding.storage = &tables_;
    if (region.space != ir::Space::Global || !parameters[number]->type.is_pointer()) continue;
    const Heap::Place place = heap.find(arguments[number]);
    binding.storage = place.storage ? place.storage : &nothing_;
    binding.region.begin = place.offset;
    binding.region.size = binding.storage->size() - place.offset;
    Shadow*& shadow = shadows[binding.storage];
    if (options_.watch_memory && region.written && !shadow)
      shadow = &races_.add_shadow(binding.storage->size(), Fenced::All);
  }
  for (Binding& binding : bindings_) binding.shadow = shadows[binding.storage];
}

void Machine::allocate(const Instruction& instruction) {
  const Region& region = code_.regions[*lanes(instruction.inputs.front()) >> pointer_offset_bits];
  for (Mask rest = strand_->active; rest;) {
    strand_->workspace->locals.discard(take_lane(rest) * code_.local_bytes + region.begin, region.size);
  }
}

void Machine::misalignment(const Instruction& instruction) {
  for (Mask rest = strand_->active; rest;) {
    const unsigned lane = take_lane(rest);
    const std::uint64_t pointer = lanes(instruction.inputs.front())[lane];
    const Binding& binding = bindings_[pointer >> pointer_offset_bits];
    const auto base = binding.storage ? reinterpret_cast<std::uintptr_t>(binding.storage->data()) : 0;
    lanes(instruction.outputs.front())[lane] = (base + binding.region.begin + pointer) % 4;
  }
}

void Machine::access(const Instruction& instruction) {
  const ir::Op& op = *instruction.op;
  const bool reads = !op.results.empty();
  AccessShape shape{.pointers = lanes(instruction.inputs[memory_input]),
                    .indices = lanes(instruction.inputs[index_input]),
                    .element_size = op.memory()->type.element().size(),
                    .offset = static_cast<std::uint64_t>(op.offset()),
                    .scalar_size = ir::Type(instruction.type).size(),
                    .width = (reads ? op.result() : op.operands.back())->type.width(),
                    .reads = reads,
                    .writes = instruction.inputs.size() > first_value_input,
                    .atomic = op.code != Opcode::Load && op.code != Opcode::Store};
  if (shape.atomic) {
    shape.order = static_cast<ir::Order>(op.attributes[1]);
    shape.scope = static_cast<ir::Scope>(op.attributes[2]);
  }
  const ir::Space space = op.memory()->type.space();
  if (space == ir::Space::Register) use_registers(instruction);
  if (options_.watch_memory && (space == ir::Space::Global || space == ir::Space::Shared)) {
    shape.touch = races_.begin(strand_->next - 1, op, strand_->plane);
  }

  const std::uint64_t* guards = lanes(instruction.inputs[guard_input]);
  for (Mask rest = strand_->active; rest;) {
    const unsigned lane = options_.contrary ? highest_lane(rest) : lowest_lane(rest);
    rest ^= Mask{1} << lane;
    if (guards[lane]) {
      access_lane(instruction, shape, lane);
    } else if (options_.lenient) {
      for (const Slot output : instruction.outputs) lanes(output)[lane] = 0;
    } else {
      report_stray(instruction, lane);
    }
  }
}

void Machine::access_lane(const Instruction& instruction, const AccessShape& shape, unsigned lane) {
  const Place place = locate(instruction, shape, lane);
  const std::size_t bytes = shape.scalar_size * shape.width;
  std::byte* data = place.storage.data() + place.offset;
  Shadow* shadow = place.binding.shadow;
  const bool uninitialised = shape.reads && options_.watch_memory && !place.storage.is_initialised(place.offset, bytes);

  if (shape.reads) {
    const Slot* outputs = instruction.outputs.data();
    for (std::size_t i = 0; i < shape.width; ++i) {
      const std::uint64_t bits = load_scalar(data + i * shape.scalar_size, shape.scalar_size);
      lanes(outputs[i])[lane] = instruction.type == DType::Bool ? bits != 0 : bits;
    }
    if (shape.atomic && shadow) ordering_.read_atomically(unit_of(lane), data, shape.order, shape.scope);
  }
  const bool changed = shape.writes && write(instruction, shape, lane, data);
  if (shape.writes) place.storage.mark_written(place.offset, bytes);
  if (changed) ++changes_;

  if (shadow) {
    if (const Touch rival = races_.record(*shadow, place.offset, bytes, shape.touch + lane, !changed)) {
      report_race(instruction, shape.touch + lane, rival);
    }
    const bool stored = shape.writes && (changed || instruction.code != Opcode::AtomicCompareExchange);
    if (shape.atomic && stored) ordering_.write_atomically(unit_of(lane), data, shape.order, shape.scope, shape.reads);
  }
  if (uninitialised) {
    fail_at(instruction.op->location, "{} {} uninitialised {} memory, at index {}", describe_lane(lane),
            verb(*instruction.op), space_name(*instruction.op), shape.indices[lane]);
  }
}

Machine::Place Machine::locate(const Instruction& instruction, const AccessShape& shape, unsigned lane) {
  const std::uint64_t pointer = shape.pointers[lane];
  const std::uint64_t index = shape.indices[lane];
  const Binding& binding = bindings_[pointer >> pointer_offset_bits];
  const Region& region = binding.region;
  std::uint64_t offset = 0;
  const bool overflows = __builtin_mul_overflow(index, shape.element_size, &offset) || offset >> 62 != 0;
  offset += (pointer & ir::low_mask(pointer_offset_bits)) + shape.offset;
  const std::size_t bytes = shape.scalar_size * shape.width;
  const bool inside = !overflows && offset <= region.size && bytes <= region.size - offset;
  const bool around_byte = options_.ptx_memory && shape.atomic && bytes == 4 && offset + 3 < region.size + 3;
  if (!inside && !around_byte) report_stray(instruction, lane);

  Storage& storage = binding.storage ? *binding.storage : strand_->workspace->locals;
  offset += region.begin + (binding.storage ? 0 : lane * code_.local_bytes);
  if (region.space == ir::Space::Shared) offset += own_rank() * code_.shared_bytes;
  const std::size_t alignment = options_.ptx_memory ? bytes : shape.scalar_size;
  if ((reinterpret_cast<std::uintptr_t>(storage.data() + offset) & (alignment - 1)) != 0) {
    fail_at(instruction.op->location, "{} {} {} memory at index {}, where a {} is not aligned to its {} bytes",
            describe_lane(lane), verb(*instruction.op), space_name(*instruction.op), index,
            ir::Type::vector(instruction.type, static_cast<unsigned>(shape.width)).text(), alignment);
  }
  return {binding, storage, offset};
}

/// Returns whether memory changed.
bool Machine::write(const Instruction& instruction, const AccessShape& shape, unsigned lane, std::byte* data) {
  const Slot* values = instruction.inputs.data() + first_value_input;
  bool changed = false;
  for (std::size_t i = 0; i < shape.width; ++i, data += shape.scalar_size) {
    const std::uint64_t old = load_scalar(data, shape.scalar_size);
    std::uint64_t bits = updated(options_.evaluate, instruction.code, instruction.type, old, lanes(values[i])[lane]);
    if (instruction.code == Opcode::AtomicCompareExchange)
      bits = bits == old ? lanes(values[shape.width + i])[lane] : old;
    changed |= bits != old;
    std::memcpy(data, &bits, shape.scalar_size);
  }
  return changed;
}

void Machine::report_stray(const Instruction& instruction, unsigned lane) {
  const ir::Op& op = *instruction.op;
  const std::uint64_t pointer = lanes(instruction.inputs[memory_input])[lane];
  const std::uint64_t size = bindings_[pointer >> pointer_offset_bits].region.size;
  const std::uint64_t skipped = std::min(size, pointer & ir::low_mask(pointer_offset_bits));
  std::uint64_t index = lanes(instruction.inputs[index_input])[lane];
  std::uint64_t length = (size - skipped) / std::max<std::uint64_t>(op.memory()->type.element().size(), 1);
  // The guard knows better: it counts from the start of the user's slice.
  for (std::size_t i = instruction.extra.size(); i > 0; i -= 2) {
    const std::uint64_t left = lanes(instruction.extra[i - 2])[lane];
    const std::uint64_t right = lanes(instruction.extra[i - 1])[lane];
    if (left >= right) std::tie(index, length) = std::pair(left, right);
  }
  fail_at(op.location, "index {} is out of range for length {}, where {} {} {} memory", index, length,
          describe_lane(lane), verb(op), space_name(op));
}

void Machine::report_race(const Instruction& instruction, Touch touch, Touch rival) {
  const ir::Op& op = *instruction.op;
  const Event& other = races_.event(rival);
  if (!other.op->has(ir::Access)) report_async_race(instruction, op.memory()->type.space(), touch, rival);
  const unsigned lane = touch % plane_size;
  const char* remedy = "Put sync_cube() between them, or make both atomic";
  if (other.cube != ordering_.cube()) remedy = "Only atomics at device scope can order different cubes";
  fail_at(op.location, "data race in {} memory: {} {} index {}, and {} {} the same bytes at {}. {}", space_name(op),
          describe_lane(lane), verb(op), lanes(instruction.inputs[index_input])[lane],
          describe(races_.unit(rival), other.cube), verb(*other.op), describe_line(*other.op), remedy);
}

}  // namespace cubist::backends::check
