// Memory addressed by coordinates. All of this is for use in a kernel.
#pragma once

#include <cubist/lang/slice.hpp>

namespace cubist {

/// A comptime number of indices, outermost first: `{row, column}`. Each may be given as an integer of any type, on the
/// host or the device; a negative one is outside every shape.
class Coords {
public:
  Coords(std::initializer_list<lang::Integer> values, Location where = Location::here());
  Coords(const std::vector<Index>& values, Location where = Location::here());

  std::size_t size() const { return values_.size(); }
  /// Throws a KernelError past the end.
  const Index& operator[](std::size_t axis) const;
  Location where() const { return where_; }

private:
  std::vector<Index> values_;
  Location where_;
};

/// Maps coordinates inside a shape to those of a source. The source of a `View` is its slice, with one coordinate.
class Layout {
public:
  /// Any layout: `map` takes and gives `Coords`.
  template <class Map>
  Layout(const Coords& shape, Map map) : Layout(shape, std::make_shared<Mapping<Map>>(std::move(map)), nullptr) {}

  /// The last axis is contiguous.
  static Layout row_major(const Coords& shape);
  /// The first axis is contiguous.
  static Layout column_major(const Coords& shape);
  /// `offset` plus each coordinate times its stride. Strides may be 0 or negative.
  static Layout strided(const Coords& shape, const Coords& strides, lang::Integer offset = 0);
  /// Whole tiles one after another, in row-major order, each of them row-major inside.
  static Layout tiled(const Coords& shape, const Coords& tile);

  Layout(const Layout&) = default;
  /// A layout is partly comptime, so it could not follow device control.
  Layout& operator=(const Layout&) = delete;

  std::size_t rank() const { return shape_.size(); }
  const Coords& shape() const { return shape_; }
  /// Whether `at` is inside the shape, and inside that of every layout that it passes through.
  Bool contains(const Coords& at) const;
  /// The source's coordinates.
  Coords operator()(const Coords& at) const;

  /// This layout, with `source` applied to its results.
  Layout then(const Layout& source) const;
  /// Axis `i` of the result is axis `axes[i]` of this.
  Layout permuted(const std::vector<unsigned>& axes) const;
  /// The box of this `shape` at `origin`. It may hang over any edge, and what does is outside.
  Layout sliced(const Coords& origin, const Coords& shape) const;
  /// Repeats each axis of extent 1, and the whole along new outer axes, to fill `shape`.
  Layout broadcast(const Coords& shape) const;
  /// One coordinate, which counts through this layout's in row-major order.
  Layout flattened() const;

private:
  struct AnyMapping {
    virtual ~AnyMapping() = default;
    virtual Coords apply(const Coords& at) const = 0;
  };
  template <class Map>
  struct Mapping final : AnyMapping {
    explicit Mapping(Map given) : map(std::move(given)) {}
    Coords apply(const Coords& at) const override { return map(at); }
    Map map;
  };

  Layout(const Coords& shape, std::shared_ptr<const AnyMapping> mapping, std::shared_ptr<const Layout> source);

  Coords shape_;
  std::shared_ptr<const AnyMapping> mapping_;
  std::shared_ptr<const Layout> source_;
};

namespace lang {
/// The one coordinate that `layout` gives a slice.
Index position(const Layout& layout, const Coords& at);
}  // namespace lang

/// A slice seen through a layout.
template <class T>
class View {
  using Value = typename Slice<T>::value_type;

public:
  View(const Slice<T>& slice, const Layout& layout) : slice_(slice), layout_(layout) {}

  const Slice<T>& data() const { return slice_; }
  const Layout& layout() const { return layout_; }
  const Coords& shape() const { return layout_.shape(); }
  Bool contains(const Coords& at) const { return layout_.contains(at); }

  /// The element itself, as `Slice` gives it. Coordinates outside are a mistake, which the `check` device reports.
  typename Slice<T>::reference operator[](const Coords& at) const {
    const Index position = lang::position(layout_, at);
    return slice_.bounded({position, at.where()}, contains(at));
  }
  /// `view[row, column]`.
  template <class... Rest>
  typename Slice<T>::reference operator[](lang::Integer first, lang::Integer second, const Rest&... rest) const {
    return (*this)[Coords({first, second, {rest, first.where}...}, first.where)];
  }

  // These are for coordinates that may be outside by design, as in a halo or a ragged tile.

  /// The element, or `outside`.
  Value read(const Coords& at, Value outside = {}) const {
    Value value = typed(outside);
    if_ (contains(at)) value = slice_[{lang::position(layout_, at), at.where()}];
    return value;
  }
  /// Writes the element, unless it is outside.
  void write(const Coords& at, Value value) const {
    if_ (contains(at)) slice_[{lang::position(layout_, at), at.where()}] = value;
  }

  /// This view as the source of another layout.
  View through(const Layout& layout) const { return {slice_, layout.then(layout_)}; }
  View permuted(const std::vector<unsigned>& axes) const { return {slice_, layout_.permuted(axes)}; }
  View sliced(const Coords& origin, const Coords& shape) const { return {slice_, layout_.sliced(origin, shape)}; }
  View broadcast(const Coords& shape) const { return {slice_, layout_.broadcast(shape)}; }
  View flattened() const { return {slice_, layout_.flattened()}; }

private:
  Value typed(const Value& value) const {
    if constexpr (lang::is_any<T>) {
      Value result = cast(0, slice_.type());
      return result = value;
    } else {
      return value;
    }
  }

  Slice<T> slice_;
  Layout layout_;
};

}  // namespace cubist
