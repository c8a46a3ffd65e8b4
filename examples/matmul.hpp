// A bf16 matrix product on Hopper's tensor cores, written with the tile layer.
//
// A cube stays on its processor, and works through tiles of C. One of its units loads tiles of A and B a few steps
// ahead, while two warpgroups multiply them. Cubes come in pairs, one above the other in C, which share their loads of
// B.
#pragma once

#include <cubist/cubist.hpp>
#include <cubist/tiles.hpp>

namespace cubist::examples {

constexpr unsigned tile_rows = 128, tile_columns = 256, depth = 64, stages = 4;
/// Results leave through shared memory, this many columns at a time.
constexpr unsigned piece = 64;
/// The pairs that run together cover a band of this many tiles down, so that what they load fits the cache.
constexpr unsigned band = 8;

/// Calls `work(row, column)` for each tile of C that is this cube's.
void for_each_tile(const TensorMap& c, const Cluster& pair, auto work) {
  const U32 down = cast<unsigned>(c.shape(0) + (2 * tile_rows - 1)) / (2 * tile_rows);
  const U32 across = cast<unsigned>(c.shape(1) + (tile_columns - 1)) / tile_columns;
  for (const U32& tile : range(cast<unsigned>(cube_pos()) / 2, down * across, cast<unsigned>(cube_count()) / 2)) {
    const U32 top = tile / (band * across) * band;
    const U32 within = tile - top * across;
    const U32 height = min(down - top, band);
    work(((top + within % height) * 2 + pair.pos()) * tile_rows, within / height * tile_columns);
  }
}

inline void matmul_kernel(TensorMap a, TensorMap b, TensorMap c) {
  const Cluster pair(2);
  const SharedTile left(a.type(), tile_rows, depth, stages);
  const SharedTile right(b.type(), depth, tile_columns, stages);
  const SharedTile results(c.type(), tile_rows, piece, 2);
  Pipeline pipeline(stages, 8, pair);
  const U32 steps = cast<unsigned>(a.shape(1) + (depth - 1)) / depth;
  const U32 group = warpgroup_pos();
  const Bool leads = unit_pos() % 128 == 0;

  const auto load = [&](U32 row, U32 column) {
    const U32 half = pair.pos() * (tile_columns / 2);
    for (const U32& step : range(steps)) {
      const auto [stage, filled] = pipeline.acquire(left.bytes() + right.bytes());
      left.stage(stage).load(a, {row, step * depth}, filled);
      right.stage(stage).part(0, half, depth, tile_columns / 2).multicast(b, {step * depth, column + half}, filled, 3);
    }
  };

  const auto compute = [&](U32 row, U32 column) {
    Accumulator sums(DType::F32, tile_columns);
    for (const U32& step : range(steps)) {
      const U32 stage = pipeline.wait();
      multiply(sums, left.stage(stage).part(group * 64, 0, 64, depth), right.stage(stage));
      async_wait(AsyncWork::Products, 1);  // The step before is done, while this one runs.
      if_ (step > 0) pipeline.release();
    }
    async_wait(AsyncWork::Products);
    pipeline.release();

    const Matrix product = sums.get().cast(c.type());
    for (unsigned first = 0; first < tile_columns; first += piece) {
      const SharedTile out = results.stage(first / piece % 2).part(group * 64, 0, 64, piece);
      if_ (leads) async_wait(AsyncWork::StoreReads, 1);
      sync_units(1 + group, 128);
      out.part(plane_pos() % 4 * 16, 0, 16, piece).write(product.part(0, first, 16, piece));
      async_fence();
      sync_units(1 + group, 128);
      if_ (leads) {
        out.store(c, {row + group * 64, column + first});
        async_commit(AsyncWork::Stores);
      }
    }
  };

  if_ (group == 2) {
    set_registers(40);
    if_ (leads) for_each_tile(c, pair, load);
  } else {
    set_registers(232);
    for_each_tile(c, pair, compute);
    if_ (leads) async_wait(AsyncWork::StoreReads);
  }
  pair.sync();
}

/// c = a * b, for row-major matrices whose rows have a multiple of 8 elements.
inline void matmul(const Queue& queue, const Tensor<bf16>& a, const Tensor<bf16>& b, const Tensor<bf16>& c) {
  const unsigned pairs = (queue.device().properties().processors + 1) / 2;
  launch<matmul_kernel>(queue, {2 * pairs, 3 * 128}, tile_map(a, tile_rows, depth), tile_map(b, depth, tile_columns),
                        tile_map(c, 64, piece, {.writable = true}));
}

}  // namespace cubist::examples
