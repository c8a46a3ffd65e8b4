#include "backends/matrix_probe.hpp"

#include <array>

#include "backends/arithmetic.hpp"
#include "ir/evaluate.hpp"
#include "ir/matrix.hpp"
#include "ir/text.hpp"

namespace cubist::backends {
namespace {

using namespace ir;

/// What one lane is given. `c` is replaced by the result.
struct Lane {
  std::array<std::uint16_t, 8> a;
  std::array<float, 4> c;
  std::array<std::uint16_t, 4> b;
  std::uint64_t padding;
};

constexpr std::string_view probe = R"(cubist 1
launch units(32, 1, 1) plane(32) aligned
kernel "multiplies_fragments"(%lanes: ptr<global, [bytes<48, 16>]>) {
  %lane = lane_pos
  %a = load %lanes, %lane, true : f16x8
  %c = load %lanes, %lane, true {offset = 16} : f32x4
  %b = load %lanes, %lane, true {offset = 32} : f16x4
  %d = mma %a, %b, %c : f32x4
  store %lanes, %lane, true, %d {offset = 16}
  return
})";

/// Whole numbers, of which no two in a matrix are the same, and whose sums of products f32 holds.
float element(Cell cell) { return static_cast<float>((cell.row * 16 + cell.column) * 101 % 257) - 128; }

}  // namespace

bool multiplies_fragments(Driver& driver) {
  const auto at = [](MatrixRole role, unsigned lane, unsigned i) {
    return FragmentLayout(role, DType::F16).cell(lane, i);
  };
  const auto half = [](Cell cell) { return static_cast<std::uint16_t>(encode_float(DType::F16, element(cell))); };
  std::array<Lane, fragment_lanes> lanes{};
  for (unsigned lane = 0; lane < fragment_lanes; ++lane) {
    for (unsigned i = 0; i < 8; ++i) lanes[lane].a[i] = half(at(MatrixRole::A, lane, i));
    for (unsigned i = 0; i < 4; ++i) lanes[lane].b[i] = half(at(MatrixRole::B, lane, i));
    for (unsigned i = 0; i < 4; ++i) lanes[lane].c[i] = element(at(MatrixRole::Accumulator, lane, i));
  }
  run_probe(driver, *parse(probe), 1, std::as_writable_bytes(std::span(lanes)));

  for (unsigned number = 0; number < 4 * fragment_lanes; ++number) {
    const Cell cell = at(MatrixRole::Accumulator, number / 4, number % 4);
    float expected = element(cell);
    for (unsigned k = 0; k < 16; ++k) expected += element({cell.row, k}) * element({k, cell.column});
    if (lanes[number / 4].c[number % 4] != expected) return false;
  }
  return true;
}

}  // namespace cubist::backends
