// Copies of whole boxes between a tensor and shared memory, which one unit starts. They need the feature `tensor_maps`.
#pragma once

#include <cubist/lang/async.hpp>
#include <cubist/lang/tensor.hpp>

namespace cubist {

struct TensorMapOptions {
  /// Whether the kernel stores through the map. The tensor's rows must then have a multiple of 16 bytes.
  bool writable = false;
  /// Spreads the box's rows, of 32, 64 or 128 bytes, over the banks of shared memory: bits 7 and up of each byte's
  /// offset are xored onto the bits that number its row's 16-byte pieces.
  bool swizzled = false;
  bool nan_fill = false;  ///< Whether elements outside the tensor load as NaN, not 0.
  Dims steps;             ///< The distance between copied elements along each axis, up to 8. The last is 1.
};

/// The windows of a convolution, for a tensor of [batch, spatial axes..., channels]. A load takes one tap of the
/// filter, for consecutive windows.
struct Im2col {
  unsigned channels = 0;  ///< How many a load takes.
  unsigned pixels = 0;    ///< How many windows a load takes.
  Dims lower;             ///< For each spatial axis, -padding.
  Dims upper;             ///< For each spatial axis, padding - (filter size - 1) * dilation.
};

/// A tensor and the box that each copy takes of it, made on the host to pass to a kernel. The box and the options are
/// comptime; the tensor's place, shape and strides are not.
class TensorMap {
public:
  /// Of no tensor, for a kernel that does not use it.
  TensorMap() = default;
  /// Throws an Error unless the tensor has 1 to 5 axes and some elements, its last axis is contiguous, and its start,
  /// its other strides and the box's rows are multiples of 16 bytes. A box spans at most 256 elements of an axis.
  TensorMap(const AnyTensor& tensor, const Dims& box, const TensorMapOptions& options = {});
  /// Whether the layout of a tensor of 1 to 5 axes is one that a map takes.
  static bool accepts(const AnyTensor& tensor);
  /// The steps of the spatial axes are the convolution's strides.
  static TensorMap im2col(const AnyTensor& tensor, const Im2col& windows, const TensorMapOptions& options = {});

  DType type() const { return array_.storage.type; }
  std::size_t rank() const { return static_cast<std::size_t>(facts_.rank); }
  unsigned box(std::size_t axis) const;
  /// The bytes of a row if the box is swizzled, and otherwise 0.
  unsigned swizzle() const { return static_cast<unsigned>(facts_.swizzle); }
  /// What one load counts on its barrier, wherever the box is.
  unsigned bytes() const;
  /// In a kernel, the tensor's extent.
  Index shape(std::size_t axis, Location where = Location::here()) const;

  // In a kernel. `at` is the box's first element, which may be outside the tensor, but whose last coordinate is a
  // multiple of 16 bytes. The shared memory is aligned to 128 bytes, or to eight rows if swizzled.

  /// Starts a load. The barrier must expect its bytes.
  void load(const Slice<Any>& to, const Coords& at, const Barrier& barrier) const;
  /// The same, to the same place and barrier in each cube of the cluster whose rank is a bit of `cubes`.
  void multicast(const Slice<Any>& to, const Coords& at, const Barrier& barrier, const U32& cubes) const;
  /// An im2col load. `at` is the first window's corner, and `taps` the dilated offset within each window.
  void load(const Slice<Any>& to, const Coords& at, const Coords& taps, const Barrier& barrier) const;
  /// Starts to store what falls inside the tensor. No coordinate is negative. It is `Stores` work.
  void store(const Slice<const Any>& from, const Coords& at) const;

  template <class Visitor>
  void accept(Visitor& visitor) const {
    visitor.comptime(&facts_, sizeof facts_);
    visitor.array(array_, facts_.writable != 0);
    for (std::size_t i = 0; i < 2 * rank(); ++i) visitor.value(geometry_[i]);
  }

private:
  struct Traced;
  struct Facts {
    std::int16_t type, rank, writable, swizzle, nan_fill, pixels;
    std::int16_t axes[ir::max_tensor_rank][4];
  };

  TensorMap(const AnyTensor& tensor, const Dims& box, const TensorMapOptions& options, const Im2col* windows);

  Facts facts_{};
  lang::Array array_;
  lang::Handle geometry_[2 * ir::max_tensor_rank];  ///< The offset, the shape, and the strides but the last.
};

}  // namespace cubist
