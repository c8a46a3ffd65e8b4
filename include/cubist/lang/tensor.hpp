// Buffers with a shape and strides: `Tensor` on the host, and `TensorSlice` in a kernel.
#pragma once

#include <cubist/device.hpp>
#include <cubist/lang/view.hpp>

namespace cubist {

/// A tensor's shape or strides, outermost first: `{2, 3}`, or any range of integers.
class Dims {
public:
  static constexpr std::size_t max_rank = 8;

  /// One entry, from an integer of any type.
  struct Entry {
    template <std::integral T>
    Entry(T given) : value(static_cast<std::int64_t>(given)) {}
    std::int64_t value;
  };

  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  Dims() = default;
  Dims(std::initializer_list<Entry> entries) {
    for (const Entry entry : entries) push_back(entry.value);
  }
  template <class Values>
    requires std::integral<typename Values::value_type>
  Dims(const Values& values) {
    for (const Entry entry : values) push_back(entry.value);
  }

  /// Throws an Error past `max_rank`.
  void push_back(std::int64_t value);

  std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t axis) const { return values_[axis]; }
  std::int64_t& operator[](std::size_t axis) { return values_[axis]; }
  const_iterator begin() const { return values_; }
  const_iterator end() const { return values_ + size_; }
  /// Such as "[2, 3]".
  std::string text() const;

  friend bool operator==(const Dims&, const Dims&) = default;

private:
  std::size_t size_ = 0;
  std::int64_t values_[max_rank] = {};
};

namespace lang {

/// Where a tensor's elements are in its buffer.
struct Geometry {
  Geometry() = default;
  /// Throws an Error unless every element is among the buffer's `length`. With no strides, it is row-major.
  Geometry(std::size_t length, const Dims& extents, const Dims* steps, std::int64_t first);

  bool is_contiguous() const;
  /// The greatest power of two up to `most` that it can be vectorized by.
  unsigned widest(unsigned most) const;
  /// Throws an Error unless it can be vectorized by `width`.
  unsigned checked_width(std::int64_t width) const;

  Geometry permuted(const Dims& axes) const;
  Geometry sliced(std::size_t axis, std::int64_t first, std::int64_t extent) const;
  Geometry flipped(std::size_t axis) const;
  Geometry broadcast(const Dims& extents) const;
  Geometry reshaped(const Dims& extents) const;

  Dims shape{0};
  Dims strides{1};
  std::int64_t offset = 0;
  std::int64_t count = 0;
};

/// A Geometry as values of a trace. They are never assigned, so copies share them.
class TracedGeometry {
public:
  TracedGeometry() = default;
  explicit TracedGeometry(const Geometry& geometry);

  std::size_t rank() const { return rank_; }
  Index shape(std::size_t axis, Location where) const;
  Index stride(std::size_t axis, Location where) const;
  Index offset(Location where) const { return Index(copy(offset_, where)); }
  Index size(unsigned width, Location where) const;
  Index coordinate(const Handle& index, std::size_t axis, Location where) const;
  Layout layout(unsigned width, Location where) const;

  template <class Visitor>
  void accept(Visitor& visitor) const {
    visitor.comptime(&rank_, sizeof rank_);
    visitor.value(offset_);
    visitor.value(count_);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      visitor.value(shape_[axis]);
      visitor.signed_index(strides_[axis]);
    }
  }

private:
  std::uint8_t rank_ = 0;
  Handle offset_{.type = index_dtype};
  Handle count_{.type = index_dtype};
  Handle shape_[Dims::max_rank];
  Handle strides_[Dims::max_rank];
};

}  // namespace lang

/// A buffer with a shape and strides, counted in elements. Copies, and the tensors made from one, share the buffer.
template <class T>
class Tensor {
public:
  using value_type = T;

  /// Empty.
  Tensor() = default;
  /// Row-major. Throws an Error if the buffer is too short.
  Tensor(Buffer<T> buffer, const Dims& shape)
      : buffer_(std::move(buffer)), geometry_(buffer_.size(), shape, nullptr, 0) {}
  /// The element at (0, ..., 0) is `offset` into the buffer, and strides may be 0 or negative. Throws an Error unless
  /// every element is inside the buffer.
  Tensor(Buffer<T> buffer, const Dims& shape, const Dims& strides, std::int64_t offset = 0)
      : buffer_(std::move(buffer)), geometry_(buffer_.size(), shape, &strides, offset) {}

  /// An `AnyTensor` of the same elements.
  template <ElementType U>
    requires lang::is_any<T>
  Tensor(const Tensor<U>& typed) : buffer_(typed.buffer()), geometry_(typed.geometry()) {}

  /// An `AnyTensor` with its type restored. Throws an Error unless `U` is that type.
  template <ElementType U>
    requires lang::is_any<T>
  Tensor<U> as() const {
    return {buffer_.template as<U>(), geometry_};
  }

  DType type() const { return type_of(buffer_); }
  const Buffer<T>& buffer() const { return buffer_; }
  const Dims& shape() const { return geometry_.shape; }
  const Dims& strides() const { return geometry_.strides; }
  std::int64_t offset() const { return geometry_.offset; }
  std::size_t rank() const { return shape().size(); }
  /// The product of the shape.
  std::size_t size() const { return static_cast<std::size_t>(geometry_.count); }
  /// Whether the elements follow each other in row-major order.
  bool is_contiguous() const { return geometry_.is_contiguous(); }

  // These move no data, and throw an Error for an axis or an extent that does not fit.

  /// Axis `i` of the result is axis `axes[i]` of this.
  Tensor permuted(const Dims& axes) const { return with(geometry_.permuted(axes)); }
  Tensor sliced(std::size_t axis, std::int64_t first, std::int64_t count) const {
    return with(geometry_.sliced(axis, first, count));
  }
  Tensor flipped(std::size_t axis) const { return with(geometry_.flipped(axis)); }
  /// Repeats each axis of extent 1, and the whole along new outer axes, to fill `shape`.
  Tensor broadcast(const Dims& shape) const { return with(geometry_.broadcast(shape)); }
  /// The same elements, in row-major order, in another shape. Axes that it merges must follow each other in memory.
  Tensor reshaped(const Dims& shape) const { return with(geometry_.reshaped(shape)); }

  const lang::Geometry& geometry() const { return geometry_; }

private:
  template <class>
  friend class Tensor;

  template <std::same_as<lang::Geometry> Checked>
  Tensor(Buffer<T> buffer, const Checked& geometry) : buffer_(std::move(buffer)), geometry_(geometry) {}
  Tensor with(const lang::Geometry& geometry) const { return {buffer_, geometry}; }

  Buffer<T> buffer_;
  lang::Geometry geometry_;
};

/// A tensor whose element type is known only at run time.
using AnyTensor = Tensor<any_t>;

/// How a kernel takes a `Tensor`. `T` is as for `Slice`. The rank is comptime; the shape and strides are device values.
template <class T>
class TensorSlice {
public:
  TensorSlice() = default;
  template <class H>
  TensorSlice(const Tensor<H>& tensor) : data_(tensor.buffer()), geometry_(tensor.geometry()) {}
  template <class U>
    requires(std::is_const_v<T> && std::is_same_v<const U, T> && !std::is_const_v<U>)
  TensorSlice(const TensorSlice<U>& writable) : data_(writable.data_), geometry_(writable.geometry_) {}
  TensorSlice(Slice<T> data, const lang::Geometry& geometry) : data_(std::move(data)), geometry_(geometry) {}

  std::size_t rank() const { return geometry_.rank(); }
  unsigned width() const { return data_.width(); }
  DType type() const { return data_.type(); }
  /// The whole buffer.
  const Slice<T>& data() const { return data_; }

  // These count scalars, even if the elements are vectors. A negative stride wraps, so sums with it come out right.
  Index shape(std::size_t axis, Location where = Location::here()) const { return geometry_.shape(axis, where); }
  Index stride(std::size_t axis, Location where = Location::here()) const { return geometry_.stride(axis, where); }
  Index offset(Location where = Location::here()) const { return geometry_.offset(where); }
  /// `index / stride(axis) % shape(axis)`, or 0 along a stride of 0.
  Index coordinate(lang::Operand<Index> index, std::size_t axis) const {
    return geometry_.coordinate(index.handle, axis, index.where);
  }

  // These count elements, so the last axis counts vectors.
  Index size(Location where = Location::here()) const { return geometry_.size(width(), where); }
  View<T> view(Location where = Location::here()) const { return {data_, geometry_.layout(width(), where)}; }
  /// The element at these coordinates.
  typename Slice<T>::reference operator[](const Coords& at) const { return view(at.where())[at]; }
  /// `tensor[row, column]`.
  template <class... Rest>
  typename Slice<T>::reference operator[](lang::Integer first, lang::Integer second, const Rest&... rest) const {
    return view(first.where)[first, second, rest...];
  }
  /// The element that is `index` on from the first, whatever the strides.
  template <lang::Source I>
  typename Slice<T>::reference flat(const I& index, Location where = Location::here()) const {
    return data_.slice({offset(where) / width(), where})[{index, where}];
  }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(data_);
    visit(geometry_);
  }

private:
  template <class>
  friend class TensorSlice;

  Slice<T> data_;
  lang::TracedGeometry geometry_;
};

/// Passes a tensor as vectors along its last axis. Throws an Error unless that axis is contiguous, and `width` divides
/// its extent, the other strides and the offset.
template <class T>
  requires ElementType<T> || lang::is_any<T>
TensorSlice<Vec<T>> vectorized(const Tensor<T>& tensor, std::int64_t width) {
  return {Slice<Vec<T>>(lang::vectors_of(tensor.buffer(), tensor.geometry().checked_width(width))), tensor.geometry()};
}

namespace lang {

template <class T>
unsigned widest(const Buffer<T>& buffer, unsigned most) {
  while (buffer.size() % most != 0) most /= 2;
  return most;
}
template <class T>
unsigned widest(const Tensor<T>& tensor, unsigned most) {
  return tensor.geometry().widest(most);
}

}  // namespace lang

/// The widest vectors that are worth loading on the device, and that `vectorized` accepts for each buffer or tensor.
template <class... Operands>
unsigned best_width(const Device& device, const Operands&... operands) {
  const unsigned bytes = device.properties().load_bytes;
  unsigned width = std::bit_floor(bytes | 1);
  const auto narrow = [&]<class Operand>(const Operand& operand) {
    std::size_t size = 0;
    if constexpr (lang::is_any<typename Operand::value_type>) {
      size = element_bytes(operand.type());
    } else {
      size = sizeof(typename Operand::value_type);
    }
    while (width > 1 && width * size > bytes) width /= 2;
    width = lang::widest(operand, width);
  };
  (narrow(operands), ...);
  return width;
}

}  // namespace cubist
