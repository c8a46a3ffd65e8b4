#include "ops/common.hpp"
#include "ops/quantize/codec.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

Scheme checked(const Scheme& scheme) {
  const DTypeSet scale_types{DType::F32, DType::F16, DType::BF16, DType::UE8M0, DType::E4M3};
  if (!scale_types.contains(scheme.scale_type)) {
    fail("a scheme's scales are f32, f16, bf16, ue8m0 or e4m3, not {}", name(scheme.scale_type));
  }
  const unsigned bits = bits_of(scheme.code);
  if (scheme.block < Scheme::whole_row || scheme.block >= 1L << 31) {
    fail("a scheme's block is whole_tensor, whole_row or from 1 to 2^31 - 1, not {}", scheme.block);
  }
  if (scheme.block > 0 && scheme.block * bits % 8 != 0) {
    fail("a block of {} codes of {} bits does not fill whole bytes", scheme.block, bits);
  }
  if (scheme.tensor_scale && scheme.block == Scheme::whole_tensor) {
    fail("a scheme with one scale for the whole tensor cannot have a tensor_scale too");
  }
  if (scheme.full_range && scheme.code > Code::Fixed8) fail("only a scheme of integer codes can have full_range");
  if (!scheme.table.empty() && (scheme.code > Code::Int2 || scheme.table.size() != 1U << bits)) {
    fail("a table of {} values does not go with its scheme: Int8 takes 256, Int4 16 and Int2 4", scheme.table.size());
  }
  return scheme;
}

Dims checked(const Dims& shape) {
  Expression::position(shape);  // Throws.
  return shape;
}

std::size_t scale_count(const Quantized& tensor) {
  return tensor.scheme().block == Scheme::whole_tensor ? 1 : tensor.rows() * tensor.scales_per_row();
}

}  // namespace

Quantized::Quantized(const Queue& queue, const Scheme& scheme, const Dims& shape)
    : scheme_(checked(scheme)),
      shape_(checked(shape)),
      codes_(queue.empty<std::uint8_t>(rows() * bytes_per_row())),
      scales_(scratch(queue, scheme.scale_type, scale_count(*this))),
      tensor_scale_(scheme.tensor_scale ? queue.empty<float>(1) : Buffer<float>()) {}

Quantized::Quantized(const Scheme& scheme, const Dims& shape, const AnyBuffer& codes, const AnyBuffer& scales,
                     const Buffer<float>& tensor_scale)
    : scheme_(checked(scheme)),
      shape_(checked(shape)),
      codes_(codes.memory()),
      scales_(scales),
      tensor_scale_(tensor_scale) {
  if (scales.type() != scheme.scale_type) {
    fail("the scheme's scales are {}, not {}", name(scheme.scale_type), name(scales.type()));
  }
  const auto require = [&](std::string_view what, std::size_t given, std::size_t needed) {
    if (given != needed) fail("a quantised tensor of shape {} takes {} {}, not {}", shape.text(), needed, what, given);
  };
  require("bytes of codes", codes_.size(), rows() * bytes_per_row());
  require("scales", scales.size(), scale_count(*this));
  require("tensor scales", tensor_scale.size(), scheme.tensor_scale ? 1 : 0);
}

std::int64_t Quantized::rows() const {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis + 1 < shape_.size(); ++axis) count *= shape_[axis];
  return count;
}

std::int64_t Quantized::bytes_per_row() const {
  return ceil_div(columns(), quantization::codes_per_byte(scheme_.code));
}

std::int64_t Quantized::scales_per_row() const {
  return scheme_.block > 0 ? ceil_div(columns(), scheme_.block) : scheme_.block == Scheme::whole_row ? 1 : 0;
}

}  // namespace cubist::ops
