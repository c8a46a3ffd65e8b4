// Reading a quantised tensor, as an expression and in a user's kernel.
#include <numeric>

#include "ops/common.hpp"
#include "ops/inline_vector.hpp"
#include "ops/quantize/codec.hpp"

namespace cubist::ops {
namespace {

using namespace quantization;

/// What an expression's function knows of the scheme.
struct Parameter {
  std::uint32_t block;  ///< 1 where there are none along a row.
  Code code;
  bool has_tensor_scale, has_table, unused = false;
};

// The operands are the element's field, and two numbers that give its scale's place: `first + along / block`.
AnyVec decoded(const Call& call) {
  const auto scheme = std::bit_cast<Parameter>(call.parameter);
  const auto no_bounds_checks = unchecked();
  const Decoder decoder{scheme.code, reinterpret<std::uint8_t>(call.tables[0]),
                        scheme.has_table ? Table(call.tables.back()) : Table()};
  const Table tensor_scale = scheme.has_tensor_scale ? Table(call.tables[2]) : Table();
  const unsigned width = call.operands[0].width();
  const auto operand = [&](int which, unsigned i) { return cast<Index>(call.operands[which][i]); };

  const auto scale = [&](unsigned i) {
    return whole_scale(call.tables[1][operand(1, i) + operand(2, i) / scheme.block], tensor_scale);
  };
  unsigned sharing = 1;  // How many neighbours are sure to have one scale.
  if (call.spreads[1] == Spread::Same && call.spreads[2] == Spread::Same) sharing = width;
  if (call.spreads[1] == Spread::Same && call.spreads[2] == Spread::AlignedRun) sharing = std::gcd(scheme.block, width);
  const Vec<float> scales = vector_of(width / sharing, [&](unsigned i) { return splat(scale(i * sharing), sharing); });
  if (call.spreads[0] == Spread::Run) return decoder.unaligned_run(operand(0, 0), width) * scales;
  if (call.spreads[0] == Spread::AlignedRun) return decoder.run(operand(0, 0), width) * scales;
  return vector_of(width, [&](unsigned i) { return decoder.one(operand(0, i)); }) * scales;
}

/// Each element's row times `per_row`, plus its column times `per_column`.
Expression position_in(const Dims& shape, std::int64_t per_row, std::int64_t per_column) {
  Dims strides = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = axis + 1 == shape.size() ? per_column : std::exchange(per_row, per_row * shape[axis]);
  }
  return Expression::position(shape, strides);
}

}  // namespace

Lazy<float> dequantized(const Quantized& input) {
  const Scheme& scheme = input.scheme();
  const Dims& shape = input.shape();
  const bool has_blocks = scheme.block > 0;
  // Where rows are whole blocks, positions run on from row to row, and so a kernel sees one long row.
  const bool runs_on = has_blocks && input.columns() % scheme.block == 0;
  InlineVector<Expression, 7> operands;
  operands.push_back(position_in(shape, input.bytes_per_row() * codes_per_byte(scheme.code), 1));
  operands.push_back(position_in(shape, runs_on ? 0 : input.scales_per_row(), 0));
  operands.push_back(position_in(shape, runs_on ? input.columns() : 0, has_blocks ? 1 : 0));
  operands.push_back(Expression::table(input.codes()));
  operands.push_back(Expression::table(input.scales()));
  if (scheme.tensor_scale) operands.push_back(Expression::table(input.tensor_scale()));
  if (!scheme.table.empty()) operands.push_back(Expression::table(scheme.table));
  const Parameter parameter{static_cast<std::uint32_t>(has_blocks ? scheme.block : 1), scheme.code, scheme.tensor_scale,
                            !scheme.table.empty()};
  return Lazy<float>(Expression::apply(decoded, DType::F32, std::span(operands.begin(), operands.end()),
                                       std::bit_cast<std::uint64_t>(parameter)));
}

void dequantize(const Queue& queue, const Quantized& input, const AnyTensor& out) {
  check_output("dequantize", out, input.shape());
  evaluate(queue, dequantized(input), out);
}

AnyTensor dequantize(const Queue& queue, const Quantized& input, DType type) {
  AnyTensor out = empty(queue, type, input.shape());
  evaluate(queue, dequantized(input), out);
  return out;
}

QuantizedView::QuantizedView(const Quantized& quantized)
    : code_(quantized.scheme().code),
      block_(quantized.scheme().block),
      alignment_(static_cast<unsigned>(std::gcd(quantized.columns(), 64))),
      rows_(quantized.rows()),
      columns_(quantized.columns()),
      bytes_per_row_(quantized.bytes_per_row()),
      scales_per_row_(quantized.scales_per_row()),
      fields_(quantized.codes().size() * codes_per_byte(code_)),
      codes_(quantized.codes()),
      scales_(quantized.scales()),
      tensor_scale_(if_any(quantized.tensor_scale())),
      table_(if_any(quantized.scheme().table)) {}

Vec<float> QuantizedView::unscaled(const Index& row, const Index& vector, unsigned width) const {
  if (width == 0) fail("a QuantizedView reads vectors of one or more elements, not 0");
  if (alignment_ % width != 0) {
    const Index first = min(vector, columns_ / width + 1) * width;
    return vector_of(width, [&](unsigned i) { return unscaled(row, first + i, 1)[0]; });
  }
  Vec<float> values = splat(0.0F, width);
  if_ ((row < rows_) & (vector < columns_ / width)) {
    const auto no_bounds_checks = unchecked();
    values = Decoder{code_, codes_, table_}.run(row * bytes_per_row_ * codes_per_byte(code_) + vector * width, width);
  }
  return values;
}

F32 QuantizedView::scale(const Index& row, const Index& column) const {
  F32 value = 0;
  if_ ((row < rows_) & (column < columns_)) {
    const auto no_bounds_checks = unchecked();
    value = whole_scale(scales_[row * scales_per_row_ + (block_ > 0 ? column / block_ : Index(0))], tensor_scale_);
  }
  return value;
}

Vec<float> QuantizedView::read(const Index& row, const Index& vector, unsigned width) const {
  const Vec<float> values = unscaled(row, vector, width);
  const Index first = min(vector, columns_ / width + 1) * width;
  if (alignment_ % width == 0 && (block_ <= 0 || block_ % width == 0)) return values * scale(row, first);
  return values * vector_of(width, [&](unsigned i) { return scale(row, first + i); });
}

}  // namespace cubist::ops
