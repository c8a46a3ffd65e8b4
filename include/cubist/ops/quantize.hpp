// Tensors stored as narrow codes times scales. docs/library/quantize.md is the guide.
#pragma once

#include <cubist/ops/expression.hpp>

namespace cubist::ops {

/// What is stored for each element. `Fixed8` is an int8 that counts 64ths.
enum class Code : std::uint8_t { Int8, Int4, Int2, Fixed8, E4M3, E5M2, E3M2, E2M3, E2M1 };

/// The bits that a code takes in memory. A 6-bit float takes a byte.
constexpr unsigned bits_of(Code code) {
  return code == Code::Int2 ? 2 : code == Code::Int4 || code == Code::E2M1 ? 4 : 8;
}

/// How a tensor is quantised.
struct Scheme {
  static constexpr std::int64_t whole_tensor = 0, whole_row = -1;

  Code code = Code::Int8;
  /// How many neighbours along the last axis share a scale, or one of the two above. A row's last block may be short.
  std::int64_t block = whole_tensor;
  DType scale_type = DType::F32;  ///< f32, f16, bf16, ue8m0 or e4m3.
  /// Adds one f32 that multiplies all scales, so that narrow ones keep to their range.
  bool tensor_scale = false;
  /// Lets integers take their most negative value too.
  bool full_range = false;
  /// If not empty, the value of each integer code, read as unsigned. The values must ascend.
  Buffer<float> table{};
};

/// The formats of the OCP Microscaling specification, and NVIDIA's NVFP4.
namespace schemes {
inline const Scheme mxfp8_e4m3{Code::E4M3, 32, DType::UE8M0};
inline const Scheme mxfp8_e5m2{Code::E5M2, 32, DType::UE8M0};
inline const Scheme mxfp6_e3m2{Code::E3M2, 32, DType::UE8M0};
inline const Scheme mxfp6_e2m3{Code::E2M3, 32, DType::UE8M0};
inline const Scheme mxfp4{Code::E2M1, 32, DType::UE8M0};
inline const Scheme mxint8{Code::Fixed8, 32, DType::UE8M0};
inline const Scheme nvfp4{Code::E2M1, 16, DType::E4M3, true};
}  // namespace schemes

/// A quantised tensor. A row is a run along the last axis. Copies share the buffers.
class Quantized {
public:
  /// With new buffers, whose contents are unspecified.
  Quantized(const Queue& queue, const Scheme& scheme, const Dims& shape);
  /// Over existing buffers. The codes are the bytes of a buffer of any type. Throws an Error unless each buffer has the
  /// size that the scheme and shape give it.
  Quantized(const Scheme& scheme, const Dims& shape, const AnyBuffer& codes, const AnyBuffer& scales,
            const Buffer<float>& tensor_scale = {});

  const Scheme& scheme() const { return scheme_; }
  const Dims& shape() const { return shape_; }
  std::int64_t rows() const;
  std::int64_t columns() const { return shape_.size() == 0 ? 1 : shape_[shape_.size() - 1]; }

  /// Row after row, each starting on a byte. A byte's first code is in its low bits.
  const Buffer<std::uint8_t>& codes() const { return codes_; }
  std::int64_t bytes_per_row() const;
  /// Row after row.
  const AnyBuffer& scales() const { return scales_; }
  /// 0 if the whole tensor has one.
  std::int64_t scales_per_row() const;
  /// One number, or none if the scheme has no tensor scale.
  const Buffer<float>& tensor_scale() const { return tensor_scale_; }

private:
  Scheme scheme_;
  Dims shape_;
  Buffer<std::uint8_t> codes_;
  AnyBuffer scales_;
  Buffer<float> tensor_scale_;
};

/// Which of its output's scales `quantize` takes as given, as after a calibration. It measures the others.
enum class Keep : std::uint8_t { Nothing, TensorScale, AllScales };

Quantized quantize(const Queue& queue, const Expression& input, const Scheme& scheme);
void quantize(const Queue& queue, const Expression& input, const Quantized& out);
void quantize(const Queue& queue, const Expression& input, Keep keep, const Quantized& out);

/// The values, which are decoded in whichever kernel reads them.
Lazy<float> dequantized(const Quantized& input);

void dequantize(const Queue& queue, const Quantized& input, const AnyTensor& out);
AnyTensor dequantize(const Queue& queue, const Quantized& input, DType type);
template <ElementType T = float>
Tensor<T> dequantize(const Queue& queue, const Quantized& input) {
  return typed<T>(dequantize(queue, input, dtype_of<T>));
}

/// How a kernel takes a `Quantized`: as a matrix of its rows. The scheme is comptime. Outside the matrix, a read gives
/// 0.
class QuantizedView {
public:
  QuantizedView(const Quantized& quantized);

  Index rows() const { return rows_; }
  Index columns() const { return columns_; }
  Code code() const { return code_; }
  /// The scheme's.
  std::int64_t block() const { return block_; }

  F32 operator[](const Index& row, const Index& column) const { return read(row, column, 1)[0]; }
  /// A row's `width` elements from column `vector * width` on. A power of two that divides the rows and the blocks
  /// takes one load of codes and one of a scale.
  Vec<float> read(const Index& row, const Index& vector, unsigned width) const;

  // An element is the product of these two, so a dot product can scale once for each block.

  Vec<float> unscaled(const Index& row, const Index& vector, unsigned width) const;
  F32 scale(const Index& row, const Index& column) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::tie(code_, block_, alignment_, rows_, columns_, bytes_per_row_, scales_per_row_, fields_));
    visit(std::tie(codes_, scales_, tensor_scale_, table_));
  }

private:
  Code code_;
  std::int64_t block_;
  unsigned alignment_;  ///< A power of two that divides the columns.
  Index rows_, columns_, bytes_per_row_, scales_per_row_;
  Index fields_;  ///< How many codes there is room for. As an argument, it makes an Index wide enough.
  Slice<const std::uint8_t> codes_;
  Slice<const Any> scales_;
  std::optional<Slice<const Any>> tensor_scale_, table_;
};

}  // namespace cubist::ops
