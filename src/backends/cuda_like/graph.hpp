#pragma once

#include "backends/backend.hpp"
#include "backends/cuda_like/api.hpp"

namespace cubist::backends::cuda_like {

class GpuGraph final : public Graph {
public:
  explicit GpuGraph(Context context) : context_(context) {}
  GpuGraph(const GpuGraph&) = delete;
  GpuGraph& operator=(const GpuGraph&) = delete;
  ~GpuGraph() override;

  /// Replays that are already queued keep the work that they had.
  void record(FunctionRef<void(Stream&)> work);
  /// The context is current.
  void launch(StreamHandle stream) const { api_.check(api_.launch_executable(executable_, stream), "replay a graph"); }

private:
  Context context_;
  const Api& api_ = context_.api;
  ExecutableHandle executable_ = nullptr;
};

/// Waits for every stream of the current context. That would spoil a graph that is being recorded, so it takes turns
/// with `GpuGraph::record`.
void finish_all_work(const Api& api) noexcept;

}  // namespace cubist::backends::cuda_like
