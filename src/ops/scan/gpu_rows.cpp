// Scans along the innermost axis. The rows are taken as one flat sequence, of which each plane holds a run in vectors
// that are aligned in that sequence, so rows of any length move in wide accesses.
#include <numeric>

#include "ops/scan/chains.hpp"
#include "ops/scan/lanes.hpp"
#include "ops/scan/stream.hpp"

namespace cubist::ops::scanning {
namespace {

constexpr unsigned row_units = 256;
constexpr unsigned short_row_units = 128;
/// The bytes of totals that a unit holds.
constexpr unsigned row_unit_bytes = 128;
constexpr unsigned most_vectors = 16;

struct Flat {
  const Reader& in;
  const Writer& out;
  const Axes& all;
  const Operator& op;
};

struct Tiling {
  unsigned vectors = 1;  ///< In each unit.
  /// Whether rows may start and end inside a vector.
  bool is_ragged = false;
};

/// A plane's vectors from the position `first` on, of which the elements from `start` to `end` are its to scan.
class Run {
public:
  Run(const Flat& flat, Tiling tiling, const Index& first, const Index& start, const Index& end)
      : flat_(flat), tiling_(tiling), first_(first + own_lane() * width_), start_(start), end_(end) {
    const Index whole = flat.all.count() / width_ * width_;
    AnyVec filler = op_.identities(width_);
    if (tiling.is_ragged) {
      if_ ((end > whole) & (first + tiling.vectors * step_ > whole)) {
        filler = flat.in.read_first(flat.all.offsets(whole), flat.all.count() - whole, op_.identity);
      }
    }
    // All loads start before the first is used.
    const Index limit = tiling.is_ragged ? min(end, whole) : end;
    const auto loaded = tabulate(tiling.vectors, [&](unsigned i) {
      return load_if(flat.in, flat.all.offsets(position(i)), position(i) < limit);
    });
    for (unsigned i = 0; i < tiling.vectors; ++i) {
      const AnyVec values = cast(flat.in.compute(loaded[i], width_).back(), op_.type());
      items_.push_back(tiling.is_ragged ? select(position(i) < limit, values, filler) : values);
    }
  }

  /// Scans a part of one row, and gives its total.
  AnyVec scan() {
    if (tiling_.is_ragged) {
      for (unsigned e = 0; e + 1 < width_; ++e) items_[0][e] = select(first_ + e < start_, op_.identity, items_[0][e]);
    }
    return scan([](unsigned /*vector*/) { return std::vector<U32>(); });
  }

  /// Scans whole rows.
  void scan(const FastDivisor& length) {
    const U32 from_start = cast<unsigned>(first_ - start_) + length.value() * width_;
    scan([&](unsigned vector) {
      std::vector<U32> columns{(from_start + vector * step_) % length};
      while (columns.size() < width_) {
        const U32 next = columns.back() + 1;
        columns.push_back(select(next == length.value(), 0U, next));
      }
      return columns;
    });
  }

  void carry_in(const AnyVec& before) {
    for (AnyVec& item : items_) item = op_(splat(before[0], width_), item);
  }

  void store() const {
    for (unsigned i = 0; i < tiling_.vectors; ++i) {
      const Index at = position(i);
      const Bool is_whole = tiling_.is_ragged ? (at >= start_) & (at + width_ <= end_) : at < end_;
      if_ (is_whole) {
        flat_.out.write(flat_.all.offsets(at), items_[i]);
      } else if (tiling_.is_ragged) {
        if_ (at < end_) {
          for (unsigned e = 0; e < width_; ++e) {
            if_ (at + e - start_ < end_ - start_) flat_.out.write(flat_.all.offsets(at + e), items_[i][e]);
          }
        }
      }
    }
  }

private:
  Index position(unsigned vector) const { return first_ + vector * step_; }

  /// `columns_of` gives each component's place in its row, or nothing if no row starts in the run.
  AnyVec scan(const std::function<std::vector<U32>(unsigned)>& columns_of) {
    const U32 lane = own_lane();
    const unsigned last = width_ - 1;
    AnyVec carry = op_.identities(1);
    for (unsigned i = 0; i < tiling_.vectors; ++i) {
      const std::vector<U32> columns = columns_of(i);
      // What lies `distance` elements before a component counts only if it is in the same row.
      const auto reach = [&](unsigned e, const U32& distance, const AnyVec& earlier) -> AnyVec {
        return columns.empty() ? earlier : select(columns[e] >= distance, earlier, op_.identity);
      };
      AnyVec& item = items_[i];
      AnyVec total = item[0];
      if (op_.is_exclusive) item[0] = op_.identity;
      for (unsigned e = 1; e < width_; ++e) {
        const AnyVec before = reach(e, 1, total);
        total = op_(before, item[e]);
        item[e] = op_.is_exclusive ? before[0] : total[0];
      }
      for (unsigned distance = 1; distance < lanes(); distance *= 2) {
        const AnyVec joined = op_(plane_shuffle_up(total, distance), total);
        const Bool follows = lane >= distance;
        total = select(columns.empty() ? follows : follows & (columns[last] >= distance * width_), joined, total);
      }
      total = op_(reach(last, (lane + 1) * width_, carry), total);
      const AnyVec before = lanes() == 1 ? carry : select(lane == 0, carry, plane_shuffle_up(total, 1));
      carry = lanes() == 1 ? total : plane_broadcast(total, lanes() - 1);
      for (unsigned e = 0; e < width_; ++e) item[e] = op_(reach(e, e + 1, before), item[e])[0];
    }
    return carry;
  }

  Flat flat_;
  Tiling tiling_;
  const Operator& op_ = flat_.op;
  unsigned width_ = flat_.in.width();
  unsigned step_ = lanes() * width_;
  Index first_;  ///< Of this lane's first vector.
  Index start_;
  Index end_;
  std::vector<AnyVec> items_;
};

/// Each plane scans `span` elements, which are whole rows.
void scan_short_rows(const Reader& in, const Writer& out, const Axes& all, const Operator& op, Tiling tiling,
                     const FastDivisor& length, Index span) {
  const Index start = min((cube_pos() * (cube_dim() / lanes()) + own_plane()) * span, all.count());
  const Index end = min(start + span, all.count());
  Run run({in, out, all, op}, tiling, start / in.width() * in.width(), start, end);
  run.scan(length);
  run.store();
}

/// Each cube scans `trips` tiles of one row.
void scan_long_rows(const Reader& in, const Writer& out, const Axes& all, const Operator& op, Tiling tiling,
                    const Chains& chains, Index length, Index trips) {
  const Index job = chains.claim();
  const Index row = chains.is_cut() ? job / chains.segments : job;
  const Index segment = chains.is_cut() ? job - row * chains.segments : Index(0);
  if_ (row >= chains.count) return;
  const Index start = row * length;
  const Index end = start + length;
  const unsigned run_size = tiling.vectors * lanes() * in.width();
  const unsigned tile_size = cube_dim() / lanes() * run_size;
  const Index first = start / in.width() * in.width() + segment * trips * tile_size;

  AnyVec carry = chains.carry(op, row, segment, 1);
  const auto scan_tile = [&](const Index& tile) {
    Run run({in, out, all, op}, tiling, tile + own_plane() * run_size, start, end);
    const Scanned<AnyVec> planes = cube_scan(run.scan(), op.identities(1), op, lanes());
    if (chains.board) carry = chains.look_back(op, row, segment, planes.total, 1);
    run.carry_in(op(carry, planes.before));
    if (!chains.totals) run.store();
    carry = op(carry, planes.total);
  };
  if (chains.board) return scan_tile(first);
  for (const Index tile : range(first, min(first + trips * tile_size, end), tile_size)) scan_tile(tile);
  if_ (unit_pos() == 0) chains.finish(row, segment, carry);
}

}  // namespace

void scan_gpu_rows(const Job& job) {
  const Plan& plan = job.plan;
  const Device& device = job.queue.device();
  const Group all = plan.group(all_axes, job.out);
  const std::int64_t length = job.length();
  const std::int64_t rows = all.count() / length;

  // In place, a ragged vector would hold elements that another plane is writing.
  unsigned width = std::min(plan.best_width(device), 8U);
  if (all.rank() > 1 || (job.is_in_place && rows > 1)) width = std::gcd(width, length);
  const auto total_bytes = static_cast<unsigned>(std::max<std::size_t>(element_bytes(job.op.type()), 4));
  const Tiling tiling{std::clamp<unsigned>(row_unit_bytes / total_bytes / width, 1, most_vectors), length % width != 0};
  const Reader in = plan.reader(job.source, all, width);
  const Writer out = plan.writer(job.out, all, width);
  const Axes axes = plan.axes(all);

  const unsigned plane = lanes_of(device);
  const std::int64_t run_size = std::int64_t{tiling.vectors} * plane * width;
  const std::int64_t slack = tiling.is_ragged && rows > 1 ? width - 1 : 0;
  if (const std::int64_t rows_per_run = (run_size - slack) / length; rows_per_run > 1 && rows > 1) {
    const Grid grid = grid_of(device, ceil_div(rows, rows_per_run * (short_row_units / plane)), short_row_units);
    return launch<scan_short_rows>(job.queue, grid, in, out, axes, job.op, tiling, length, rows_per_run * length);
  }
  const std::int64_t runs = ceil_div(length + slack, run_size);
  const unsigned planes = std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(runs, row_units / plane)));
  const Cut cut(device, rows, ceil_div(runs, planes));
  cut.run(job, rows, planes * plane, [&](const Chains& chains) {
    launch<scan_long_rows>(job.queue, grid_of(device, rows * cut.segments, planes * plane), in, out, axes, job.op,
                           tiling, chains, length, cut.trips);
  });
}

}  // namespace cubist::ops::scanning
