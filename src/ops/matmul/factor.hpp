// One factor of a product: a batch of matrices of `lines` by `depth`, where a line is a row of A or a column of B. Each
// of those three indices may stand for several axes of a tensor, and rows and depth may move through windows together,
// so a convolution's input is a factor too.
#pragma once

#include <cubist/ops/quantize.hpp>

#include "ops/common.hpp"
#include "ops/divisor.hpp"
#include "ops/inline_vector.hpp"

namespace cubist::ops::product {

inline constexpr std::size_t max_windows = 3;

/// One axis of an index.
struct Leg {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
  /// The window's coordinate that it moves, if any, and by how much for each step.
  int window = -1;
  std::int64_t pace = 0;
};

/// The axes of an index, outermost first, merged where they can be.
class Walk {
public:
  void push(const Leg& leg);

  std::span<const Leg> legs() const { return {legs_.data(), size_}; }
  std::int64_t count() const { return count_; }
  Leg last() const { return size_ == 0 ? Leg{} : legs_[size_ - 1]; }
  bool is_plain() const { return size_ <= 1 && last().window < 0; }
  bool is_contiguous() const { return last().stride == 1 && last().window < 0; }

private:
  std::array<Leg, Dims::max_rank> legs_;
  std::size_t size_ = 0;
  std::int64_t count_ = 1;
};

/// A coordinate that starts at `first`. Elements for which it is not in [0, extent) are zeros.
struct Window {
  std::int64_t first = 0;
  std::int64_t extent = 0;
};

enum class Along : std::uint8_t { Lines, Depth };

/// What a kernel needs of its vectors.
enum class Fit : std::uint8_t {
  Loose,    ///< They start anywhere, and the last may be cut short.
  Aligned,  ///< Each is one aligned access, but the last may be cut short.
  Whole,    ///< Aligned, and none is cut short.
};

/// A convolution's input, as `TensorMap::im2col` takes it.
struct Image {
  AnyTensor tensor;
  Dims lower, upper, steps;
};

struct Factor {
  AnyBuffer buffer;
  std::int64_t offset = 0;
  Walk batch, lines, depth;
  std::array<Window, max_windows> windows;
  std::size_t window_count = 0;
  /// The same elements, if a tensor map can take them. There is then a window for each spatial axis.
  const Image* image = nullptr;
  /// If set, it has the elements, with a row for each line. The walks then give only their counts.
  const Quantized* quantized = nullptr;

  DType type() const { return buffer.type(); }
  const Walk& walk(Along along) const { return along == Along::Lines ? lines : depth; }
  /// The index along which neighbours are nearest in memory.
  Along along() const;
  /// The widest power of two up to `most` that can be loaded at once along that index.
  unsigned width(unsigned most, Fit fit) const;
};

/// In a kernel, a sum of the distances that indices stand for.
struct Place {
  Index offset;
  std::vector<Index> coordinates;  ///< One for each window.

  friend Place operator+(const Place& a, const Place& b);
};

/// A `Walk` as a kernel's argument.
class Steps {
public:
  explicit Steps(const Walk& walk);

  const Index& count() const { return count_; }
  Place at(const Index& position, std::size_t windows) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(count_);
    visit(legs_);
  }

private:
  struct TracedLeg {
    std::optional<Divisor> extent;  ///< None for the first.
    std::optional<U64> stride;      ///< None for 1.
    std::optional<U64> pace;
    std::int8_t window;
  };

  Index count_;
  InlineVector<TracedLeg, Dims::max_rank> legs_;
};

/// A `Factor` as a kernel's argument. Its loads are not checked, so each position must be within its count.
class Source {
public:
  Source(const Factor& factor, unsigned most, Fit fit);

  DType type() const { return data_.type(); }
  Along along() const { return along_; }
  /// Of one load, which runs along `along()`.
  unsigned width() const { return width_; }
  const Slice<const Any>& data() const { return data_; }
  const Index& count(Along index) const { return (index == Along::Lines ? lines_ : depth_).count(); }

  /// An element's place is the sum of these three.
  Place matrix(const Index& batch) const;
  Place line(const Index& position) const { return lines_.at(position, windows_.size()); }
  Place depth(const Index& position) const { return depth_.at(position, windows_.size()); }

  /// For whole vectors: the last that exists stands in for those past it.
  Place line_or_last(const Index& position) const {
    return line(min(position, lines_.count() - (along_ == Along::Lines ? width_ : 1)));
  }

  /// Whether the place is within all windows.
  Bool holds(const Place& place) const;
  /// `width()` elements or one, which are zeros unless they are `wanted` and held.
  AnyVec load(const Place& place, unsigned width, const Bool& wanted = true) const;
  /// `count` elements along an index from `first` on, which is a multiple of the count. `rest` is the sum of the other
  /// two places.
  AnyVec run(const Place& rest, Along index, const Index& first, unsigned count) const;
  /// The same, but it may pass the end, where it repeats the last element.
  AnyVec clamped_run(const Place& rest, Along index, const Index& first, unsigned count) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(data_);
    visit(offset_);
    visit(batch_);
    visit(lines_);
    visit(depth_);
    visit(windows_);
    visit(width_ << 2 | unsigned{is_aligned_} << 1 | static_cast<unsigned>(along_));
  }

private:
  struct TracedWindow {
    U64 first;
    Index extent;
  };

  Place step(Along index, const Index& position) const {
    return index == Along::Lines ? line(position) : depth(position);
  }

  Slice<const Any> data_;
  U64 offset_;
  Steps batch_, lines_, depth_;
  InlineVector<TracedWindow, max_windows> windows_;
  Along along_;
  unsigned width_;
  bool is_aligned_;
};

}  // namespace cubist::ops::product
