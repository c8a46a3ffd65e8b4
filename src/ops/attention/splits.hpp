// Where there are too few queries to fill a device, several cubes share each one's keys, and a second kernel joins what
// they leave.
#pragma once

#include "ops/attention/problem.hpp"

namespace cubist::ops::attending {

/// A cube's part: some of the rows that share a head of keys, where a query's heads are neighbours, and some keys.
struct Part {
  U32 batch, key_head, split;
  Index first_row;
  I32 key_count, first_key, end_key;
};

/// Cuts a problem into the cubes' parts, and takes their results.
class Splits {
public:
  /// A cube has `rows` rows, and a multiple of `step` keys. It splits them only to come near `wanted_cubes`, and
  /// leaves each cube `least_keys`.
  Splits(const Queue& queue, const Request& request, unsigned rows, unsigned step, std::int64_t wanted_cubes,
         std::int64_t least_keys);

  std::int64_t cubes() const { return cubes_; }
  /// Sends the second kernel, if one is needed.
  void join(const Queue& queue, const Request& request, const Problem& problem) const;

  // In a kernel.

  /// Ends a cube that has no part.
  Part part(const Problem& problem) const;
  Row row(const Problem& problem, const Part& part, const U32& number) const;
  /// What a row's sums are multiplied by before `write`.
  F32 factor(const F32& total) const;
  /// Columns as for `store`.
  void write(const Problem& problem, const Part& part, const Row& row, const U32& column, const Vec<float>& sums,
             bool may_overhang) const;
  /// One unit calls this for each row.
  void write_softmax(const Problem& problem, const Part& part, const Row& row, const F32& peak, const F32& total) const;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(rows_);
    visit(step_);
    visit(tiles_);
    visit(count_);
    visit(partials_);
  }

private:
  Slice<float> record(const Problem& problem, const Part& part, const Row& row) const;

  unsigned rows_, step_;
  std::int64_t cubes_ = 0;
  Index tiles_;
  U32 count_;
  /// For each row and split, a record of the sums, the peak and the total.
  std::optional<Slice<float>> partials_;
};

}  // namespace cubist::ops::attending
