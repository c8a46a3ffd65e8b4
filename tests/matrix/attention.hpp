// Attention in which a warpgroup's softmax overlaps its products, and two warpgroups take turns at the tensor cores. It
// has the shape that the fastest such kernels have, and shows that the assembler keeps that.
#pragma once

#include <cubist/cubist.hpp>
#include <cubist/tiles.hpp>

namespace cubist::test {

/// The tensors are [heads, positions, size], with positions in multiples of 128. `scale` includes log2(e).
inline void attention(TensorMap queries, TensorMap keys, TensorMap values, TensorMap results, F32 scale,
                      unsigned size) {
  constexpr unsigned block = 128;
  const SharedTile q(queries.type(), block, size);
  const SharedTile k(keys.type(), block, size, 2);
  const SharedTile v(values.type(), block, size, 2);
  Pipeline q_ring(1, 8);
  Pipeline k_ring(2, 8);
  Pipeline v_ring(2, 8);
  const U32 steps = cast<unsigned>(keys.shape(1)) / block;
  const Index head = cube_pos(Axis::Y);
  const Index first = cube_pos(Axis::X) * block;
  const U32 group = warpgroup_pos();

  if_ (group == 2) {
    set_registers(24);
    if_ (unit_pos() % 128 != 0) return;
    q.load(queries, {head, first, 0}, q_ring.acquire(q.bytes()).filled);
    for (const U32& step : range(steps)) {
      const auto key = k_ring.acquire(k.bytes());
      k.stage(key.index).load(keys, {head, step * block, 0}, key.filled);
      const auto value = v_ring.acquire(v.bytes());
      v.stage(value.index).load(values, {head, step * block, 0}, value.filled);
    }
    return;
  }

  set_registers(240);
  const SharedTile own = q.stage(q_ring.wait()).part(group * 64, 0, 64, size);
  Accumulator scores(DType::F32, block);
  Accumulator sums(DType::F32, size);
  AnyVec greatest = splat<float>(-INFINITY, 2);
  AnyVec total = splat<float>(0, 2);
  AnyVec correction = total;
  const auto softmax = [&] {
    const Matrix raw = scores.get();
    const AnyVec before = greatest;
    greatest = max(before, raw.reduce_rows([](const AnyVec& a, const AnyVec& b) { return max(a, b); }) * scale);
    const auto approximately = fast_math();
    correction = exp2(before - greatest);
    const Matrix weights =
        raw.map_rows(greatest, [&](const AnyVec& x, const AnyVec& top) { return exp2(x * scale - top); });
    total = total * correction + weights.reduce_rows(std::plus<>());
    return weights;
  };

  multiply(scores, own, k.stage(k_ring.wait()).transposed(), false);
  async_wait(AsyncWork::Products);
  k_ring.release();
  Matrix weights = softmax().cast(values.type()).as_a();
  if_ (group == 1) arrive_units(3, 256);
  for ([[maybe_unused]] const U32& step : range(steps - 1)) {
    const U32 key = k_ring.wait();
    sync_units(3 + group, 256);
    multiply(scores, own, k.stage(key).transposed(), false);
    multiply(sums, weights, v.stage(v_ring.wait()));
    arrive_units(4 - group, 256);
    async_wait(AsyncWork::Products, 1);
    k_ring.release();
    const Matrix next = softmax();
    async_wait(AsyncWork::Products);
    v_ring.release();
    weights = next.cast(values.type()).as_a();
    sums.set(sums.get().map_rows(correction, std::multiplies<>()));
  }
  if_ (group == 0) sync_units(3, 256);
  multiply(sums, weights, v.stage(v_ring.wait()));
  async_wait(AsyncWork::Products);

  sync_units(1 + group, 128);
  own.part(plane_pos() % 4 * 16, 0, 16, size).write(sums.get().map_rows(1 / total, std::multiplies<>()).cast(q.type()));
  async_fence();
  sync_units(1 + group, 128);
  if_ (unit_pos() % 128 != 0) return;
  own.store(results, {head, first + group * 64, 0});
  async_commit(AsyncWork::Stores);
  async_wait(AsyncWork::StoreReads);
}

}  // namespace cubist::test
