// Loads that run ahead of their use.
#include <cubist/tiles.hpp>

#include <cubist/lang/control.hpp>
#include <cubist/lang/units.hpp>

#include "support/fail.hpp"

namespace cubist {

void pipelined(unsigned stages, const U32& steps, const std::function<void(U32, U32)>& fetch,
               const std::function<void(U32, U32)>& use, Location where) {
  if (stages < 2) fail_at(where, "pipelined needs at least 2 stages, not {}", stages);
  const bool in_background = device_properties(where).features.async_copies;
  const auto start = [&](const U32& step) {
    if_ (step < steps) fetch(step % stages, step);
    if (in_background) async_commit(AsyncWork::Copies, where);
  };
  for (const U32& step : range(U32(stages - 1), where)) start(step);
  for (const U32& step : range(steps, where).never_unroll()) {
    if (in_background) async_wait(AsyncWork::Copies, stages - 2, where);
    sync_cube(where);
    start(step + (stages - 1));
    use(step % stages, step);
  }
  sync_cube(where);
}

Pipeline::Pipeline(unsigned stages, unsigned planes, unsigned cubes, Location where)
    : stages_(stages), cubes_(cubes), filled_(stages, {1, where}), freed_(stages, {planes * cubes, where}) {}

Pipeline::Pipeline(unsigned stages, unsigned planes, Location where) : Pipeline(stages, planes, 1, where) {}

Pipeline::Pipeline(unsigned stages, unsigned planes, const Cluster& cluster, Location where)
    : Pipeline(stages, planes, cluster.size(), where) {
  cluster.sync(where);
}

Pipeline::Stage Pipeline::acquire(lang::Operand<U32> bytes) {
  const U32 index = acquired_ % stages_;
  const U32 parity_before = acquired_ / stages_ % 2 ^ 1;
  ++acquired_;
  freed_[index].wait({parity_before, bytes.where});
  filled_[index].arrive_expecting(bytes);
  return {index, filled_[index]};
}

U32 Pipeline::wait(Location where) {
  const U32 index = started_ % stages_;
  const U32 parity = started_ / stages_ % 2;
  ++started_;
  filled_[index].wait({parity, where});
  return index;
}

void Pipeline::release(Location where) {
  const Barrier freed = freed_[released_++ % stages_];
  sync_plane(where);
  const U32 lane = lane_pos(where);
  if_ (lane < cubes_) cubes_ == 1 ? void(freed.arrive(where)) : freed.arrive_at({lane, where});
}

void Pipeline::skip(const U32& count) {
  started_ += count;
  released_ += count;
}

}  // namespace cubist
