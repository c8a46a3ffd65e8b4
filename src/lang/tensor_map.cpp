#include <cubist/lang/tensor_map.hpp>

#include "ir/matrix.hpp"
#include "lang/memory.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using lang::Emitter;
using lang::Node;
using lang::Opcode;

constexpr std::int64_t granule = 16;

/// Empty if there is none.
std::string layout_fault(const AnyTensor& tensor) {
  const auto size = static_cast<std::int64_t>(element_bytes(tensor.type()));
  const std::size_t last = tensor.rank() - 1;
  if (tensor.size() == 0)
    return fmt::format("a tensor map needs some elements, but the shape is {}", tensor.shape().text());
  if (tensor.strides()[last] != 1 && tensor.shape()[last] != 1) {
    return fmt::format("a tensor map needs a contiguous last axis, but the strides are {}", tensor.strides().text());
  }
  for (std::size_t axis = 0; axis <= last; ++axis) {
    if (tensor.shape()[axis] > std::int64_t{1} << 31) {
      return fmt::format("a tensor map has extents of up to 2^31, but the shape is {}", tensor.shape().text());
    }
    const std::int64_t stride = tensor.strides()[axis] * size;
    if (axis == last || tensor.shape()[axis] == 1 || (stride >= 0 && stride % granule == 0)) continue;
    return fmt::format(
        "a tensor map needs strides that are multiples of 16 bytes and not negative, but axis {} has {} bytes", axis,
        stride);
  }
  if (const auto past = (tensor.buffer().memory().address + tensor.offset() * size) % granule; past != 0) {
    return fmt::format("a tensor map needs a tensor that starts at a multiple of 16 bytes, but this is {} past one",
                       past);
  }
  return {};
}

void require_length(const Dims& list, std::size_t length, std::string_view what) {
  if (list.size() != length) fail("this tensor map needs {} of {} entries, not {}", what, length, list.text());
}

}  // namespace

/// The operands of one copy.
struct TensorMap::Traced {
  static ir::TensorMapLayout layout_of(const Facts& facts) {
    ir::TensorMapLayout layout{facts.swizzle, facts.nan_fill != 0, facts.pixels};
    for (const auto& axis : std::span(facts.axes).first(static_cast<std::size_t>(facts.rank))) {
      layout.axes.push_back({axis[0], axis[1], axis[2], axis[3]});
    }
    return layout;
  }

  Traced(const TensorMap& map, const lang::Array& tile, Location where) : at(where) {
    lang::check_array(at, map.array_);
    std::vector<Node*> parameters{map.array_.memory};
    for (std::size_t i = 0; i < 2 * map.rank(); ++i) parameters.push_back(at.read(map.geometry_[i]));
    Node* descriptor = at.op(Opcode::TensorMap, ir::Type::tensor_map(), parameters, layout_of(map.facts_).attributes());
    const lang::Spot spot = lang::spot_in(at, tile, at.constant(DType::U32, 0));
    operands = {descriptor, spot.memory, spot.index};
  }

  Traced& on(const Barrier& barrier, const lang::Handle& cubes = {}) {
    lang::check_array(at, barrier.array());
    operands.insert(operands.end(), {barrier.array().memory, at.read(barrier.index().handle()), at.read(cubes)});
    return *this;
  }

  Traced& add(const Coords& coordinates) {
    for (std::size_t i = 0; i < coordinates.size(); ++i) {
      operands.push_back(at.cast(at.read(coordinates[i].handle()), DType::I32));
    }
    return *this;
  }

  void emit(Opcode code, lang::Attributes attributes = {}) const { at.op(code, {}, operands, attributes); }

  Emitter at;
  std::vector<Node*> operands;
};

TensorMap::TensorMap(const AnyTensor& tensor, const Dims& box, const TensorMapOptions& options)
    : TensorMap(tensor, box, options, nullptr) {}

TensorMap TensorMap::im2col(const AnyTensor& tensor, const Im2col& windows, const TensorMapOptions& options) {
  if (tensor.rank() < 3) fail("an im2col map has 3 to 5 axes, not {}", tensor.rank());
  if (windows.pixels == 0) fail("im2col copies 1 to 1024 pixels, not 0");
  require_length(windows.lower, tensor.rank() - 2, "a lower corner");
  require_length(windows.upper, tensor.rank() - 2, "an upper corner");
  for (std::size_t i = 0; i < windows.lower.size(); ++i) {
    if (windows.lower[i] < tensor.shape()[i + 1] + windows.upper[i]) continue;
    fail("corners of {} and {} leave no window in a tensor of {}", windows.lower.text(), windows.upper.text(),
         tensor.shape().text());
  }
  Dims box;
  for (std::size_t axis = 1; axis <= tensor.rank(); ++axis) box.push_back(axis == tensor.rank() ? windows.channels : 1);
  return {tensor, box, options, &windows};
}

TensorMap::TensorMap(const AnyTensor& tensor, const Dims& box, const TensorMapOptions& options, const Im2col* windows)
    : array_(Slice<Any>(tensor.buffer()).array()) {
  const std::size_t rank = tensor.rank();
  require_length(box, rank, "a box");
  if (options.steps.size() != 0) require_length(options.steps, rank, "steps");
  // The hardware stores 16 bytes at a time, and would write past the end of any other row.
  if (const auto row = rank == 0 ? 0 : tensor.shape()[rank - 1] * element_bytes(tensor.type());
      options.writable && row % granule != 0) {
    fail("a writable tensor map needs a tensor whose rows have a multiple of 16 bytes, not {}", row);
  }
  ir::TensorMapLayout layout{.nan_fill = options.nan_fill, .pixels = windows ? windows->pixels : 0};
  layout.axes.reserve(rank);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const bool spatial = windows && axis > 0 && axis + 1 < rank;
    layout.axes.push_back({box[axis], options.steps.size() ? options.steps[axis] : 1,
                           spatial ? windows->lower[axis - 1] : 0, spatial ? windows->upper[axis - 1] : 0});
    if (options.swizzled) layout.swizzle = static_cast<std::int64_t>(box[axis] * element_bytes(tensor.type()));
  }
  if (const std::string fault = layout.fault(tensor.type()); !fault.empty()) throw Error(fault);
  if (const std::string fault = layout_fault(tensor); !fault.empty()) throw Error(fault);

  const auto narrow = [](auto value) { return static_cast<std::int16_t>(value); };
  facts_ = {narrow(tensor.type()),   narrow(rank),         narrow(options.writable), narrow(layout.swizzle),
            narrow(layout.nan_fill), narrow(layout.pixels)};
  const auto number = [](std::int64_t value) { return lang::literal<DType::U64>(static_cast<std::uint64_t>(value)); };
  geometry_[0] = number(tensor.offset());
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto& [extent, step, lower, upper] = layout.axes[axis];
    std::ranges::copy(std::array{narrow(extent), narrow(step), narrow(lower), narrow(upper)}, facts_.axes[axis]);
    geometry_[1 + axis] = number(tensor.shape()[axis]);
    // An axis of one element may have any stride, so it gets one that the hardware takes.
    if (axis + 1 < rank)
      geometry_[1 + rank + axis] = number(tensor.shape()[axis] == 1 ? granule : tensor.strides()[axis]);
  }
}

bool TensorMap::accepts(const AnyTensor& tensor) { return layout_fault(tensor).empty(); }

unsigned TensorMap::box(std::size_t axis) const {
  if (axis >= rank()) fail("a tensor map of rank {} has no axis {}", rank(), axis);
  return static_cast<unsigned>(facts_.axes[axis][0]);
}

unsigned TensorMap::bytes() const {
  return static_cast<unsigned>(Traced::layout_of(facts_).box_elements() * element_bytes(type()));
}

Index TensorMap::shape(std::size_t axis, Location where) const {
  if (axis >= rank()) fail_at(where, "a tensor map of rank {} has no axis {}", rank(), axis);
  return Index(lang::convert(geometry_[1 + axis], lang::index_dtype, where));
}

void TensorMap::load(const Slice<Any>& to, const Coords& at, const Barrier& barrier) const {
  Traced(*this, to.array(), at.where()).on(barrier).add(at).emit(Opcode::TensorLoad, {0});
}

void TensorMap::multicast(const Slice<Any>& to, const Coords& at, const Barrier& barrier, const U32& cubes) const {
  Traced(*this, to.array(), at.where()).on(barrier, cubes.handle()).add(at).emit(Opcode::TensorLoad, {1});
}

void TensorMap::load(const Slice<Any>& to, const Coords& at, const Coords& taps, const Barrier& barrier) const {
  Traced(*this, to.array(), at.where()).on(barrier).add(at).add(taps).emit(Opcode::TensorLoad, {0});
}

void TensorMap::store(const Slice<const Any>& from, const Coords& at) const {
  if (!facts_.writable) fail_at(at.where(), "a store needs a tensor map that was made with {{.writable = true}}");
  Traced(*this, from.array(), at.where()).add(at).emit(Opcode::TensorStore);
}

}  // namespace cubist
