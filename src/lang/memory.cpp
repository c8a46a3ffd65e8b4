// Arrays, their elements, and atomics.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include <cubist/lang/atomic.hpp>

#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

/// An unsigned value, or the wider of two, as u32 or u64.
DType wider(const Node* a, const Node* b) {
  return std::max(a->type.scalar_bits(), b ? b->type.scalar_bits() : 0) == 64 ? DType::U64 : DType::U32;
}

/// An op on two unsigned values in the wider of their types.
Node* combine(const Emitter& at, Opcode code, Node* a, Node* b) {
  const DType type = wider(a, b);
  Node* left = at.cast(a, type);
  return at.binary(code, left, at.cast(b, type));
}

Node* scale(const Emitter& at, Opcode code, Node* value, std::uint64_t factor) {
  return factor == 1 ? value : at.binary(code, value, at.constant(value->type, factor));
}

/// An index of any type as an unsigned one. A negative one becomes larger than any length.
Node* read_index(const Emitter& at, const Handle& index, const Node* length) {
  if (is_host(index)) {
    const std::uint64_t value = integer_bits(index);
    return at.constant(value > max_narrow_length ? DType::U64 : length->type.dtype(), value);
  }
  Node* value = at.snapshot(index);
  return at.cast(value, wider(value, length));
}

/// How many elements of the array's memory make one of its own.
std::uint64_t stride(const Array& array) { return element_size(array.storage) / array.memory->type.element().size(); }

/// Where element `index` is in the array's memory.
Node* position(const Emitter& at, const Array& array, Node* index) {
  Node* scaled = scale(at, Opcode::Mul, index, stride(array));
  return array.start ? combine(at, Opcode::Add, array.start, scaled) : scaled;
}

Node* view(const Emitter& at, Node* memory, ir::Type element) {
  if (memory->type.element() == element) return memory;
  const ir::Type whole = memory->type.inner();
  const ir::Type array = whole.kind() == ir::TypeKind::Array && whole.size() >= element.size()
                             ? ir::Type::array(element, whole.size() / element.size())
                             : ir::Type::runtime_array(element);
  return at.op(Opcode::View, ir::Type::pointer(array, memory->type.space()), {memory});
}

Array allocate_array(ir::Space space, Storage storage, std::int64_t count, std::int64_t width, Alignment alignment,
                     std::string_view bytes, Location where) {
  const Emitter at(where);
  storage.width = vector_width(width, where);
  if (count < 0 || static_cast<std::uint64_t>(count) > max_narrow_length / element_size(storage)) {
    fail_at(where, "an array has from 0 to {} bytes, not {} elements of {}", max_narrow_length, count,
            element_size(storage));
  }
  constexpr unsigned max_alignment = 1 << 16;
  if (alignment.bytes != 0 && (!std::has_single_bit(alignment.bytes) || alignment.bytes > max_alignment)) {
    fail_at(where, "an alignment is a power of two up to {}, not {}", max_alignment, alignment.bytes);
  }
  // The IR has no empty arrays.
  const ir::Type type = ir::Type::array(element_type_of(storage), std::max<std::int64_t>(count, 1));
  const std::string zeros(space == ir::Space::Constant && count == 0 ? type.size() : 0, '\0');
  Array array{storage, {}, at.replay().run()};
  array.memory = at.op(Opcode::Alloc, ir::Type::pointer(type, space), {}, {alignment.bytes}, count ? bytes : zeros);
  array.length = at.constant(DType::U32, count);
  return array;
}

/// A launch picks its index width by counting scalars, so it does not allow for their being split.
void assert_splittable(const Emitter& at, const Array& array, std::uint64_t pieces) {
  const bool splits_scalars = pieces > array.storage.width;
  if (!splits_scalars || array.memory->type.space() != ir::Space::Global || at.tracer().module.facts.wide_index) return;
  Node* end = position(at, array, array.length);
  const std::uint64_t most = max_narrow_length / pieces * stride(array);
  at.op(Opcode::Assert, {}, {at.binary(Opcode::LessEqual, end, at.constant(end->type, most))}, {},
        "the reinterpreted buffer has 2^31 elements or more: pass it to the kernel as a buffer of that type");
}

}  // namespace

void check_array(const Emitter& at, const Array& array) {
  if (array.memory) return at.check_run(array.run);
  fail_at(at.where(),
          "this slice was not passed to the kernel. A buffer cannot be a global or a capture: make it an "
          "argument");
}

Spot spot_in(const Emitter& at, const Array& array, Node* index) {
  check_array(at, array);
  return {view(at, array.memory, array.storage.type),
          scale(at, Opcode::Div, position(at, array, index), stride(array))};
}

ir::Type element_type_of(const Storage& storage) {
  return storage.is_struct ? ir::Type::bytes(storage.size, storage.alignment)
                           : ir::Type::vector(storage.type, storage.width);
}

Storage storage_for(DType type) {
  const ir::Type scalar(type);
  Storage storage{.size = static_cast<unsigned>(scalar.size()), .alignment = static_cast<unsigned>(scalar.alignment())};
  storage.add_scalar(type, 0);
  return storage;
}

Handle length(const Array& array, Location where) {
  Handle result{.type = index_dtype};
  if (!array.memory) {
    result.bits[0] = array.buffer.bytes / element_size(array.storage);
    return copy(result, where);
  }
  const Emitter at(where);
  at.check_run(array.run);
  result = at.variable(array.length);
  result.type = index_dtype;
  return copy(result, where);
}

Handle element(const Array& array, const Handle& index, Location where, const Handle* inside) {
  const Emitter at(where);
  check_array(at, array);
  Node* own_index = read_index(at, index, array.length);
  // The checker learns of a slice's own bounds only from the guard.
  const bool checked = !at.tracer().unchecked || at.tracer().is_for_checker();
  Node* guard = checked ? combine(at, Opcode::Less, own_index, array.length) : at.constant(DType::Bool, 1);
  if (checked && inside) guard = at.binary(Opcode::And, at.read(*inside), guard);
  const ir::Type type = element_type_of(array.storage);
  return at.place(Handle::Kind::Element, {type, where, array.memory, position(at, array, own_index), guard});
}

Handle field(const Handle& element, DType type, std::size_t offset) {
  Place place = *element.place;
  place.type = type;
  place.offset = static_cast<std::int64_t>(offset);
  return Emitter(place.where).place(Handle::Kind::Element, place);
}

Handle component_in_memory(const Emitter& at, const Place& vector, Node* index) {
  const ir::Type scalar = vector.type.scalar();
  const std::uint64_t old_size = vector.memory->type.element().size();
  const std::uint64_t granule = std::gcd(old_size, scalar.size());
  Node* memory = view(at, vector.memory, granule == scalar.size() ? scalar : ir::Type::bytes(granule, 1));
  Node* first = scale(at, Opcode::Mul, vector.index, old_size / granule);
  Node* own = combine(at, Opcode::Add, first, scale(at, Opcode::Mul, index, scalar.size() / granule));
  Node* inside = at.binary(Opcode::Less, index, at.constant(DType::U32, vector.type.width()));
  return at.place(Handle::Kind::Element,
                  {scalar, at.where(), memory, own, at.binary(Opcode::And, vector.guard, inside)});
}

Array subarray(const Array& array, const Handle& offset, const Handle* count, Location where) {
  const Emitter at(where);
  check_array(at, array);
  const DType type = array.length->type.dtype();
  Node* skipped = at.cast(combine(at, Opcode::Min, read_index(at, offset, array.length), array.length), type);
  Array result = array;
  result.start = position(at, array, skipped);
  result.length = at.binary(Opcode::Sub, array.length, skipped);
  if (count) {
    Node* wanted = at.read(*count);
    if (wanted->type.is_signed()) wanted = at.binary(Opcode::Max, wanted, at.constant(wanted->type, 0));
    result.length = at.cast(combine(at, Opcode::Min, wanted, result.length), type);
  }
  return result;
}

Array reinterpret(const Array& array, Storage storage, std::int64_t width, Location where) {
  const Emitter at(where);
  check_array(at, array);
  storage.width = vector_width(width, where);
  if (storage.type == DType::Bool && array.storage.type != DType::Bool && !storage.is_struct) {
    fail_at(where, "a bool is 0 or 1, so other bytes cannot be reinterpreted as bools");
  }
  const std::uint64_t old_size = element_size(array.storage);
  const std::uint64_t new_size = element_size(storage);
  const std::uint64_t old_granule = array.memory->type.element().size();
  // A slice that starts inside its memory may start between two of the new elements.
  const std::uint64_t granule = array.start ? std::gcd(old_granule, new_size) : new_size;
  assert_splittable(at, array, old_size / std::gcd(old_size, granule));

  Array result = array;
  result.storage = storage;
  if (granule == new_size) {
    result.memory = view(at, array.memory, element_type_of(storage));
  } else if (granule != old_granule) {
    result.memory = view(at, array.memory, ir::Type::bytes(granule, 1));
  }
  if (array.start) result.start = scale(at, Opcode::Mul, array.start, old_granule / granule);
  const std::uint64_t common = std::gcd(old_size, new_size);
  result.length = scale(at, Opcode::Div, scale(at, Opcode::Mul, array.length, old_size / common), new_size / common);
  return result;
}

Array shared_array(Storage storage, std::int64_t count, std::int64_t width, Alignment alignment, Location where) {
  return allocate_array(ir::Space::Shared, storage, count, width, alignment, {}, where);
}

Array local_array(Storage storage, std::int64_t count, std::int64_t width, Location where) {
  return allocate_array(ir::Space::Local, storage, count, width, {}, {}, where);
}

Array constant_array(Storage storage, const void* bytes, std::size_t count, Location where) {
  const std::string_view text(static_cast<const char*>(bytes), count * storage.size);
  return allocate_array(ir::Space::Constant, storage, static_cast<std::int64_t>(count), 1, {}, text, where);
}

void copy_scalar(DType type, const char* from, char* to) { std::memcpy(to, from, ir::Type(type).size()); }

unsigned checked_width(std::size_t length, std::int64_t width) {
  if (width < 1 || width > ir::Type::max_vector_width) {
    fail("a vector's width is from 1 to {}, not {}", ir::Type::max_vector_width, width);
  }
  if (length % static_cast<std::size_t>(width) != 0) {
    fail("a buffer of {} elements cannot be vectorized by {}, which does not divide its length", length, width);
  }
  return static_cast<unsigned>(width);
}

Handle negated(const Handle& value, DType type, Location where) {
  return apply(Opcode::Neg, {typed_as(value, type, where)}, where);
}

Handle atomic(Opcode code, const Handle& element, std::initializer_list<Handle> values, Order order, Scope scope,
              Location where) {
  const Emitter at(where);
  at.check(element);
  const ir::Space space =
      element.kind == Handle::Kind::Element ? element.place->memory->type.space() : ir::Space::Local;
  if (space != ir::Space::Global && space != ir::Space::Shared) {
    fail_at(where, "an atomic op needs an element of a buffer or of shared memory");
  }
  const Place& place = *element.place;
  check_accepts(code, place.type, where);
  const bool acquires = order == Order::Acquire || order == Order::AcquireRelease;
  const bool releases = order == Order::Release || order == Order::AcquireRelease;
  if ((code == Opcode::AtomicLoad && releases) || (code == Opcode::AtomicStore && acquires)) {
    fail_at(where, "an atomic load cannot release, and an atomic store cannot acquire");
  }
  std::vector<Node*> operands{place.memory, place.index, place.guard};
  for (const Handle& value : values) {
    operands.push_back(fit(at, at.read(typed_as(value, element.type, where)), place.type));
  }
  const bool has_result = code != Opcode::AtomicStore;
  Node* result = at.op(code, has_result ? place.type : ir::Type(), operands,
                       {place.offset, static_cast<std::int64_t>(order), static_cast<std::int64_t>(scope)});
  return has_result ? at.variable(result) : Handle{};
}

}  // namespace cubist::lang

namespace cubist {

Slice<Any> shared(DType type, std::int64_t count, Alignment alignment, Location where) {
  return Slice<Any>(lang::shared_array(lang::storage_for(type), count, 1, alignment, where));
}

Slice<AnyVec> shared(DType type, std::int64_t count, std::int64_t width, Alignment alignment, Location where) {
  return Slice<AnyVec>(lang::shared_array(lang::storage_for(type), count, width, alignment, where));
}

Slice<Any> local(DType type, std::int64_t count, Location where) {
  return Slice<Any>(lang::local_array(lang::storage_for(type), count, 1, where));
}

Slice<AnyVec> local(DType type, std::int64_t count, std::int64_t width, Location where) {
  return Slice<AnyVec>(lang::local_array(lang::storage_for(type), count, width, where));
}

}  // namespace cubist
