#include "lang/tracer.hpp"

#include <utility>

#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::lang {

Tracer::Tracer(ir::Module& traced_module, const DeviceProperties& properties)
    : module(traced_module), device(properties), outer_(std::exchange(current, this)) {}

Tracer::~Tracer() { current = outer_; }

void Tracer::trace(ir::Function& function, FunctionRef<void()> run) {
  struct Restore {
    Tracer& tracer;
    Replay* caller = tracer.replay;
    ~Restore() { tracer.replay = caller; }
  } const restore{*this};

  // Each fresh start widens a vector that the last one's widened vectors flow into.
  constexpr unsigned max_starts = 64;
  Replay::Widths widths;
  for (unsigned start = 0; start < max_starts; ++start) {
    Replay attempt(widths, is_for_checker() ? Effort::Thorough : Effort::Quick);
    replay = &attempt;
    if (Block* root = attempt.record(run)) return lower(*root, function);
  }
  fail_at(last_seen, "the widths of vectors that were made from scalars do not settle: give them one with splat(x, n)");
}

Pause::Pause() : tracer_(std::exchange(Tracer::current, nullptr)) {}

void Pause::resume() {
  if (tracer_) Tracer::current = std::exchange(tracer_, nullptr);
}

void* allocate(std::size_t size, std::size_t alignment) { return Tracer::running()->replay->allocate(size, alignment); }

Leaves::Leaves() = default;
Leaves::~Leaves() = default;

// Leaves are gathered through const references, since one walk serves for reading and for binding.
void Leaves::value(const Handle& handle) { items.push_back({const_cast<Handle*>(&handle), nullptr, passing_}); }
void Leaves::array(const Array& array, bool) { items.push_back({nullptr, const_cast<Array*>(&array), passing_}); }

void Leaves::signed_index(const Handle& handle) {
  value(handle);
  items.back().is_signed_index = true;
}

void Leaves::comptime(const void* bytes, std::size_t size) {
  key.append(static_cast<const char*>(bytes), size);
  if (passing_ == Passing::Reference) reference_key.append(static_cast<const char*>(bytes), size);
}

Emitter::Emitter(Location location) : tracer_(Tracer::running()), where_(location) {
  if (!tracer_) fail_at(location, "this works only in a kernel, which is run by launch<kernel>(queue, grid, ...)");
  if (location.line != 0) tracer_->last_seen = location;
}

DType Emitter::resolve(DType type) const {
  if (type == any_dtype) refuse_untyped(where_.line != 0 ? where_ : tracer_->last_seen);
  return type != index_dtype ? type : tracer_->module.facts.wide_index ? DType::U64 : DType::U32;
}

Node* Emitter::op(Opcode code, ir::Type result, Nodes operands, Attributes attributes, std::string_view text) const {
  const bool contracts = code == Opcode::Add || code == Opcode::Sub || code == Opcode::Mul;
  return emit({.code = code,
               .flags = static_cast<std::uint8_t>(tracer_->math_flags | (contracts ? ir::Contract : 0)),
               .type = result,
               .operands = operands,
               .attributes = attributes,
               .text = text});
}

Node* Emitter::binary(Opcode code, Node* a, Node* b) const {
  return op(code, ir::info(code).result == 'B' ? a->type.with(DType::Bool) : a->type, {a, b});
}

Node* Emitter::constant(ir::Type type, std::uint64_t bits) const {
  const auto attribute = static_cast<std::int64_t>(bits & ir::low_mask(type.scalar_bits()));
  return emit({.kind = Kind::Constant, .type = type, .attributes = {&attribute, 1}});
}

Node* Emitter::copy(Node* value) const {
  return emit({.kind = Kind::Copy, .type = value->type, .operands = {&value, 1}});
}

Node* Emitter::cast(Node* value, DType to) const {
  return value->type.dtype() == to ? value : op(Opcode::Cast, value->type.with(to), {value});
}

Node* Emitter::splat(Node* value, unsigned width) const {
  if (value->type.width() == width) return value;
  return emit({.kind = Kind::Copy, .type = value->type.with_width(width), .operands = {&value, 1}});
}

void Emitter::check_run(std::uint32_t run) const {
  if (run == replay().run()) return;
  fail_at(where_.line != 0 ? where_ : tracer_->last_seen,
          "this device value was made in another trace, or an earlier run of this one. A static or global cannot keep "
          "one: pass it as an argument");
}

void Emitter::check(const Handle& value) const {
  if (!is_host(value)) check_run(value.run);
}

Node* Emitter::read(const Handle& value) const {
  const DType type = resolve(value.type);
  if (is_host(value)) {
    const Handle number = to_number(value, type, where_);
    if (!is_complex(type)) return constant(type, number.bits[0]);
    Node* real = constant(ir::part_type(type), number.bits[0]);
    return op(Opcode::MakeComplex, type, {real, constant(real->type, number.bits[1])});
  }
  check_run(value.run);
  if (value.kind == Handle::Kind::Variable) return cast(value.node, type);
  const Place& place = *value.place;
  const Emitter at(place.where);
  if (value.kind == Handle::Kind::Element) {
    return cast(at.op(Opcode::Load, place.type, {place.memory, place.index, place.guard}, {place.offset}), type);
  }
  if (place.index) return cast(at.op(Opcode::ExtractDynamic, place.type, {place.memory, place.index}), type);
  return cast(at.op(Opcode::Extract, place.type, {place.memory}, {place.offset}), type);
}

Node* Emitter::snapshot(const Handle& value) const {
  Node* node = read(value);
  return value.kind == Handle::Kind::Variable && node == value.node ? copy(node) : node;
}

ir::Type Emitter::type_of(const Handle& value) const {
  if (is_host(value)) return resolve(value.type);
  return (value.kind == Handle::Kind::Variable ? value.node->type : value.place->type).with(resolve(value.type));
}

Handle Emitter::variable(Node* node) const {
  Handle handle{Handle::Kind::Variable, node->type.dtype(), replay().run()};
  handle.node = node;
  return handle;
}

Handle Emitter::place(Handle::Kind kind, const Place& place) const {
  Handle handle{kind, place.type.dtype(), replay().run()};
  handle.place = new (replay().allocate(sizeof(Place), alignof(Place))) Place(place);
  return handle;
}

std::vector<Node*> Emitter::read_results(Node* body, const Leaves& results) const {
  std::vector<Node*> nodes;
  std::string shape = results.key + ':';
  for (const Leaves::Leaf& leaf : results.items) {
    if (!leaf.value) fail_at(where_, "a slice cannot be returned from here, since it is comptime: return an offset");
    nodes.push_back(read(*leaf.value));
    append_bytes(shape, nodes.back()->type);
  }
  replay().check_result_shape(body, shape, where_);
  return nodes;
}

void Emitter::bind_results(const Leaves& results, std::span<const ir::Type> types) const {
  for (std::size_t i = 0; i < types.size(); ++i) {
    Handle& result = *results.items[i].value;
    const DType declared = result.type;
    result = variable(emit({.kind = Kind::Result, .type = types[i]}));
    result.type = declared;
  }
}

}  // namespace cubist::lang
