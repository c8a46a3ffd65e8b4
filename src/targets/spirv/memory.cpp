// Arguments, arrays, accesses and their order. A buffer is a 64-bit address, and any other array is a variable.
#include <cstring>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "targets/spirv/emitter.hpp"

namespace cubist::targets::spirv {

using namespace ir;
using enum spv::Op;
using spv::Capability;
using spv::StorageClass;

namespace {

StorageClass storage_of(Space space) {
  switch (space) {
  case Space::Global: return StorageClass::PhysicalStorageBuffer;
  case Space::Shared: return StorageClass::Workgroup;
  case Space::Constant: return StorageClass::Private;
  default: return StorageClass::Function;
  }
}

Type plain_element(Type array) { return array.element().is_value() ? array.element() : array.element().inner(); }

spv::Scope scope_of(std::int64_t attribute) {
  return static_cast<Scope>(attribute) == Scope::Cube ? spv::Scope::Workgroup : spv::Scope::Device;
}

std::uint32_t semantics(bool acquires, bool releases, bool orders_buffers = true) {
  using enum spv::MemorySemanticsMask;
  if (!acquires && !releases) return 0;
  const std::uint32_t order = word(!releases ? Acquire : acquires ? AcquireRelease : Release);
  return order | word(WorkgroupMemory) | (orders_buffers ? word(UniformMemory) : 0) |
         (acquires ? word(MakeVisible) : 0) | (releases ? word(MakeAvailable) : 0);
}

bool acquires(std::int64_t order) { return (order & static_cast<std::int64_t>(Order::Acquire)) != 0; }
bool releases(std::int64_t order) { return (order & static_cast<std::int64_t>(Order::Release)) != 0; }

}  // namespace

Signature signature_of(const Function& kernel, const Capabilities& capabilities) {
  const std::vector<std::uint32_t> uses = count_uses(kernel);
  const std::vector<bool> read_only = passes::find_read_only(kernel);
  std::string letters;
  for (const Value* parameter : kernel.parameters()) {
    Parameter kind = parameter->type.size() == 8 ? Parameter::TwoWords : Parameter::Word;
    if (parameter->type.is_pointer())
      kind = read_only[parameter->id] ? Parameter::ReadBuffer : Parameter::WrittenBuffer;
    letters += static_cast<char>(uses[parameter->id] == 0 ? Parameter::Unused : kind);
  }
  return {letters, capabilities.push_bytes};
}

/// A barrier that need not order buffers is much the cheaper.
void Emitter::survey_memory() {
  read_only_ = passes::find_read_only(function_);
  orders_buffers_.resize(function_.op_count());
  const auto needs_order = [&](const Op& op) {
    return op.code == Opcode::Fence || (op.has(Access) && op.memory()->type.space() == Space::Global &&
                                        !read_only_[passes::root_of(op.memory())->id]);
  };
  bool seen = false;
  walk(function_, [&](const Op& op) {
    synchronises_ |= (op.info().effects & Orders) != 0;
    seen |= needs_order(op);
    if (!seen && !edges_.repeats(op).empty())
      walk(*op.regions[0], [&](const Op& inner) { seen |= needs_order(inner); });
    orders_buffers_[op.id] = seen;
  });
}

void Emitter::load_arguments(const Signature& signature) {
  if (signature.fields.empty()) return;
  const Id address_type = binary_.integer_type(64);
  Ids members;
  Ids offsets;
  for (const Signature::Field& field : signature.fields) {
    members.push_back(binary_.integer_type(8 * field.bytes()));
    offsets.push_back(field.offset);
  }
  const Id block =
      binary_.global(StorageClass::PushConstant, signature.is_pushed ? binary_.block_type(members, offsets)
                                                                     : binary_.block_type({address_type}, {0}));
  const auto pushed = [&](std::size_t member, Id type) {
    const Id pointer_type = binary_.pointer_type(StorageClass::PushConstant, type);
    return binary_.emit(OpLoad, type, {binary_.emit(OpAccessChain, pointer_type, {block, binary_.u32(member)})});
  };
  const auto loaded = [&](const Signature::Field& field, Id type) {
    const Id pointer_type = binary_.pointer_type(StorageClass::PhysicalStorageBuffer, type);
    const Id pointer =
        binary_.emit(OpConvertUToPtr, pointer_type, {offset_address(pushed(0, address_type), field.offset)});
    return binary_.emit(OpLoad, type, {pointer, word(spv::MemoryAccessMask::Aligned), field.bytes()});
  };

  for (std::size_t i = 0; i < members.size(); ++i) {
    const Value& parameter = *function_.parameters()[signature.fields[i].slot];
    const Type type = parameter.type;
    Id value = signature.is_pushed ? pushed(i, members[i]) : loaded(signature.fields[i], members[i]);
    if (type.is_pointer() && shader_.capabilities.is_lavapipe) {
      value = binary_.emit(OpIAdd, address_type, {value, varying_zero()});
    } else if (type.is_bool()) {
      value = cast(value, DType::U32, type);
    } else if (is_float_inside(type) && type.is_value()) {
      value =
          type.size() == 8 ? binary_.emit(OpBitcast, scalar_type(type), {value}) : from_words({value}, type).front();
    }
    values_[parameter.id] = {value};
  }
}

/// A function's variables must come first in it.
void Emitter::declare_arrays() {
  walk(function_, [&](const Op& op) {
    if (op.code != Opcode::Alloc) return;
    const Type array = op.result()->type.inner();
    const Id type = binary_.type(OpTypeArray, {stored_type(plain_element(array)), binary_.u32(array.length())});
    const StorageClass storage = storage_of(op.result()->type.space());
    Id variable = 0;
    if (storage == StorageClass::Function) {
      variable = binary_.emit(OpVariable, binary_.pointer_type(storage, type), {word(storage)});
    } else {
      variable = binary_.global(storage, type, op.text.empty() ? Ids{} : Ids{table(array, type, op.text)});
    }
    values_[op.result()->id] = {variable};
  });
}

Id Emitter::table(Type array, Id type, std::string_view bytes) {
  const Type element = array.element();
  const Type part = element.scalar().size() < 4 ? Type(DType::U32) : element.scalar();
  Ids elements;
  for (std::size_t at = 0; at < bytes.size();) {
    Ids parts;
    for (const std::size_t end = at + element.size(); at < end; at += part.size()) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &bytes[at], part.size());
      parts.push_back(constant(part, bits));
    }
    elements.push_back(parts.size() == 1 ? parts.front()
                                         : binary_.constant(OpConstantComposite, stored_type(element), parts));
  }
  return binary_.constant(OpConstantComposite, type, elements);
}

Id Emitter::stored_type(Type type) {
  if (type.scalar().size() >= 4) return binary_.vector_type(scalar_type(type), type.width());
  if (type.size() >= 4) return binary_.vector_type(word_type_, type.size() / 4);
  binary_.require(type.size() == 1 ? Capability::StorageBuffer8BitAccess : Capability::StorageBuffer16BitAccess);
  return binary_.integer_type(static_cast<unsigned>(type.size_bits()));
}

Id Emitter::pack(const Ids& value, Type type) {
  if (type.scalar().size() >= 4) return gather(scalar_type(type), value);
  const Id words = gather(word_type_, to_words(value, type));
  return type.size() >= 4 ? words : binary_.emit(OpUConvert, stored_type(type), {words});
}

Ids Emitter::unpack(Id stored, Type type) {
  if (type.scalar().size() >= 4) return scatter(scalar_type(type), stored, type.width());
  if (type.size() < 4) return from_words({binary_.emit(OpUConvert, word_type_, {stored})}, type);
  return from_words(scatter(word_type_, stored, static_cast<unsigned>(type.size() / 4)), type);
}

Id Emitter::offset_address(Id address, std::uint64_t bytes) {
  return bytes == 0 ? address : binary_.emit(OpIAdd, binary_.integer_type(64), {address, binary_.u64(bytes)});
}

Id Emitter::locate(const Op& access) {
  const Type memory = access.memory()->type;
  const Id pointer_type = binary_.pointer_type(storage_of(memory.space()), stored_type(passes::accessed_type(access)));
  const Id start = id(*access.memory());
  const Id index = id(*access.index());
  if (memory.space() != Space::Global) return binary_.emit(OpAccessChain, pointer_type, {start, index});
  const Id address_type = binary_.integer_type(64);
  const Id wide_index = resize(index, access.index()->type, DType::U64);
  const Id bytes = binary_.emit(OpIMul, address_type, {wide_index, binary_.u64(memory.element().size())});
  const Id address = offset_address(binary_.emit(OpIAdd, address_type, {start, bytes}), access.offset());
  return binary_.emit(OpConvertUToPtr, pointer_type, {address});
}

/// Only accesses that are not private are ordered by barriers, fences and atomics.
Ids Emitter::access_operands(const Op& access, Ids operands) {
  using enum spv::MemoryAccessMask;
  const Space space = access.memory()->type.space();
  const std::uint32_t ordered = word(NonPrivatePointer) | (shader_.capabilities.is_old_lavapipe ? word(Volatile) : 0);
  if (space == Space::Shared) operands.push_back(ordered);
  if (space != Space::Global) return operands;
  const bool is_ordered = synchronises_ && !read_only_[passes::root_of(access.memory())->id];
  operands.push_back(word(Aligned) | (is_ordered ? ordered : 0));
  operands.push_back(static_cast<std::uint32_t>(passes::accessed_type(access).size()));
  return operands;
}

Ids Emitter::memory_op(const Op& op) {
  if (op.code == Opcode::View) return {offset_address(id(*op.memory()), op.offset())};
  if (op.code == Opcode::Misalignment) {
    const Id low = resize(id(*op.memory()), DType::U64, DType::U32);
    return {binary_.emit(OpBitwiseAnd, word_type_, {low, binary_.u32(3)})};
  }
  const Type type = passes::accessed_type(op);
  const Id result_type = op.results.empty() ? 0 : stored_type(type);
  const Id result = guarded(op, result_type, [&]() -> Id {
    if (op.code == Opcode::Load) return binary_.emit(OpLoad, result_type, access_operands(op, {locate(op)}));
    if (op.code != Opcode::Store) return atomic(op);
    binary_.add(OpStore, access_operands(op, {locate(op), pack(ids(*op.operands[3]), type)}));
    return 0;
  });
  return op.results.empty() ? Ids{} : unpack(result, type);
}

Id Emitter::atomic(const Op& op) {
  const Type type = passes::accessed_type(op);
  if (type.is_float()) {
    binary_.require_extension("SPV_EXT_shader_atomic_float_add");
    binary_.require(type.size() == 8 ? Capability::AtomicFloat64AddEXT : Capability::AtomicFloat32AddEXT);
  } else if (type.size() == 8) {
    binary_.require(Capability::Int64Atomics);
  }
  const std::int64_t order = shader_.capabilities.is_old_lavapipe ? 0 : op.attributes[1];
  const bool acquire = acquires(order) && op.code != Opcode::AtomicStore;
  const bool release = releases(order) && op.code != Opcode::AtomicLoad;
  Ids operands{locate(op), scope(scope_of(op.attributes[2])), binary_.u32(semantics(acquire, release))};
  if (op.code == Opcode::AtomicCompareExchange) operands.push_back(binary_.u32(semantics(acquire, false)));
  // SPIR-V has the compared value last.
  for (std::size_t i = op.operands.size() - 1; i >= 3; --i) operands.push_back(id(*op.operands[i]));
  const spv::Op code = find_instruction(op, shader_.capabilities)->op;
  if (!op.results.empty()) return binary_.emit(code, scalar_type(type), operands);
  binary_.add(code, operands);
  return 0;
}

void Emitter::synchronise(const Op& op) {
  if (op.code != Opcode::SyncCube && shader_.capabilities.is_old_lavapipe) return;
  if (op.code != Opcode::Fence) {
    const Id group = scope(op.code == Opcode::SyncCube ? spv::Scope::Workgroup : spv::Scope::Subgroup);
    const Id order = binary_.u32(semantics(true, true, orders_buffers_[op.id]));
    const bool have_met = op.code == Opcode::SyncPlane && shader_.capabilities.is_lavapipe;
    have_met ? binary_.add(OpMemoryBarrier, {group, order}) : binary_.add(OpControlBarrier, {group, group, order});
  } else if (const std::uint32_t bits = semantics(acquires(op.attributes[0]), releases(op.attributes[0]))) {
    binary_.add(OpMemoryBarrier, {scope(scope_of(op.attributes[1])), binary_.u32(bits)});
  }
}

}  // namespace cubist::targets::spirv
