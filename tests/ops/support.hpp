// What the tests of the ops share: a plain reference tensor, seeded cases, and comparisons. Every real element type
// travels as doubles, so nothing here is a template.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include <cubist/lang/tensor.hpp>

#include "support/devices.hpp"

namespace cubist::test {

/// A row-major tensor on the host.
struct HostTensor {
  HostTensor() = default;
  explicit HostTensor(const Dims& extents, double value = 0);
  HostTensor(const Dims& extents, std::vector<double> elements);

  std::size_t size() const { return values.size(); }
  Dims coordinates(std::size_t position) const;
  std::size_t position(const Dims& coordinates) const;
  double operator[](const Dims& at) const { return values[position(at)]; }
  double& operator[](const Dims& at) { return values[position(at)]; }

  HostTensor broadcast(const Dims& extents) const;
  /// With each value cast to `type`.
  HostTensor rounded(DType type) const;

  Dims shape{0};
  std::vector<double> values;
};

/// How a tensor lies in its buffer.
enum class Arrangement : std::uint8_t {
  Contiguous,
  Misaligned,  ///< Contiguous, but its buffer or its offset starts an odd number of elements on.
  Padded,      ///< With gaps after rows.
  Stepped,     ///< With gaps between elements.
  Permuted,
  Flipped,
  Broadcast,  ///< With strides of 0, so only for inputs.
  Mixed,      ///< Misaligned, padded, permuted and flipped.
};

/// A tensor on a device, with a known pattern in every other byte of its allocation.
struct Placed {
  operator const AnyTensor&() const { return tensor; }
  /// Whether that pattern is still there.
  testing::AssertionResult canaries_intact(const Queue& q) const;
  /// Its type, shape, strides and offset, for SCOPED_TRACE.
  std::string text() const;

  AnyTensor tensor;
  HostTensor values;  ///< What it was given, after rounding and broadcasting.
  AnyBuffer allocation;
  std::size_t lead = 0;  ///< Elements of the allocation before the tensor's buffer.
};

/// Makes test cases. A seed gives the same ones with every standard library.
class Cases {
public:
  explicit Cases(std::uint64_t seed) : engine_(seed) {}

  /// From `low` to `high`, inclusive.
  std::int64_t integer(std::int64_t low, std::int64_t high);
  double real(double low, double high);
  bool one_in(std::int64_t n) { return integer(1, n) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }

  /// Of at most `most` elements, and not empty. Extents of 1 and multiples of 8 are common.
  Dims shape(std::size_t rank, std::int64_t most);
  Dims permutation(std::size_t rank);
  /// Uniform between the bounds.
  HostTensor values(const Dims& shape, double low = -2, double high = 2);
  /// Whole numbers from `low` to `high`.
  HostTensor integers(const Dims& shape, std::int64_t low, std::int64_t high);

  /// Uploads the values, cast to `type`. With no arrangement, it draws one.
  Placed input(const Queue& q, const HostTensor& values, DType type, Arrangement arrangement);
  Placed input(const Queue& q, const HostTensor& values, DType type);
  /// A tensor whose elements are distinct, and hold the canaries' pattern.
  Placed output(const Queue& q, const Dims& shape, DType type, Arrangement arrangement);
  Placed output(const Queue& q, const Dims& shape, DType type);

private:
  Dims strides(const Dims& shape, Arrangement arrangement);
  Placed place(const Queue& q, const Dims& shape, const HostTensor* values, DType type, Arrangement arrangement);

  std::mt19937_64 engine_;
};

/// A contiguous tensor of the values, cast to `type`.
AnyTensor upload(const Queue& q, const HostTensor& values, DType type);
HostTensor read(const Queue& q, const AnyTensor& tensor);

/// The gap between 1 and the next value of a float type; 0 for the others.
double epsilon(DType type);

/// A value may be off by `ulps` times its type's `epsilon`, relative to what is expected, and by `absolute` besides.
struct Tolerance {
  double ulps = 0;
  double absolute = 0;
};

/// Whether the tensor has the expected shape and, within the tolerance, the expected values cast to its type. NaN
/// matches NaN.
testing::AssertionResult matches(const Queue& q, const AnyTensor& actual, const HostTensor& expected,
                                 Tolerance tolerance = {});
/// The same, and whether its canaries are intact.
testing::AssertionResult matches(const Queue& q, const Placed& actual, const HostTensor& expected,
                                 Tolerance tolerance = {});

/// 1, or under --gtest_shuffle a new seed for each repeat, which GoogleTest prints.
std::uint64_t seed();

/// Runs `body`, and on `check` runs it again with the kernels of a GPU. Those are slow to compile for `cpu`, so it runs
/// them only where `is_large` says that the case is too much for `check`.
void in_each_shape(const Queue& q, const std::function<void()>& body, bool is_large = false);

/// Whether a device can hold and compute with the type.
bool supports(const Queue& q, DType type);

}  // namespace cubist::test
