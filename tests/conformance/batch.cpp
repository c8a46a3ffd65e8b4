#include "conformance/batch.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>

#include "backends/check/check.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"
#include "support/subnormals.hpp"

namespace cubist::test {
namespace {

using namespace ir;

constexpr std::size_t column_alignment = 128;

bool is_float(DType type) { return Type(type).is(Float | Minifloat) && type != DType::E2M1x2; }
bool is_nan(DType type, std::uint64_t bits) { return is_float(type) && std::isnan(decode_float(type, bits)); }

bool matches(DType type, const Words& actual, const Words& expected, std::size_t i, Tolerance tolerance) {
  if (actual[i] == expected[i]) return true;
  if (is_nan(type, actual[i]) || is_nan(type, expected[i])) return is_nan(type, actual[i]) && is_nan(type, expected[i]);
  if (tolerance.relative != 0) {
    const double wanted = decode_float(type, expected[i]);
    const double modulus = std::hypot(wanted, decode_float(type, expected[i ^ 1]));
    return std::isfinite(modulus) && std::abs(decode_float(type, actual[i]) - wanted) <= tolerance.relative * modulus;
  }
  // Floats of one sign are in the order of their bits, and those of opposite signs are far apart.
  return std::max(actual[i], expected[i]) - std::min(actual[i], expected[i]) <= tolerance.ulps;
}

std::string show(DType type, std::uint64_t bits) {
  return is_float(type) ? fmt::format("{} ({:#x})", decode_float(type, bits), bits) : fmt::format("{:#x}", bits);
}

/// The words of `column` that belong to word `i` of a result with `count` words in all.
std::string show_operand(const Column& column, std::size_t i, std::size_t count) {
  const Type type = column.value->type;
  const std::size_t parts = word_count(type.scalar());
  const std::size_t first = i * column.words.size() / count / parts * parts;
  std::string text;
  for (std::size_t k = 0; k < parts; ++k) text += " " + show(word_type(type.dtype()), column.words[first + k]);
  return text;
}

std::uint64_t digest(DType type, const Words& words) {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : words)
    hash = hash * 0x9e3779b97f4a7c15 + (is_nan(type, word) ? 1 : word ^ word >> 32);
  return hash;
}

}  // namespace

DType word_type(DType type) { return part_type(type).dtype(); }
unsigned word_count(Type type) { return type.width() * (type.is(Complex) ? 2 : 1); }

backends::Driver& lenient_checker() {
  static const auto driver = backends::check::open({.lenient = true});
  return *driver;
}

Batch::Batch(unsigned units, unsigned cubes, unsigned plane_size)
    : units_(units), cubes_(cubes), module_(std::make_unique<Module>()), builder_(module_->add_function("batch")) {
  module_->facts.units = Dim3{units};
  module_->facts.plane_size = plane_size;
  module_->facts.aligned = true;
  buffers_[0].resize(column_alignment);  // A driver takes no empty buffer.
  Function& kernel = module_->kernel();
  for (int i = 0; i < 2; ++i)
    kernel.add_argument(kernel.body(), Type::pointer(Type::runtime_array(DType::U8), Space::Global));
  position_ = builder_.emit(Opcode::AbsolutePos, {}, {static_cast<std::int64_t>(Axis::X)});
}

Value* Batch::append(unsigned buffer, Type element, const Words& words) {
  std::vector<std::uint8_t>& bytes = buffers_[buffer];
  const std::size_t offset = bytes.size();
  const std::size_t size = Type(word_type(element.dtype())).size();
  bytes.resize(offset + (words.size() * size / column_alignment + 1) * column_alignment);
  for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&bytes[offset + i * size], &words[i], size);
  return builder_.emit_as(Type::pointer(Type::runtime_array(element), Space::Global), Opcode::View,
                          {module_->kernel().parameters()[buffer]}, {static_cast<std::int64_t>(offset)});
}

Column Batch::input(Type type, Words words) {
  EXPECT_EQ(words.size(), units() * word_count(type)) << label;
  for (const Column& known : inputs_) {
    if (known.value->type == type && known.words == words) return known;
  }
  Value* value = builder_.emit_as(type, Opcode::Load, {append(0, type, words), position_, builder_.boolean(true)});
  return inputs_.emplace_back(Column{value, std::move(words)});
}

Value* Batch::memory(Type element, const Words& before, Words after) {
  EXPECT_EQ(before.size(), after.size()) << label;
  results_.push_back({label, element, buffers_[1].size(), std::move(after)});
  return append(1, element, before);
}

void Batch::expect(Value* value, Words expected, const std::vector<Column>& operands, Tolerance tolerance) {
  EXPECT_EQ(expected.size(), units() * word_count(value->type)) << label;
  const Words poison(expected.size(), 0x5a5a5a5a5a5a5a5a);
  Value* array = memory(value->type, poison, std::move(expected));
  results_.back().operands = operands;
  results_.back().tolerance = tolerance;
  builder_.emit(Opcode::Store, {array, position_, builder_.boolean(true), value});
}

void Batch::finish() {
  if (builder_.block().last->code == Opcode::Return) return;
  builder_.create(Opcode::Return);
  verify(*module_);
  passes::define(*module_);
}

std::vector<std::uint8_t> Batch::launch(backends::Driver& driver, Module& module) const {
  const auto program = driver.load(driver.assemble(driver.translate(module)));
  const auto stream = driver.create_stream();
  std::array<backends::Address, 2> slots{};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    slots[i] = driver.allocate(buffers_[i].size());
    stream->write(slots[i], buffers_[i].data(), buffers_[i].size());
  }
  stream->launch(*program, Dim3{cubes_}, slots);
  std::vector<std::uint8_t> bytes(buffers_[1].size());
  stream->read(bytes.data(), slots[1], bytes.size());
  for (const backends::Address address : slots) driver.release(address);
  return bytes;
}

Words Batch::words_of(const Result& result, const std::vector<std::uint8_t>& bytes) {
  const std::size_t size = Type(word_type(result.type.dtype())).size();
  Words words(result.expected.size());
  for (std::size_t i = 0; i < words.size(); ++i) std::memcpy(&words[i], &bytes[result.offset + i * size], size);
  return words;
}

void Batch::report_mismatches(const Result& result, const Words& actual) {
  const DType type = word_type(result.type.dtype());
  std::size_t wrong = 0;
  std::string details;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (matches(type, actual, result.expected, i, result.tolerance) || ++wrong > 3) continue;
    details += fmt::format("\n  word {}: {}, not {}, from", i, show(type, actual[i]), show(type, result.expected[i]));
    for (const Column& operand : result.operands) details += show_operand(operand, i, actual.size());
  }
  if (wrong != 0) ADD_FAILURE() << result.label << ": " << wrong << " of " << actual.size() << " are wrong" << details;
}

std::vector<std::pair<std::string, std::uint64_t>> Batch::run(backends::Driver& driver) {
  std::vector<std::uint8_t> bytes;
  std::vector<std::uint8_t> exact;
  std::vector<std::uint8_t> flushed;
  try {
    finish();
    if (!driver.properties().features.subnormals) {
      const std::string text = print(*module_);
      exact = launch(lenient_checker(), *parse(text));
      flushed = launch(*backends::check::open({.lenient = true, .evaluate = flushing_evaluator(driver.properties())}),
                       *parse(text));
    }
    bytes = launch(driver, *module_);
  } catch (const Error& error) {
    ADD_FAILURE() << "the batch that ends with " << label << " did not run: " << error.what();
    return {};
  }

  std::vector<std::pair<std::string, std::uint64_t>> digests;
  for (const Result& result : results_) {
    const DType type = word_type(result.type.dtype());
    Words actual = words_of(result, bytes);
    if (!exact.empty()) {
      const Words kept = words_of(result, exact);
      const Words lost = words_of(result, flushed);
      for (std::size_t i = 0; i < actual.size(); ++i) {
        const bool is_excused =
            kept[i] != lost[i] || std::ranges::any_of(result.operands, [&](const Column& operand) {
              return operand.words.size() == actual.size() &&
                     may_flush(driver.properties(), word_type(operand.value->type.dtype()), operand.words[i]);
            });
        if (is_excused) actual[i] = kept[i];
      }
    }
    if (actual != result.expected) report_mismatches(result, actual);
    if (!result.tolerance.is_exact()) digests.emplace_back(result.label, digest(type, actual));
  }
  return digests;
}

}  // namespace cubist::test
