// The shape of a launch.
#pragma once

#include <concepts>
#include <cstdint>

#include <cubist/buffer.hpp>

namespace cubist {

/// An extent in up to three dimensions, x fastest. Any integer type will do; a launch refuses what is out of range.
struct Dim3 {
  std::int64_t x = 1, y = 1, z = 1;

  constexpr Dim3() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y = 1, Z along_z = 1)
      : x(static_cast<std::int64_t>(along_x)),
        y(static_cast<std::int64_t>(along_y)),
        z(static_cast<std::int64_t>(along_z)) {}

  constexpr std::int64_t operator[](unsigned axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  constexpr std::int64_t count() const { return x * y * z; }
  friend constexpr bool operator==(const Dim3&, const Dim3&) = default;
};

/// How many cubes to run, and how many units each has: `{64, 256}`, or `{{8, 8}, {16, 16}}`.
struct Grid {
  Dim3 cubes;
  Dim3 units;
  detail::Memory counts{};  ///< Set by `indirect`.
};

/// The smallest one-dimensional grid that has a unit for each of `items`.
inline Grid cover(std::uint64_t items, unsigned units = 256) {
  return {units == 0 ? 0 : (items + units - 1) / units, units};
}

/// A grid whose cube counts along x, y and z are what a buffer of three holds when the launch's turn comes. Throws an
/// Error if it has another length.
Grid indirect(const Buffer<std::uint32_t>& counts, const Dim3& units);

}  // namespace cubist
