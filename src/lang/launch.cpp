// A kernel's arguments, as the launch records them and as the kernel receives them. The two must agree slot for slot.
#include <cubist/lang/launch.hpp>

#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist::lang {
namespace {

Node* parameter(const Emitter& at, ir::Type type, Attributes limit = {}) {
  return at.emit({.kind = Kind::Parameter, .type = type, .attributes = limit});
}

Node* index_parameter(const Emitter& at, std::uint64_t narrow_limit) {
  if (at.tracer().module.facts.wide_index) return parameter(at, DType::U64);
  return parameter(at, DType::U32, {static_cast<std::int64_t>(narrow_limit)});
}

void bind_value(const Emitter& at, Handle& value, bool is_signed_index) {
  const DType type = value.type;
  if (type == index_dtype && !is_signed_index) {
    value = at.variable(index_parameter(at, max_narrow_length));
  } else if (is_complex(type)) {
    Node* real = parameter(at, ir::part_type(type));
    value = at.variable(at.op(Opcode::MakeComplex, type, {real, parameter(at, real->type)}));
  } else if (is_signed_index) {
    value = at.variable(at.cast(parameter(at, DType::U64), at.resolve(type)));
  } else {
    value = at.variable(parameter(at, type));
  }
  value.type = type;
}

void bind_array(const Emitter& at, Array& array) {
  array.run = at.replay().run();
  array.memory =
      parameter(at, ir::Type::pointer(ir::Type::runtime_array(element_type_of(array.storage)), ir::Space::Global));
  array.length = index_parameter(at, max_narrow_length / array.storage.width);
}

}  // namespace

std::string function_name(const char* spelling) {
  // Such as "... [with auto F = space::gelu<float>]" from g++, and "... [F = &space::gelu]" from clang.
  std::string_view text(spelling);
  text.remove_prefix(std::min(text.find("F = ") + 4, text.size()));
  std::string name;
  int depth = 0;
  for (const char c : text) {
    if (c == '<' || c == '(' || c == '{') ++depth;
    if (depth == 0 && c == ':') name.clear();
    if (depth == 0 && c != ':' && c != '&' && c != ']' && c != ' ') name += c;
    if (c == '>' || c == ')' || c == '}') --depth;
  }
  if (name.empty()) name = "lambda";
  return text.starts_with("cubist::ops::") || text.starts_with("&cubist::ops::") ? "ops::" + name : name;
}

void trace_kernel(ir::Module& module, const DeviceProperties& device, std::string_view name, Invocation kernel) {
  Tracer tracer(module, device);
  tracer.trace(module.add_function(name), [&] { kernel.run(kernel.context); });
}

void bind_kernel_parameters(const Leaves& parameters) {
  const Emitter at({});
  for (const Leaves::Leaf& leaf : parameters.items) {
    if (leaf.value) bind_value(at, *leaf.value, leaf.is_signed_index);
    if (leaf.array) bind_array(at, *leaf.array);
  }
}

void Recorder::array(const Array& array, bool writable) const {
  if (array.memory) refuse_traced_argument();
  const std::uint64_t scalars = array.buffer.bytes / array.storage.size;
  const unsigned width = array.storage.width;
  record_->add_buffer(array.buffer, width == 1 ? scalars : scalars / width, writable);
  // So that the kernel can count the buffer in scalars too.
  record_->note_index(scalars);
}

void Recorder::signed_index(const Handle& handle) const {
  if (handle.kind != Handle::Kind::Number) refuse_traced_argument();
  record_->add_scalar(handle.bits[0]);
  record_->note_index(static_cast<std::int64_t>(handle.bits[0]) < 0 ? 0 - handle.bits[0] : handle.bits[0]);
}

void refuse_traced_argument() {
  fail(
      "an argument of this launch was made inside a kernel. A kernel cannot launch another, and its values do not "
      "outlive it");
}

void refuse_type(DType type, std::initializer_list<DType> accepted) {
  std::string names;
  for (const DType other : accepted) (names += names.empty() ? "" : ", ") += name(other);
  fail("the type is {}, but must be one of {}", name(type), names);
}

}  // namespace cubist::lang
