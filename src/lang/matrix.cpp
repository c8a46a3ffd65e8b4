// Cooperative matrices, as grids of fragments.
#include <cubist/lang/matrix.hpp>

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/units.hpp>

#include "ir/matrix.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

std::string_view role_name(MatrixRole role) {
  return role == MatrixRole::A ? "A" : role == MatrixRole::B ? "B" : "accumulator";
}

std::string describe(const Matrix& matrix) {
  return fmt::format("a {} x {} {} of {}", matrix.rows(), matrix.columns(), role_name(matrix.role()),
                     name(matrix.type()));
}

unsigned count_fragments(Fragment unit, unsigned rows, unsigned columns, Location where) {
  constexpr unsigned most = 1024;
  if (rows == 0 || columns == 0 || rows % unit.rows() != 0 || columns % unit.columns() != 0 || rows > most ||
      columns > most) {
    fail_at(where, "the shape of {}'s {} is a multiple of {} x {}, up to {} each way, not {} x {}", name(unit.type),
            role_name(unit.role), unit.rows(), unit.columns(), most, rows, columns);
  }
  return rows / unit.rows() * (columns / unit.columns());
}

std::vector<AnyVec> zeros(Fragment unit, unsigned rows, unsigned columns, Location where) {
  const unsigned count = count_fragments(unit, rows, columns, where);
  return std::vector(count, AnyVec(lang::splat(cast(0, unit.type, where).handle(), unit.width(where), where)));
}

Index position(const MatrixCell& at, const lang::Integer& stride, MatrixLayout layout) {
  const Index step(lang::convert(stride.handle, lang::index_dtype, stride.where));
  const bool by_columns = layout == MatrixLayout::ColumnMajor;
  return step * (by_columns ? at.column : at.row) + (by_columns ? at.row : at.column);
}

/// Which of a lane's rows of a fragment of A, or of an accumulator, has component `i`.
unsigned row_slot(Fragment unit, unsigned i) {
  const ir::FragmentLayout layout(unit.role, unit.type);
  return i / layout.size() * 2 + layout.cell(0, i % layout.size()).row / 8;
}

unsigned rows_per_fragment(Location where) { return 2 * ir::shares_of(plane_size(where)); }

}  // namespace

Matrix::Matrix(MatrixRole role, DType type, unsigned rows, unsigned columns, Location where)
    : Matrix(role, rows, columns, zeros({role, type}, rows, columns, where), where) {}

Matrix::Matrix(MatrixRole role, unsigned rows, unsigned columns, std::vector<AnyVec> fragments, Location where)
    : unit_{role, fragments.empty() ? DType::F32 : fragments.front().type()},
      rows_(rows),
      columns_(columns),
      fragments_(std::move(fragments)) {
  const unsigned count = count_fragments(unit_, rows, columns, where);
  const auto fits = [&](const AnyVec& each) { return each.type() == type() && each.width() == unit_.width(where); };
  if (fragments_.size() == count && std::ranges::all_of(fragments_, fits)) return;
  fail_at(where, "{} is made of {} vectors of that type and of width {}", describe(*this), count, unit_.width(where));
}

Matrix& Matrix::operator=(const Matrix& other) {
  const Location where = lang::origin(other.fragments_.front().handle());
  if (role() != other.role() || type() != other.type() || rows_ != other.rows_ || columns_ != other.columns_) {
    fail_at(where, "cannot assign {} to {}", describe(other), describe(*this));
  }
  if (this != &other) std::ranges::copy(other.fragments_, fragments_.begin());
  return *this;
}

const AnyVec& Matrix::fragment(unsigned row, unsigned column, Location where) const {
  if (row >= rows_ || column >= columns_ || row % unit_.rows() != 0 || column % unit_.columns() != 0) {
    fail_at(where, "no fragment of {} starts at ({}, {})", describe(*this), row, column);
  }
  return fragments_[row / unit_.rows() * (columns_ / unit_.columns()) + column / unit_.columns()];
}

Matrix Matrix::part(unsigned row, unsigned column, unsigned rows, unsigned columns, Location where) const {
  std::vector<AnyVec> taken;
  taken.reserve(count_fragments(unit_, rows, columns, where));
  for (unsigned r = 0; r < rows; r += unit_.rows()) {
    for (unsigned c = 0; c < columns; c += unit_.columns()) taken.push_back(fragment(row + r, column + c, where));
  }
  return {role(), rows, columns, std::move(taken), where};
}

MatrixCell Matrix::corner_of(std::size_t fragment, const MatrixCell& within) const {
  const unsigned across = columns_ / unit_.columns();
  const auto number = static_cast<unsigned>(fragment);
  return {within.row + number / across * unit_.rows(), within.column + number % across * unit_.columns()};
}

void Matrix::fill(const Any& value, Location where) {
  for (AnyVec& each : fragments_) each = AnyVec(value, where);
}

void Matrix::load(const Slice<const Any>& from, lang::Integer stride, MatrixLayout layout) {
  *this = map_cells(
      [&](const MatrixCell& at, const Any&) -> Any { return from[{position(at, stride, layout), stride.where}]; },
      stride.where);
}

void Matrix::store(const Slice<Any>& to, lang::Integer stride, MatrixLayout layout) const {
  for_each([&](const MatrixCell& at, const Any& value) { to[{position(at, stride, layout), stride.where}] = value; },
           stride.where);
}

Matrix Matrix::cast(DType type, Location where) const {
  if (Fragment{role(), type}.width(where) != unit_.width(where)) {
    fail_at(where, "cannot cast {} to {}, whose fragments have another shape", describe(*this), name(type));
  }
  return map([&](const AnyVec& values) { return cubist::cast(values, type, where); }, where);
}

Matrix Matrix::as_a(Location where) const {
  if (role() != MatrixRole::Accumulator) fail_at(where, "as_a takes an accumulator, not {}", describe(*this));
  const Fragment target{MatrixRole::A, type()};
  const ir::FragmentLayout layout(target.role, target.type);
  std::vector<AnyVec> made;
  made.reserve(count_fragments(target, rows_, columns_, where));
  const U32 in_quad = lane_pos(where) % 4;
  const U32 quad_start = lane_pos(where) - in_quad;
  for (unsigned row = 0; row < rows_; row += target.rows()) {
    for (unsigned column = 0; column < columns_; column += target.columns()) {
      // An element stays in its quad and its share. What varies with the lane is its column.
      const auto held = [&](unsigned i, unsigned lane) {
        const ir::Cell cell = layout.cell(lane, i % layout.size());
        const unsigned component = i / layout.size() * 4 + cell.row / 8 * 2 + cell.column % 2;
        return extract(fragment(row, column + cell.column / 8 * 8), component, 1, where);
      };
      const auto moved = [&](unsigned i, unsigned lane) {
        return plane_shuffle(held(i, lane), quad_start + layout.cell(lane, i % layout.size()).column % 8 / 2);
      };
      std::vector<AnyVec> components;
      components.reserve(target.width(where));
      for (unsigned i = 0; i < target.width(where); ++i) {
        AnyVec& component = components.emplace_back(layout.run == 2 ? held(i, 0) : moved(i, 0));
        for (unsigned lane = 1; layout.run != 2 && lane < 4; ++lane) {
          const AnyVec candidate = moved(i, lane);
          component = select(in_quad == lane, candidate, component);
        }
      }
      made.push_back(concat(components, where));
    }
  }
  return {target.role, rows_, columns_, std::move(made), where};
}

void Matrix::require_alike(const Matrix& other, Location where) const {
  if (role() == other.role() && rows_ == other.rows_ && columns_ == other.columns_ &&
      fragments_.size() == other.fragments_.size()) {
    return;
  }
  fail_at(where, "{} and {} do not have their elements in the same places", describe(*this), describe(other));
}

Matrix Matrix::map(const std::function<AnyVec(const AnyVec&)>& f, Location where) const {
  return map(*this, [&](const AnyVec& values, const AnyVec&) { return f(values); }, where);
}

Matrix Matrix::map(const Matrix& other, const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f,
                   Location where) const {
  require_alike(other, where);
  std::vector<AnyVec> made;
  made.reserve(fragments_.size());
  for (std::size_t i = 0; i < fragments_.size(); ++i) made.push_back(f(fragments_[i], other.fragments_[i]));
  return {role(), rows_, columns_, std::move(made), where};
}

void Matrix::for_each(const std::function<void(const MatrixCell&, const Any&)>& f, Location where) const {
  if (plane_size(where) <= ir::fragment_lanes) return visit(f, where);
  if_ (lane_pos(where) < ir::fragment_lanes) visit(f, where);
}

void Matrix::visit(const std::function<void(const MatrixCell&, const Any&)>& f, Location where) const {
  std::vector<MatrixCell> cells;
  cells.reserve(unit_.width(where));
  for (unsigned i = 0; i < unit_.width(where); ++i) cells.push_back(unit_.cell(i, where));
  for (std::size_t number = 0; number < fragments_.size(); ++number) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const Any value = fragments_[number][{i, where}];
      f(corner_of(number, cells[i]), value);
    }
  }
}

Matrix Matrix::map_cells(const std::function<Any(const MatrixCell&, const Any&)>& f, Location where) const {
  std::vector<AnyVec> made;
  std::vector<AnyVec> components;
  made.reserve(fragments_.size());
  components.reserve(unit_.width(where));
  const auto add = [&](const MatrixCell& at, const Any& value) {
    components.emplace_back(f(at, value));
    if (components.size() < unit_.width(where)) return;
    made.push_back(concat(components, where));
    components.clear();
  };
  visit(add, where);
  return {role(), rows_, columns_, std::move(made), where};
}

void Matrix::require_rows(Location where) const {
  if (role() == MatrixRole::B) fail_at(where, "only an A or an accumulator is held by rows, not {}", describe(*this));
}

AnyVec Matrix::reduce_rows(const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f, Location where) const {
  require_rows(where);
  std::vector<AnyVec> bands;
  for (unsigned row = 0; row < rows_; row += unit_.rows()) {
    AnyVec band = fragment(row, 0);
    for (unsigned column = unit_.columns(); column < columns_; column += unit_.columns()) {
      band = f(band, fragment(row, column));
    }
    std::vector<AnyVec> totals;
    totals.reserve(rows_per_fragment(where));
    for (unsigned i = 0; i < band.width(); ++i) {
      const AnyVec component = extract(band, i, 1, where);
      const unsigned slot = row_slot(unit_, i);
      slot == totals.size() ? totals.emplace_back(component) : totals[slot] = f(totals[slot], component);
    }
    bands.push_back(concat(totals, where));
  }
  AnyVec total = concat(bands, where);
  for (const unsigned distance : {1, 2}) total = f(total, plane_shuffle_xor(total, {distance, where}));
  return total;
}

Matrix Matrix::map_rows(const AnyVec& per_row, const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f,
                        Location where) const {
  require_rows(where);
  const unsigned slots = rows_per_fragment(where);
  const unsigned width = rows_ / unit_.rows() * slots;
  if (per_row.width() != width && per_row.width() != 1) {
    fail_at(where, "a lane has {} rows of {}, but the vector has width {}", width, describe(*this), per_row.width());
  }
  std::vector<AnyVec> made;
  made.reserve(fragments_.size());
  for (unsigned band = 0; band < rows_ / unit_.rows(); ++band) {
    std::vector<AnyVec> components;
    components.reserve(unit_.width(where));
    for (unsigned i = 0; i < unit_.width(where); ++i) {
      components.push_back(extract(per_row, (band * slots + row_slot(unit_, i)) % per_row.width(), 1, where));
    }
    const AnyVec spread = concat(components, where);
    for (unsigned column = 0; column < columns_; column += unit_.columns()) {
      made.push_back(f(fragment(band * unit_.rows(), column), spread));
    }
  }
  return {role(), rows_, columns_, std::move(made), where};
}

Vec<unsigned> Matrix::row_numbers(Location where) const {
  require_rows(where);
  const Fragment sums{MatrixRole::Accumulator, DType::F32};
  std::vector<AnyVec> numbers;
  for (unsigned row = 0; row < rows_; row += sums.rows()) {
    for (unsigned i = 0; i < sums.width(where); i += 2) numbers.emplace_back(sums.cell(i, where).row + row);
  }
  return cubist::cast<unsigned>(concat(numbers, where), where);
}

Matrix mma(const Matrix& a, const Matrix& b, const Matrix& c, Location where) {
  if (a.role() != MatrixRole::A || b.role() != MatrixRole::B || c.role() != MatrixRole::Accumulator ||
      a.rows() != c.rows() || b.columns() != c.columns() || a.columns() != b.rows()) {
    fail_at(where, "mma cannot multiply {} by {} into {}", describe(a), describe(b), describe(c));
  }
  const Fragment sums{c.role(), c.type()};
  std::vector<AnyVec> made;
  made.reserve(count_fragments(sums, c.rows(), c.columns(), where));
  // k is outermost, so that neighbouring products do not wait for each other.
  for (unsigned k = 0; k < a.columns(); k += Fragment{a.role(), a.type()}.columns()) {
    std::size_t number = 0;
    for (unsigned row = 0; row < c.rows(); row += sums.rows()) {
      for (unsigned column = 0; column < c.columns(); column += sums.columns(), ++number) {
        if (k == 0) made.push_back(c.fragment(row, column));
        made[number] = mma(a.fragment(row, k), b.fragment(k, column, where), made[number], where);
      }
    }
  }
  return {c.role(), c.rows(), c.columns(), std::move(made), where};
}

}  // namespace cubist
