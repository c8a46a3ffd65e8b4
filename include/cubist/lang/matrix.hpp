// Matrices that the lanes of a plane hold and multiply together. They work on every device that has planes, and all
// lanes must reach each call. docs/matrices.md is the guide.
#pragma once

#include <functional>

#include <cubist/ir/type.hpp>
#include <cubist/lang/view.hpp>

namespace cubist {

/// `A`, `B` or `Accumulator`: a matrix's place in `A * B + Accumulator`.
using ir::MatrixRole;
/// `RowMajor` or `ColumnMajor`.
using ir::MatrixLayout;

struct MatrixCell {
  U32 row;
  U32 column;
};

/// The smallest matrix of a role and type: a 16 x k A, a k x 8 B, or a 16 x 8 accumulator. k is 32 bytes of elements,
/// and at least 8 of them. Each lane holds its part as a vector.
struct Fragment {
  MatrixRole role;
  DType type;

  unsigned rows() const;
  unsigned columns() const;
  /// The width of a lane's vector.
  unsigned width(Location where = Location::here()) const;
  /// Where this lane's component `i` is in the matrix.
  MatrixCell cell(unsigned i, Location where = Location::here()) const;
};

/// `a * b + c`, of fragments.
AnyVec mma(const AnyVec& a, const AnyVec& b, const AnyVec& c, Location where = Location::here());

/// Gives the scales of one row of A, or one column of B: a component for each block along k.
using Scales = std::function<AnyVec(U32)>;
/// The same for floats of 8, 6 or 4 bits, with each block of k scaled. A row has one ue8m0 scale; or if it holds
/// e2m1x2, two, or else four e4m3 whose signs are ignored.
AnyVec mma_scaled(const AnyVec& a, const AnyVec& b, const AnyVec& c, const Scales& of_row, const Scales& of_column,
                  Location where = Location::here());

/// Gives the index in shared memory of row `r % 8` of block `r / 8`. A row has 16 bytes, and is aligned to them.
using BlockRows = std::function<U32(U32 r)>;
/// Reads 1, 2 or 4 blocks of eight rows, each as a quarter of an A fragment or half of a B. `transposed` takes 16-bit
/// numbers. Only the `check` device checks the indices.
AnyVec load_matrix(const Slice<const Any>& memory, unsigned blocks, const BlockRows& rows, bool transposed = false,
                   Location where = Location::here());
/// The reverse.
void store_matrix(const Slice<Any>& memory, const AnyVec& values, const BlockRows& rows, bool transposed = false,
                  Location where = Location::here());

/// A matrix in the registers of one plane, whose comptime shape is a whole number of fragments. It is a variable, as a
/// `Val` is.
class Matrix {
public:
  /// Zeros.
  Matrix(MatrixRole role, DType type, unsigned rows, unsigned columns, Location where = Location::here());
  /// Takes the fragments in row-major order.
  Matrix(MatrixRole role, unsigned rows, unsigned columns, std::vector<AnyVec> fragments,
         Location where = Location::here());
  Matrix(const Matrix&) = default;
  /// Throws a KernelError unless the role, type and shape are the same.
  Matrix& operator=(const Matrix& other);

  MatrixRole role() const { return unit_.role; }
  DType type() const { return unit_.type; }
  unsigned rows() const { return rows_; }
  unsigned columns() const { return columns_; }
  /// The fragment that starts at this row and column.
  const AnyVec& fragment(unsigned row, unsigned column, Location where = Location::here()) const;
  /// A copy of some whole fragments.
  Matrix part(unsigned row, unsigned column, unsigned rows, unsigned columns, Location where = Location::here()) const;

  void fill(const Any& value, Location where = Location::here());
  /// From any memory, where rows, or else columns, are `stride` elements apart.
  void load(const Slice<const Any>& from, lang::Integer stride, MatrixLayout layout = MatrixLayout::RowMajor);
  void store(const Slice<Any>& to, lang::Integer stride, MatrixLayout layout = MatrixLayout::RowMajor) const;
  /// Through a view of two axes. Outside its shape, a load gives 0 and a store does nothing.
  template <class T>
  void load(const View<T>& from, Location where = Location::here()) {
    *this = map_cells([&](const MatrixCell& at, const Any&) -> Any { return from.read({at.row, at.column}); }, where);
  }
  template <class T>
  void store(const View<T>& to, Location where = Location::here()) const {
    for_each([&](const MatrixCell& at, const Any& x) { to.write({at.row, at.column}, typed<T>(x, where)); }, where);
  }

  Matrix cast(DType type, Location where = Location::here()) const;
  /// An accumulator as the A of another product. For 16-bit numbers that moves nothing.
  Matrix as_a(Location where = Location::here()) const;

  // A function may return another type, if the fragments of that have the same shape, as an accumulator's all do.

  /// Applies `f` to vectors of elements.
  Matrix map(const std::function<AnyVec(const AnyVec&)>& f, Location where = Location::here()) const;
  /// The same with the elements at the same places in `other`.
  Matrix map(const Matrix& other, const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f,
             Location where = Location::here()) const;
  Matrix map_cells(const std::function<Any(const MatrixCell&, const Any&)>& f, Location where = Location::here()) const;
  /// Visits each element once, in a lane that has it. Only 32 lanes of a wider plane take part, as under an `if_`.
  void for_each(const std::function<void(const MatrixCell&, const Any&)>& f, Location where = Location::here()) const;

  // An A or an accumulator has a few of its rows in each lane. These vectors have a component for each of them.

  /// Combines the elements of each row with an associative and commutative `f`.
  AnyVec reduce_rows(const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f,
                     Location where = Location::here()) const;
  /// As `map`, with each element's own row of `per_row` as the second operand.
  Matrix map_rows(const AnyVec& per_row, const std::function<AnyVec(const AnyVec&, const AnyVec&)>& f,
                  Location where = Location::here()) const;
  /// The number of each row.
  Vec<unsigned> row_numbers(Location where = Location::here()) const;

private:
  template <class T>
  static auto typed(const Any& value, Location where) {
    if constexpr (lang::is_any<T>) {
      return value;
    } else {
      detail::check_type(value.type(), dtype_of<T>);
      return cubist::cast<T>(value, where);
    }
  }

  void visit(const std::function<void(const MatrixCell&, const Any&)>& f, Location where) const;
  MatrixCell corner_of(std::size_t fragment, const MatrixCell& within) const;
  void require_alike(const Matrix& other, Location where) const;
  void require_rows(Location where) const;

  Fragment unit_;
  unsigned rows_;
  unsigned columns_;
  std::vector<AnyVec> fragments_;
};

/// `a * b + c`.
Matrix mma(const Matrix& a, const Matrix& b, const Matrix& c, Location where = Location::here());

}  // namespace cubist
