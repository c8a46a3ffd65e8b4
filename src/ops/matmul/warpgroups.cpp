// Hopper's kernel. A cube stays on its processor and works through pieces. One unit loads tiles by tensor maps a few
// steps ahead, while one or two warpgroups multiply them from shared memory. Where cubes come in pairs, one above the
// other, each loads half of B for both.
#include "ops/matmul/outlet.hpp"

namespace cubist::ops::product {
namespace {

constexpr unsigned group_units = 128, group_rows = 64;
/// Of a step.
constexpr unsigned depth_bytes = 128;

struct Tile {
  DType type;  ///< Of the sums.
  unsigned groups, columns;
  unsigned cubes;  ///< In a cluster.
  unsigned stages = 0;

  unsigned rows() const { return groups * group_rows; }
};

/// A factor as a tensor of [batch, lines, depth], or of [batch, depth, lines]; or as a convolution's image.
struct Mapped {
  TensorMap map;
  Along along;
  /// These find an image's windows.
  struct Windows {
    Source source;
    Index pixels, channels;

    template <class Visit>
    void for_each_field(Visit visit) const {
      visit(std::tie(source, pixels, channels));
    }
  };
  std::optional<Windows> windows;

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(std::tie(map, along, windows));
  }
};

/// One factor's tiles in shared memory, which lie as it does.
class Staged {
public:
  Staged(const Mapped& factor, unsigned lines, unsigned stages)
      : factor_(&factor),
        along_lines_(factor.along == Along::Lines),
        depth_(depth_bytes / element_bytes(factor.map.type())),
        tile_(factor.map.type(), along_lines_ ? depth_ : lines, along_lines_ ? lines : depth_, stages) {}

  unsigned depth() const { return depth_; }
  unsigned bytes() const { return tile_.bytes(); }
  /// As lines by depth.
  SharedTile stage(const U32& index) const { return turned(tile_.stage(index)); }

  /// Starts this cube's share of a tile's load. It is the cube of this rank, of `cubes` that take the same tile.
  void load(const Pipeline::Stage& to, const Index& batch, const Index& line, const Index& k, const U32& rank,
            unsigned cubes) const {
    if (factor_->windows) return load_windows(to, line, k);
    const SharedTile whole = stage(to.index);
    const unsigned lines = whole.rows() / cubes;
    const SharedTile part = turned(whole.part(rank * lines, 0, lines, depth_));
    const Index first = line + rank * lines;
    const Coords at{batch, along_lines_ ? k : first, along_lines_ ? first : k};
    if (cubes == 1) return part.load(factor_->map, at, to.filled);
    part.multicast(factor_->map, at, to.filled, (1U << cubes) - 1);
  }

private:
  SharedTile turned(const SharedTile& tile) const { return along_lines_ ? tile.transposed() : tile; }

  void load_windows(const Pipeline::Stage& to, const Index& line, const Index& k) const {
    const auto& [source, pixels, channels] = *factor_->windows;
    // The lower cube of the last pair may have no rows of its own.
    const Index first = min(line, source.count(Along::Lines) - 1);
    const Place corner = source.matrix(0) + source.line(first);
    std::vector<Index> at;
    at.reserve(corner.coordinates.size() + 2);
    at.push_back(first / pixels);
    for (const Index& coordinate : corner.coordinates) at.push_back(coordinate);
    at.push_back(k % channels);
    factor_->map.load(tile_.stage(to.index).data(), Coords(at), Coords(source.depth(k).coordinates), to.filled);
  }

  const Mapped* factor_;
  bool along_lines_;
  unsigned depth_;
  SharedTile tile_;
};

/// These tensor cores keep only some 14 bits of a sum of such products, so each step's sum is added to the total in
/// f32.
bool needs_promotion(DType type) { return type == DType::E4M3 || type == DType::E5M2; }

void warpgroup_tiles(const Mapped& a, const Mapped& b, const Sink& out, const Pieces& pieces, Tile tile) {
  const std::optional<Cluster> cluster = tile.cubes > 1 ? std::optional(Cluster(tile.cubes)) : std::nullopt;
  const Staged of_a(a, tile.rows(), tile.stages), of_b(b, tile.columns, tile.stages);
  const unsigned planes = tile.groups * group_units / plane_size(), depth = of_a.depth();
  const Outlet outlet(tile.type, planes, tile.columns);
  Pipeline pipeline = cluster ? Pipeline(tile.stages, planes, *cluster) : Pipeline(tile.stages, planes);
  const U32 rank = cluster ? cluster->pos() : U32(0), group = warpgroup_pos();

  const auto for_each_piece = [&](const auto& work) {
    for (const Index number : range(cube_pos() / tile.cubes, pieces.count, cube_count() / tile.cubes).never_unroll()) {
      Piece piece = pieces[number];
      piece.row += rank * tile.rows();
      work(piece);
    }
  };
  const auto load = [&](const Piece& piece) {
    for (const Index k : range(piece.first, piece.end, depth).never_unroll()) {
      const Pipeline::Stage stage = pipeline.acquire(of_a.bytes() + of_b.bytes());
      of_a.load(stage, piece.batch, piece.row, k, 0, 1);
      of_b.load(stage, piece.batch, piece.column, k, rank, tile.cubes);
    }
  };
  const auto compute = [&](const Piece& piece) {
    const bool promotes = needs_promotion(a.map.type());
    Accumulator sums(tile.type, tile.columns);
    Matrix total(MatrixRole::Accumulator, tile.type, 16, tile.columns);
    for (const Index k : range(piece.first, piece.end, depth).never_unroll()) {
      const U32 stage = pipeline.wait();
      cubist::multiply(sums, of_a.stage(stage).part(group * group_rows, 0, group_rows, depth),
                       of_b.stage(stage).transposed(), !promotes);
      // Otherwise the step before is done, while this one runs.
      async_wait(AsyncWork::Products, promotes ? 0 : 1);
      if_ (promotes ? Bool(true) : k > piece.first) pipeline.release();
      if (promotes) total = total.map(sums.get(), [](const AnyVec& x, const AnyVec& y) { return x + y; });
    }
    if (!promotes) {
      async_wait(AsyncWork::Products);
      pipeline.release();
      total = sums.get();
    }
    outlet.write(out, piece.slot, piece.row + plane_pos() * 16, piece.column, total);
  };

  if_ (group == tile.groups) {
    if (tile.groups > 1) set_registers(40);
    if_ (unit_pos() % group_units == 0) for_each_piece(load);
  } else {
    if (tile.groups > 1) set_registers(232);
    for_each_piece(compute);
  }
  if (cluster) cluster->sync();
}

/// For loads of `lines` lines at a time.
Mapped mapped(const Factor& factor, std::int64_t batches, unsigned lines) {
  const unsigned depth = depth_bytes / element_bytes(factor.type());
  if (const Image* image = factor.image) {
    Im2col windows{depth, lines, image->lower, image->upper};
    const Dims& shape = image->tensor.shape();
    return {TensorMap::im2col(image->tensor, windows, {.swizzled = true, .steps = image->steps}), Along::Depth,
            Mapped::Windows{Source(factor, 1, Fit::Loose), factor.lines.count() / shape[0], shape[shape.size() - 1]}};
  }
  const bool along_lines = factor.along() == Along::Lines;
  const Leg outer = (along_lines ? factor.depth : factor.lines).last();
  const AnyTensor tensor(factor.buffer, {batches, outer.extent, factor.walk(factor.along()).count()},
                         {factor.batch.last().stride, outer.stride, 1}, factor.offset);
  return {along_lines ? tile_map(tensor, depth, lines) : tile_map(tensor, lines, depth), factor.along(), std::nullopt};
}

/// About how many clock cycles the busiest processor takes.
double cycles(const Problem& problem, const Tile& tile, const Cut& cut, std::int64_t processors) {
  const double area = 1.0 * tile.rows() * tile.columns, bytes = static_cast<double>(element_bytes(problem.a.type()));
  // A processor does 2048 products of 16-bit numbers in a cycle, and gets about 40 bytes from the cache.
  const double loaded =
      static_cast<double>(std::min<std::int64_t>(tile.rows(), problem.m)) + 1.0 * tile.columns / tile.cubes;
  const double step = std::max(area / 32 * (tile.columns < 256 ? 1.08 : 1), loaded * depth_bytes / 40);
  const double piece = std::ceil(static_cast<double>(cut.depth) * bytes / depth_bytes) * step + area / 8 + 500;
  const double waves = static_cast<double>(ceil_div(cut.count, std::max<std::int64_t>(processors / tile.cubes, 1)));
  const double parts = 8.0 * static_cast<double>(cut.splits * problem.batches * problem.m * problem.n);
  return waves * piece + (cut.splits > 1 ? 4000 + parts / 12 / static_cast<double>(processors) : 0);
}

}  // namespace

bool suits_warpgroups(const Factor& factor) {
  if (factor.image)
    return factor.image->tensor.shape()[factor.image->tensor.rank() - 1] * element_bytes(factor.type()) % depth_bytes ==
           0;
  const auto is_mappable = [](const Walk& walk) {
    return walk.is_plain() && walk.last().stride >= 0 && walk.count() >> 31 == 0;
  };
  return factor.window_count == 0 && is_mappable(factor.batch) && is_mappable(factor.lines) &&
         is_mappable(factor.depth);
}

void multiply_by_warpgroups(const Queue& queue, const Problem& problem) {
  const DeviceProperties& device = queue.device().properties();
  const DType type = problem.sum_type;
  const std::int64_t processors = std::max(device.processors, 2U);
  const auto depth = static_cast<std::int64_t>(depth_bytes / element_bytes(problem.a.type()));

  Tile best{};
  std::optional<Cut> cut;
  double least = std::numeric_limits<double>::infinity();
  for (const Tile& tile : {Tile{type, 2, 256, 1}, Tile{type, 2, 256, 2}, Tile{type, 2, 128, 1}, Tile{type, 2, 128, 2},
                           Tile{type, 2, 64, 1}, Tile{type, 1, 128, 1}, Tile{type, 1, 64, 1}}) {
    if ((tile.columns > 128 && needs_promotion(problem.a.type())) || (tile.cubes > 1 && problem.b.image)) continue;
    const Cut whole(problem, std::int64_t{tile.rows()} * tile.cubes, tile.columns, 1, depth);
    const std::int64_t most = std::min(processors / tile.cubes / whole.count, problem.k / depth / 4);
    for (const Cut& each : {whole, most > 1 ? Cut(problem, whole.rows, whole.columns, most, depth) : whole}) {
      if (const double time = cycles(problem, tile, each, processors); time < least) {
        least = time;
        best = tile;
        cut = each;
      }
    }
  }
  // A little is left for barriers, and for aligning the tiles.
  const std::size_t room = device.max_shared_bytes - Outlet::bytes(type, best.groups * 4, best.columns) - 2048;
  best.stages = std::min<unsigned>(room / depth_bytes / (best.rows() + best.columns), 8);

  const auto run = [&](const Result& result) {
    const Grid grid{std::min(cut->count, processors / best.cubes) * best.cubes, (best.groups + 1) * group_units};
    launch<warpgroup_tiles>(queue, grid, mapped(problem.a, problem.batches, best.rows()),
                            mapped(problem.b, problem.batches, best.columns / best.cubes), Outlet::sink(result),
                            Pieces(problem, *cut), best);
  };
  run_cut(queue, problem, *cut, std::ref(run));
}

}  // namespace cubist::ops::product
