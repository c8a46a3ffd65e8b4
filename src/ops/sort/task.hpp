// What the sorting kernels share.
#pragma once

#include "ops/plan.hpp"
#include "ops/sort/keys.hpp"

namespace cubist::ops::sorting {

/// One sort, whose arguments have been checked. Keys and values are their bits, as unsigned integers, and no output
/// overlaps an input.
struct Task {
  const Queue& queue;
  KeyOrder order;
  std::size_t axis;
  AnyTensor keys;
  /// Without these, each key's value is its index.
  std::optional<AnyTensor> values;
  /// These may be shorter along the axis, and then get the start of each sorted row.
  std::optional<AnyTensor> out_keys;
  std::optional<AnyTensor> out_values;

  std::int64_t length() const { return keys.shape()[axis]; }
  std::int64_t rows() const { return static_cast<std::int64_t>(keys.size()) / length(); }
  std::int64_t kept() const { return (out_keys ? *out_keys : *out_values).shape()[axis]; }
  /// Of values on their way.
  DType value_type() const { return values ? values->type() : length() >> 32 == 0 ? DType::U32 : DType::U64; }
  /// The shape of the keys, with another length along the axis.
  Dims shape(std::int64_t along) const;
  /// A new tensor of that shape, whose rows are contiguous and in order.
  AnyTensor packed(DType type, std::int64_t along) const;
  bool is_packed(const AnyTensor& tensor) const;
};

/// Where a tensor's rows are, for a kernel.
template <class T>
struct Rows {
  Slice<T> data;
  Index first;
  std::optional<U64> stride;  ///< Along a row, unless it is 1.
  std::uint8_t operand = 0;

  Index position(const Offsets& row, const Index& i) const {
    return first + row[operand] + (stride ? i * cast<Index>(*stride) : i);
  }
  typename Slice<T>::reference operator[](const Offsets& row, const Index& i) const { return data[position(row, i)]; }
};

/// A task as a kernel's argument, for tensors of any layout.
struct Strided {
  /// The `radix_key`s of `width` keys from `index` on.
  AnyVec ordered(const Offsets& row, const Index& index, unsigned width) const;
  /// Of the key at `index` of a row, in the output's type.
  Any value(const Offsets& row, const Index& index) const;
  /// Writes the key at `index` of a row, and its value, to `place` in the outputs.
  void move(const Offsets& row, const Index& index, const Index& place) const;

  KeyOrder order;
  Index length;
  Index kept;
  Rows<const Any> keys;
  std::optional<Rows<const Any>> values;
  std::optional<Rows<Any>> out_keys;
  std::optional<Rows<Any>> out_values;
  Axes rows;
};

Strided strided(const Task& task);

/// The keys that a cube of one unit takes at once.
inline constexpr unsigned cpu_width = 16;

/// Chooses among the rest.
void run(const Task& task);
/// In one launch; false if the rows are too long for that.
bool try_short_rows(const Task& task);
void sort_long_rows(const Task& task);
/// Drops keys that cannot be among those kept, and sorts the rest; false if that would not pay.
bool try_selection(const Task& task);

/// Whether the device's cubes can run `cube_rank` well.
bool ranks_in_cubes(const Device& device);
/// How many items each of `units` units may hold, up to `most`, if a cube ranks them and stages `bytes` of each.
unsigned items_that_fit(const Device& device, unsigned units, std::size_t bytes, unsigned most);

}  // namespace cubist::ops::sorting
