// Each of these ops says where every byte of its result comes from. A register that moves whole costs nothing.
#include <algorithm>

#include "targets/ptx/emitter.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

struct Byte {
  Operand source;
  unsigned position;
};
using Bytes = std::vector<Byte>;

/// Whether the bytes are neighbours in one register, from `start` on.
bool is_run(std::span<const Byte> bytes, unsigned start) {
  for (unsigned i = 0; i < bytes.size(); ++i) {
    if (bytes[i].source != bytes[0].source || bytes[i].position != start + i) return false;
  }
  return true;
}

/// Points the bytes of 64-bit registers at their halves.
void take_from_words(Writer& out, std::span<Byte> bytes) {
  for (const Byte& each : bytes) {
    if (each.source.kind != Kind::B64) continue;
    const Operand whole = each.source;
    const auto parts = out.split(whole);
    for (Byte& byte : bytes) {
      if (byte.source == whole) byte = {parts[byte.position / 4], byte.position % 4};
    }
  }
}

/// Gathers up to four bytes into a word, with a `prmt` for each source after the first.
Operand permute(Writer& out, std::span<Byte> bytes) {
  Operand source = bytes[0].source;
  Operand word = out.resize(source, Kind::B32);
  do {
    const auto next = std::ranges::find_if(bytes, [&](const Byte& byte) { return byte.source != source; });
    const Operand other = next == bytes.end() ? immediate(0) : next->source;
    const Operand result = out.fresh(Kind::B32);
    unsigned selector = 0x4444U >> (4 * bytes.size()) << (4 * bytes.size());
    for (unsigned i = 0; i < bytes.size(); ++i) {
      if (bytes[i].source != source && bytes[i].source != other) continue;
      selector |= (bytes[i].position + (bytes[i].source == source ? 0 : 4)) << (4 * i);
      bytes[i] = {result, i};
    }
    out.emit({"prmt.b32"}, std::array{result, word, out.resize(other, Kind::B32), immediate(selector)});
    source = word = result;
  } while (!is_run(bytes, 0));
  return word;
}

Operand assemble(Writer& out, Kind kind, std::span<Byte> bytes) {
  if (bytes[0].source.kind == kind && is_run(bytes, 0)) return bytes[0].source;
  if (std::ranges::none_of(bytes, [](const Byte& byte) { return byte.source.is_register(); })) {
    std::uint64_t bits = 0;
    for (unsigned i = 0; i < bytes.size(); ++i)
      bits |= (bytes[i].source.value >> (8 * bytes[i].position) & 0xff) << (8 * i);
    return immediate(bits, kind);
  }
  take_from_words(out, bytes);
  if (kind == Kind::B64) {
    const Operand low = assemble(out, Kind::B32, bytes.first(4));
    return out.pair(low, assemble(out, Kind::B32, bytes.last(4)));
  }
  const Byte first = bytes[0];
  if (is_run(bytes, 0)) return out.resize(first.source, kind);
  if (kind == Kind::B16 && is_run(bytes, 2)) return out.split(first.source)[1];
  if (bytes.size() == 4 && first.source.kind == Kind::B16 && bytes[2].source.kind == Kind::B16 &&
      is_run(bytes.first(2), 0) && is_run(bytes.last(2), 0)) {
    return out.pair(first.source, bytes[2].source);
  }
  return out.resize(permute(out, bytes), kind);
}

Bytes bytes_of_result(Emitter& emitter, const Op& op) {
  const Type type = op.result()->type;
  Bytes bytes;
  bytes.reserve(type.size());
  const auto take = [&](const Value* value, std::uint64_t first, std::uint64_t end) {
    const Registers registers = emitter.of(value);
    const unsigned each = size(registers[0].kind);
    for (std::uint64_t i = first; i < end; ++i) bytes.push_back({registers[i / each], static_cast<unsigned>(i % each)});
  };
  const std::uint64_t start =
      op.attributes.empty() ? 0 : static_cast<std::uint64_t>(op.attributes[0]) * type.scalar().size();
  if (op.code == Opcode::Extract) {
    take(op.operands[0], start, start + type.size());
  } else if (op.code == Opcode::Insert) {
    take(op.operands[0], 0, start);
    take(op.operands[1], 0, type.scalar().size());
    take(op.operands[0], bytes.size(), type.size());
  } else {
    while (bytes.size() < type.size()) {
      for (const Value* operand : op.operands) take(operand, 0, operand->type.size());
    }
  }
  return bytes;
}

}  // namespace

void print_regrouping(Emitter& emitter, const Op& op) {
  const Kind kind = register_kind(op.result()->type);
  Bytes bytes = bytes_of_result(emitter, op);
  std::vector<Operand> registers;
  for (std::size_t i = 0; i < bytes.size(); i += size(kind)) {
    const std::size_t count = std::min<std::size_t>(size(kind), bytes.size() - i);
    registers.push_back(assemble(emitter.out, kind, std::span(bytes).subspan(i, count)));
  }
  emitter.bind(op.result(), registers);
}

}  // namespace cubist::targets::ptx
