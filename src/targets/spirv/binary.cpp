#include "targets/spirv/binary.hpp"

#include <cstring>

#include "support/fail.hpp"

namespace cubist::targets::spirv {

using enum spv::Op;

namespace {

/// From 1.6 on, a subgroup may have any size unless the pipeline names one, which not every device lets it do.
constexpr std::uint32_t version = 0x00010500;
constexpr std::size_t max_instruction_words = 0xffff;

/// The text with at least one null after it.
Ids literal(std::string_view text) {
  Ids words(text.size() / 4 + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

}  // namespace

Binary::Binary()
    : capabilities_{spv::Capability::Shader, spv::Capability::PhysicalStorageBufferAddresses,
                    spv::Capability::VulkanMemoryModel, spv::Capability::VulkanMemoryModelDeviceScope} {}

void Binary::append(Ids& section, spv::Op code, Operands head, Operands tail) {
  const std::size_t count = 1 + head.size() + tail.size();
  if (count > max_instruction_words)
    fail("a SPIR-V instruction has at most {} words, not {}", max_instruction_words, count);
  section.push_back(static_cast<std::uint32_t>(count) << spv::WordCountShift | word(code));
  section.insert(section.end(), head.begin(), head.end());
  section.insert(section.end(), tail.begin(), tail.end());
}

void Binary::add_mode(spv::ExecutionMode mode, Operands operands) {
  append(modes_, OpExecutionMode, {entry_point_, word(mode)}, operands);
}

void Binary::decorate(Id target, spv::Decoration decoration, Operands operands) {
  append(decorations_, OpDecorate, {target, word(decoration)}, operands);
}

Id Binary::type(spv::Op code, Operands operands) { return constant(code, 0, operands); }

Id Binary::integer_type(unsigned bits) {
  using enum spv::Capability;
  if (bits != 32) require(bits == 8 ? Int8 : bits == 16 ? Int16 : Int64);
  return type(OpTypeInt, {bits, 0});
}

Id Binary::float_type(unsigned bits) {
  if (bits != 32) require(bits == 16 ? spv::Capability::Float16 : spv::Capability::Float64);
  return type(OpTypeFloat, {bits});
}

Id Binary::vector_type(Id scalar, std::size_t width) {
  return width == 1 ? scalar : type(OpTypeVector, {scalar, static_cast<std::uint32_t>(width)});
}

Id Binary::block_type(Operands members, Operands offsets) {
  const Id block = fresh();
  append(declarations_, OpTypeStruct, {block}, members);
  decorate(block, spv::Decoration::Block);
  for (std::uint32_t i = 0; i < offsets.size(); ++i) {
    append(decorations_, OpMemberDecorate, {block, i, word(spv::Decoration::Offset), offsets[i]});
  }
  return block;
}

Id Binary::constant(spv::Op code, Id type, Operands operands) {
  Ids key(2 + operands.size());
  key[0] = word(code);
  key[1] = type;
  std::copy(operands.begin(), operands.end(), key.begin() + 2);
  Id& id = declared_[std::move(key)];
  if (id != 0) return id;
  id = fresh();
  type == 0 ? append(declarations_, code, {id}, operands) : append(declarations_, code, {type, id}, operands);
  return id;
}

Id Binary::number(Id type, std::uint64_t bytes, std::uint64_t bits) {
  const auto low = static_cast<std::uint32_t>(bits);
  return bytes == 8 ? constant(OpConstant, type, {low, static_cast<std::uint32_t>(bits >> 32)})
                    : constant(OpConstant, type, {low});
}

Id Binary::global(spv::StorageClass storage, Id pointee, Operands initial) {
  const Id pointer = pointer_type(storage, pointee);
  append(declarations_, OpVariable, {pointer, globals_.emplace_back(fresh()), word(storage)}, initial);
  return globals_.back();
}

Id Binary::input(spv::BuiltIn built_in, Id pointee) {
  Id& variable = inputs_[built_in];
  if (variable != 0) return variable;
  variable = global(spv::StorageClass::Input, pointee);
  decorate(variable, spv::Decoration::BuiltIn, {word(built_in)});
  return variable;
}

Id Binary::emit(spv::Op code, Id type, Operands operands) {
  const Id result = fresh();
  define(result, code, type, operands);
  return result;
}

Id Binary::emit_extended(std::uint32_t instruction, Id type, Operands operands) {
  const Id result = fresh();
  append(code_, OpExtInst, {type, result, glsl_, instruction}, operands);
  return result;
}

std::string Binary::finish() const {
  Ids words{spv::MagicNumber, version, /*generator=*/0, bound_, /*schema=*/0};
  for (const spv::Capability capability : capabilities_) append(words, OpCapability, {word(capability)});
  for (const std::string_view extension : extensions_) append(words, OpExtension, literal(extension));
  append(words, OpExtInstImport, {glsl_}, literal("GLSL.std.450"));
  append(words, OpMemoryModel, {word(spv::AddressingModel::PhysicalStorageBuffer64), word(spv::MemoryModel::Vulkan)});
  Ids name_and_globals = literal("main");
  name_and_globals.insert(name_and_globals.end(), globals_.begin(), globals_.end());
  append(words, OpEntryPoint, {word(spv::ExecutionModel::GLCompute), entry_point_}, name_and_globals);
  for (const Ids* section : {&modes_, &decorations_, &declarations_, &code_}) {
    words.insert(words.end(), section->begin(), section->end());
  }
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(Id)};
}

}  // namespace cubist::targets::spirv
