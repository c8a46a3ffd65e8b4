#include "ops/reader.hpp"

#include <ranges>

namespace cubist::ops {
namespace {

/// The vector of `component(0)` and so on.
template <class Component>
AnyVec build(unsigned width, Component component) {
  std::vector<Any> parts;
  parts.reserve(width);
  for (unsigned i = 0; i < width; ++i) parts.push_back(component(i));
  return concat(parts);
}

AnyVec reversed(const AnyVec& values) {
  return build(values.width(), [&](unsigned i) { return values[values.width() - 1 - i]; });
}

}  // namespace

void refuse_large_expression(std::size_t limit, std::string_view what) {
  fail("an expression has at most {} {}: evaluate a part of it first", limit, what);
}

AnyVec widened(const AnyVec& values, unsigned width) {
  return values.width() == width ? values : splat(values[0], width);
}

AnyVec load_run(const Slice<const Any>& data, const Index& first, unsigned width) {
  if (width == 1) return data[first];
  return vectorized(data.slice(first), width)[0];
}

Offsets& Offsets::operator=(const Offsets& other) {  // NOLINT(bugprone-unhandled-self-assignment)
  std::ranges::copy(other.each_, each_.begin());
  return *this;
}

Offsets operator+(const Offsets& a, const Offsets& b) {
  std::vector<Index> sums;
  sums.reserve(a.each_.size());
  for (std::size_t i = 0; i < a.each_.size(); ++i) sums.push_back(a[i] + b[i]);
  return Offsets(std::move(sums));
}

Offsets operator*(const Offsets& a, const Index& times) {
  std::vector<Index> products;
  products.reserve(a.each_.size());
  for (const Index& offset : a.each_) products.push_back(offset * times);
  return Offsets(std::move(products));
}

Offsets Axes::stride(std::size_t axis) const {
  std::vector<Index> steps;
  steps.reserve(paces_.size());
  const U64* given = strides_.begin();
  for (const Pace pace : paces_) {
    const std::size_t count = given_strides(pace, rank());
    Index& step = steps.emplace_back(0);
    if (axis < count) {
      step = cast<Index>(given[axis]);
    } else if (pace == Pace::MinusOne) {
      step -= 1;
    } else if (pace == Pace::One || pace == Pace::Dense) {
      step = 1;
      for (std::size_t inner = axis + 1; inner < rank(); ++inner) step *= extents_[inner];
    }
    given += count;
  }
  return Offsets(std::move(steps));
}

Offsets Axes::offsets(const Index& position) const {
  Offsets sum = stride() * 0;
  Index rest = position;
  for (std::size_t axis = rank(); axis-- > 1;) {
    const Index outer = divisors_.empty() ? rest / extents_[axis] : rest / divisors_[axis - 1];
    const Index coordinate = rest - outer * extents_[axis];
    sum += stride(axis) * coordinate;
    rest = outer;
  }
  sum += stride(0) * rest;
  for (std::size_t operand = 0; operand < paces_.size(); ++operand) {
    if (paces_[operand] == Pace::Dense) sum[operand] = position;
  }
  return sum;
}

Index Placing::at(const Offsets& offsets, unsigned component) const {
  const Index start = first + offsets[operand];
  if (component == 0 || kind == Kind::Same) return start;
  if (kind == Kind::Strided) return start + cast<Index>(stride) * component;
  if (kind == Kind::Alternate) return start + 2 * component;
  return kind >= Kind::Reversed ? start - component : start + component;
}

AnyVec Reader::load(std::size_t leaf, const Offsets& offsets, unsigned width) const {
  const auto& [placing, type, data, greatest] = leaves_[leaf];
  if (is_placeholder(leaf)) fail("an epilogue's sums exist only in the product's kernel: no other op can read them");
  if (placing.kind == Placing::Kind::Same) width = 1;
  if (!data) {
    if (width == 1 || placing.kind >= Placing::Kind::Reversed) {
      return build(width, [&](unsigned i) { return cast(placing.at(offsets, i), type); });
    }
    const AnyVec counting = build(width, [&](unsigned i) { return cast(i, type); });
    return counting + cast(placing.at(offsets), type);
  }
  const auto no_bounds_checks = unchecked();
  // Where loads are wide, it pays to load the gaps too. The second load ends at the last component.
  if (width > 1 && placing.kind == Placing::Kind::Alternate && device_properties().load_bytes > 16) {
    const AnyVec low = load_run(*data, placing.at(offsets), width);
    const AnyVec high = load_run(*data, placing.at(offsets) + (width - 1), width);
    return build(width, [&](unsigned i) { return 2 * i < width ? low[2 * i] : high[2 * i + 1 - width]; });
  }
  if (width == 1 || placing.kind >= Placing::Kind::Alternate) {
    return build(width, [&](unsigned i) { return (*data)[placing.at(offsets, i)]; });
  }
  if (placing.kind == Placing::Kind::Unaligned) return load_run(*data, placing.at(offsets), width);
  if (placing.kind == Placing::Kind::Backward) return reversed(load_run(*data, placing.at(offsets, width - 1), width));
  const AnyVec values = vectorized(*data, width)[placing.at(offsets) / width];
  return placing.kind == Placing::Kind::Reversed ? reversed(values) : values;
}

std::vector<AnyVec> Reader::load(const Offsets& offsets, unsigned width) const {
  std::vector<AnyVec> loaded;
  loaded.reserve(leaves_.size());
  for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) loaded.push_back(load(leaf, offsets, width));
  return loaded;
}

std::vector<AnyVec> Reader::compute(const std::vector<AnyVec>& loaded, unsigned width) const {
  std::vector<std::optional<AnyVec>> values(steps_.size());
  std::vector<std::size_t> stack;

  const auto spread_of = [&](std::size_t part) {
    if (values[part]->width() == 1) return Spread::Same;
    if (steps_[part].kind != Step::Kind::Leaf) return Spread::Unknown;
    const Leaf& leaf = leaves_[steps_[part].number];
    if (leaf.data || !is_unsigned(leaf.type) || leaf.placing.kind >= Placing::Kind::Reversed) return Spread::Unknown;
    return leaf.placing.kind == Placing::Kind::Aligned ? Spread::AlignedRun : Spread::Run;
  };
  const auto apply = [&](const Step& step) -> AnyVec {
    const auto parts = std::span(stack).last(step.number);
    const bool varies =
        std::ranges::any_of(parts, [&](auto part) { return values[part] && values[part]->width() > 1; });
    std::vector<AnyVec> operands;
    std::vector<Spread> spreads;
    std::vector<Slice<const Any>> tables;
    for (const std::size_t part : parts) {
      if (!values[part]) {
        tables.push_back(tables_[steps_[part].number]);
        continue;
      }
      operands.push_back(widened(cast(*values[part], computed_type(steps_[part].type)), varies ? width : 1));
      spreads.push_back(spread_of(part));
    }
    stack.resize(stack.size() - step.number);
    const AnyVec result = step.function({operands, spreads, tables, step.type, step.parameter});
    return result.type() == step.type ? result : cast(result, computed_type(step.type));
  };

  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (step.kind == Step::Kind::Leaf) values[i].emplace(loaded[step.number]);
    if (step.kind == Step::Kind::Scalar) values[i].emplace(scalars_[step.number]);
    if (step.kind == Step::Kind::Apply) values[i].emplace(apply(step));
    stack.push_back(step.kind == Step::Kind::Repeat ? step.number : i);
  }
  std::vector<AnyVec> results;
  results.reserve(stack.size());
  for (const std::size_t part : stack) results.push_back(widened(*values[part], width));
  return results;
}

AnyVec Reader::read(const Offsets& offsets, DType type) const {
  return cast(compute(load(offsets, width_), width_).back(), type);
}

Any Reader::read_one(const Offsets& offsets, DType type) const {
  return cast(compute(load(offsets, 1), 1).back()[0], type);
}

AnyVec Reader::read_first(const Offsets& offsets, const Index& count, const Any& fill) const {
  // A loop, so that the expression is compiled once more and not once for each component.
  AnyVec values = splat(fill, width_);
  const Vec<unsigned> components = cast<unsigned>(build(width_, [](unsigned i) { return cast(i, DType::U32); }));
  Offsets at = offsets;
  for (const Index i : range(min(count, width_)).never_unroll()) {
    values = select(components == cast<unsigned>(i), read_one(at, fill.type()), values);
    for (const Leaf& leaf : leaves_) at[leaf.placing.operand] = leaf.placing.at(at, 1) - leaf.placing.first;
  }
  return values;
}

void Writer::write(const Offsets& offsets, const AnyVec& values) const {
  const AnyVec stored = cast(values, type());
  const unsigned width = stored.width();
  const auto no_bounds_checks = unchecked();
  if (width == 1 || placing_.kind >= Placing::Kind::Backward || placing_.kind == Placing::Kind::Same) {
    for (unsigned i = 0; i < width; ++i) data_[placing_.at(offsets, i)] = stored[i];
  } else if (placing_.kind == Placing::Kind::Unaligned) {
    vectorized(data_.slice(placing_.at(offsets)), width)[0] = stored;
  } else {
    vectorized(data_, width)[placing_.at(offsets) / width] =
        placing_.kind == Placing::Kind::Reversed ? reversed(stored) : stored;
  }
}

void Writer::add_atomically(const Offsets& offsets, const AnyVec& values) const {
  const auto no_bounds_checks = unchecked();
  atomic_add(vectorized(data_, values.width()), placing_.at(offsets) / values.width(), cast(values, type()));
}

Offsets Writer::moved(const Offsets& offsets, const Index& distance) const {
  Offsets result = offsets;
  result[placing_.operand] += distance;
  return result;
}

void Writer::write_first(const Offsets& offsets, const Index& count, const AnyVec& values) const {
  const AnyVec stored = cast(values, type());
  const auto no_bounds_checks = unchecked();
  for (unsigned i = 0; i < stored.width(); ++i) {
    if_ (i < count) data_[placing_.at(offsets, i)] = stored[i];
  }
}

}  // namespace cubist::ops
