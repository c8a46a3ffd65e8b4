#include "support.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <fmt/format.h>

#include <cubist/detail/float_codec.hpp>

#include "ir/evaluate.hpp"
#include "ops/common.hpp"

namespace cubist::test {
namespace {

/// A large, finite value of each float type, so that a stray read shows in a result.
constexpr std::byte canary{0x5a};
constexpr std::size_t margin = 64;

std::size_t count_of(const Dims& shape) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
  return count;
}

std::uint64_t encode(DType type, double value) {
  return ir::convert(DType::F64, type, std::bit_cast<std::uint64_t>(value));
}
double decode(DType type, std::uint64_t bits) { return std::bit_cast<double>(ir::convert(type, DType::F64, bits)); }

/// Where each element is, in row-major order.
std::vector<std::size_t> positions(const Dims& shape, const Dims& strides, std::int64_t offset) {
  std::vector<std::size_t> result(count_of(shape));
  if (result.empty()) return result;
  std::size_t* out = result.data();
  out[0] = static_cast<std::size_t>(offset);
  std::size_t done = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t total = done * static_cast<std::size_t>(shape[axis]);
    const auto stride = static_cast<std::size_t>(strides[axis]);
    for (std::size_t i = done; i < total; ++i) out[i] = out[i - done] + stride;
    done = total;
  }
  return result;
}

std::vector<std::size_t> positions(const AnyTensor& tensor) {
  return positions(tensor.shape(), tensor.strides(), tensor.offset());
}

}  // namespace

HostTensor::HostTensor(const Dims& extents, double value) : shape(extents), values(count_of(extents), value) {}

HostTensor::HostTensor(const Dims& extents, std::vector<double> elements)
    : shape(extents), values(std::move(elements)) {
  EXPECT_EQ(size(), count_of(shape)) << "values for the shape " << shape.text();
}

Dims HostTensor::coordinates(std::size_t position) const {
  Dims at = shape;
  auto rest = static_cast<std::int64_t>(position);
  for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) at[axis] = rest % shape[axis];
  return at;
}

std::size_t HostTensor::position(const Dims& coordinates) const {
  std::int64_t result = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) result = result * shape[axis] + coordinates[axis];
  return static_cast<std::size_t>(result);
}

HostTensor HostTensor::broadcast(const Dims& extents) const {
  const lang::Geometry geometry = lang::Geometry(size(), shape, nullptr, 0).broadcast(extents);
  HostTensor result(extents);
  double* out = result.values.data();
  for (const std::size_t from : positions(extents, geometry.strides, 0)) *out++ = values[from];
  return result;
}

HostTensor HostTensor::rounded(DType type) const {
  HostTensor result = *this;
  for (double& value : result.values) value = decode(type, encode(type, value));
  return result;
}

testing::AssertionResult Placed::canaries_intact(const Queue& q) const {
  std::vector<std::byte> bytes = q.read(allocation.bytes());
  const std::size_t size = element_bytes(tensor.type());
  for (const std::size_t at : positions(tensor)) std::fill_n(bytes.data() + (lead + at) * size, size, canary);
  if (bytes == std::vector(bytes.size(), canary)) return testing::AssertionSuccess();
  const auto stray = std::ranges::find_if(bytes, [](std::byte byte) { return byte != canary; }) - bytes.begin();
  return testing::AssertionFailure() << fmt::format(
             "element {} of the buffer is no part of {}, but was written",
             stray / static_cast<std::int64_t>(size) - static_cast<std::int64_t>(lead), text());
}

std::string Placed::text() const {
  return fmt::format("{}{} with strides {} and offset {}, in a buffer at {}", name(tensor.type()),
                     tensor.shape().text(), tensor.strides().text(), tensor.offset(), lead);
}

std::int64_t Cases::integer(std::int64_t low, std::int64_t high) {
  return low + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(high - low + 1));
}

double Cases::real(double low, double high) {
  return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
}

Dims Cases::shape(std::size_t rank, std::int64_t most) {
  Dims extents;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const double share =
        axis + 1 == rank ? real(0.6, 1) : real(0, std::min(1.0, 2.0 / static_cast<double>(rank - axis)));
    auto extent = std::clamp<std::int64_t>(std::llround(std::pow(most, share)), 1, most);
    if (one_in(8)) extent = 1;
    if (extent > 8 && one_in(2)) extent -= extent % 8;
    extents.push_back(extent);
    most /= extent;
  }
  Dims shuffled;
  for (const std::int64_t axis : permutation(rank)) shuffled.push_back(extents[static_cast<std::size_t>(axis)]);
  return shuffled;
}

Dims Cases::permutation(std::size_t rank) {
  Dims axes;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    axes.push_back(static_cast<std::int64_t>(axis));
    std::swap(axes[axis], axes[static_cast<std::size_t>(integer(0, axes[axis]))]);
  }
  return axes;
}

HostTensor Cases::values(const Dims& shape, double low, double high) {
  HostTensor result(shape);
  for (double& value : result.values) value = real(low, high);
  return result;
}

HostTensor Cases::integers(const Dims& shape, std::int64_t low, std::int64_t high) {
  HostTensor result(shape);
  for (double& value : result.values) value = static_cast<double>(integer(low, high));
  return result;
}

Dims Cases::strides(const Dims& shape, Arrangement arrangement) {
  const auto is = [&](Arrangement kind) { return arrangement == kind || arrangement == Arrangement::Mixed; };
  const std::size_t rank = shape.size();
  const Dims order = permutation(rank);
  const auto chosen = static_cast<std::size_t>(rank == 0 ? 0 : order[0]);
  Dims result = shape;
  std::int64_t stride = arrangement == Arrangement::Stepped ? integer(2, 3) : 1;
  for (std::size_t i = rank; i-- > 0;) {
    const std::size_t axis = is(Arrangement::Permuted) ? static_cast<std::size_t>(order[i]) : i;
    const bool affected = axis == chosen || one_in(3);
    if (arrangement == Arrangement::Broadcast && affected) {
      result[axis] = 0;
      continue;
    }
    result[axis] = is(Arrangement::Flipped) && affected ? -stride : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
    if (is(Arrangement::Padded) && (i + 1 == rank || one_in(2))) stride += pick({1, 3, 8});
  }
  return result;
}

Placed Cases::place(const Queue& q, const Dims& shape, const HostTensor* values, DType type, Arrangement arrangement) {
  const Dims steps = strides(shape, arrangement);
  std::int64_t offset = 0;
  std::int64_t length = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t reach = std::max<std::int64_t>(shape[axis] - 1, 0) * steps[axis];
    offset -= std::min<std::int64_t>(reach, 0);
    length += std::abs(reach);
  }
  Placed placed;
  placed.lead = margin;
  if (arrangement == Arrangement::Misaligned || arrangement == Arrangement::Mixed) {
    const std::int64_t skew = 2 * integer(0, 3) + 1;
    if (one_in(2)) {
      placed.lead += static_cast<std::size_t>(skew);
    } else {
      offset += skew;
      length += skew;
    }
  }
  // Half of the buffers go on past the tensor, where no bounds check would stop a stray access.
  const std::size_t held = static_cast<std::size_t>(length) + (one_in(2) ? margin : 0);
  const std::size_t size = element_bytes(type);
  std::vector<std::byte> bytes((placed.lead + held + margin) * size, canary);
  if (values) {
    const double* value = values->values.data();
    for (const std::size_t at : positions(shape, steps, offset)) {
      const std::uint64_t bits = encode(type, *value++);
      std::memcpy(bytes.data() + (placed.lead + at) * size, &bits, size);
    }
  }
  placed.allocation = AnyBuffer(q.upload(bytes), type);
  placed.tensor = AnyTensor(placed.allocation.slice(placed.lead, held), shape, steps, offset);
  if (values) placed.values = arrangement == Arrangement::Broadcast ? read(q, placed.tensor) : values->rounded(type);
  return placed;
}

Placed Cases::input(const Queue& q, const HostTensor& values, DType type, Arrangement arrangement) {
  return place(q, values.shape, &values, type, arrangement);
}

Placed Cases::input(const Queue& q, const HostTensor& values, DType type) {
  using enum Arrangement;
  return input(q, values, type,
               pick({Contiguous, Contiguous, Misaligned, Padded, Stepped, Permuted, Flipped, Broadcast, Mixed}));
}

Placed Cases::output(const Queue& q, const Dims& shape, DType type, Arrangement arrangement) {
  return place(q, shape, nullptr, type, arrangement);
}

Placed Cases::output(const Queue& q, const Dims& shape, DType type) {
  using enum Arrangement;
  return output(q, shape, type, pick({Contiguous, Contiguous, Misaligned, Padded, Stepped, Permuted, Flipped, Mixed}));
}

AnyTensor upload(const Queue& q, const HostTensor& values, DType type) {
  const std::size_t size = element_bytes(type);
  std::vector<std::byte> bytes(values.size() * size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint64_t bits = encode(type, values.values[i]);
    std::memcpy(bytes.data() + i * size, &bits, size);
  }
  return {AnyBuffer(q.upload(bytes), type), values.shape};
}

HostTensor read(const Queue& q, const AnyTensor& tensor) {
  const std::vector<std::byte> bytes = q.read(tensor.buffer().bytes());
  const DType type = tensor.type();
  const std::size_t size = element_bytes(type);
  HostTensor result(tensor.shape());
  double* out = result.values.data();
  for (const std::size_t at : positions(tensor)) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, bytes.data() + at * size, size);
    *out++ = decode(type, bits);
  }
  return result;
}

double epsilon(DType type) {
  const detail::FloatFormat format = detail::float_format(type);
  return format.exponent_bits == 0 ? 0 : std::ldexp(1.0, -format.mantissa_bits);
}

testing::AssertionResult matches(const Queue& q, const AnyTensor& actual, const HostTensor& expected,
                                 Tolerance tolerance) {
  if (actual.shape() != expected.shape) {
    return testing::AssertionFailure() << "the shape is " << actual.shape().text() << ", not " << expected.shape.text();
  }
  const HostTensor got = read(q, actual);
  const HostTensor wanted = expected.rounded(actual.type());
  const double relative = tolerance.ulps * epsilon(actual.type());
  std::size_t wrong = 0;
  std::string examples;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double a = got.values[i];
    const double b = wanted.values[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::abs(a - b) <= relative * std::abs(b) + tolerance.absolute) continue;
    if (++wrong <= 4) examples += fmt::format("\n  at {}: {}, not {}", got.coordinates(i).text(), a, b);
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("{} elements of {}{} are wrong:{}", wrong, name(actual.type()),
                                                    got.shape.text(), examples);
}

testing::AssertionResult matches(const Queue& q, const Placed& actual, const HostTensor& expected,
                                 Tolerance tolerance) {
  testing::AssertionResult result = matches(q, actual.tensor, expected, tolerance);
  return result ? actual.canaries_intact(q) : result << "\nin " << actual.text();
}

std::uint64_t seed() { return GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1; }

void in_each_shape(const Queue& q, const std::function<void()>& body, bool is_large) {
  body();
  if (q.device().name() != "check" && (!is_large || ops::is_gpu_shaped(q.device()))) return;
  SCOPED_TRACE("shaped for a GPU");
  const ops::ForceShape shape(true);
  body();
}

bool supports(const Queue& q, DType type) {
  const DeviceFeatures& features = q.device().properties().features;
  if (type == DType::F64 || type == DType::C64) return features.float64;
  return (type != DType::I64 && type != DType::U64) || features.int64;
}

}  // namespace cubist::test
