#include "runtime/tuning/compare.hpp"

#include <fmt/core.h>

#include <limits>

#include <cubist/cubist.hpp>

namespace cubist::tuning {
namespace {

/// A sum that cancels is small, but has the error of its terms. Its neighbours show how large those are.
constexpr unsigned neighbours = 64;
/// The most that one launch compares, since not every device has 64-bit atomics.
constexpr std::size_t max_elements = std::size_t{1} << 31;
constexpr unsigned none = ~0U;

template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
void tuner_compare(Slice<const T> got, Slice<const T> expected, Val<Wide<T>> tolerance, Slice<unsigned> first) {
  using W = Wide<T>;
  if_ (absolute_pos() * neighbours >= got.size()) return;
  const Index end = min(absolute_pos() * neighbours + neighbours, got.size());
  const Index start = max(end, neighbours) - neighbours;

  // Subnormals have the spacing of the least normal number.
  Val<W> scale = static_cast<W>(std::numeric_limits<T>::min());
  for (auto i : range(start, end)) {
    const auto size = abs(cast<W>(expected[i]));
    if_ (size > scale && !isinf(size)) scale = size;
  }
  for (auto i : range(start, end)) {
    const auto a = cast<W>(got[i]);
    const auto b = cast<W>(expected[i]);
    if_ (a == b || abs(a - b) <= tolerance * scale || (isnan(a) && isnan(b))) continue;
    atomic_min(first, 0, cast<unsigned>(i));
    break;
  }
}

template <class T>
std::string compare_as(const Queue& queue, const detail::Memory& got_memory, const detail::Memory& expected_memory,
                       double tolerance) {
  const Buffer<T> got(got_memory);
  const Buffer<T> expected(expected_memory);
  const Buffer<unsigned> first = queue.upload(std::array{none});
  for (std::size_t start = 0; start < got.size(); start += max_elements) {
    const std::size_t count = std::min(max_elements, got.size() - start);
    launch<tuner_compare<T>>(queue, cover((count + neighbours - 1) / neighbours, 64), got.slice(start, count),
                             expected.slice(start, count), static_cast<Wide<T>>(tolerance), first);
    const unsigned found = queue.read(first)[0];
    if (found == none) continue;
    const auto at = [&](const Buffer<T>& buffer) {
      return static_cast<Wide<T>>(queue.read(buffer.slice(start + found, 1))[0]);
    };
    return fmt::format("has {} in {} {}, where the reference has {}", at(got),
                       std::is_integral_v<T> ? "byte" : "element", start + found, at(expected));
  }
  return "";
}

}  // namespace

std::string compare(const Queue& queue, const detail::TunedBuffer& got, const detail::TunedBuffer& expected,
                    double tolerance) {
  if (got.memory.bytes == 0) return "";
  const auto as = [&](auto number, double usual) {
    return compare_as<decltype(number)>(queue, got.memory, expected.memory, tolerance > 0 ? tolerance : usual);
  };
  // The wide types leave room for another order of summing, and the narrow ones for a step or two in rounding.
  switch (got.type) {
  case DType::F64:
  case DType::C64: return as(0.0, 1e-10);
  case DType::F32:
  case DType::C32: return as(0.0F, 1e-4);
  case DType::TF32:
  case DType::Flex32: return as(0.0F, 0x1p-8);
  case DType::F16: return as(f16{}, 0x1p-8);
  case DType::BF16: return as(bf16{}, 0x1p-6);
  case DType::E4M3: return as(e4m3{}, 0x1p-3);
  case DType::E5M2: return as(e5m2{}, 0x1p-2);
  default: return compare_as<unsigned char>(queue, got.memory, expected.memory, 0);
  }
}

}  // namespace cubist::tuning
