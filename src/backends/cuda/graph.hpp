#pragma once

#include "backends/backend.hpp"
#include "backends/cuda/api.hpp"

namespace cubist::backends::cuda {

class CudaGraph final : public Graph {
public:
  explicit CudaGraph(ContextHandle context) : context_(context) {}
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph() override;

  /// Replays that are already queued keep the work that they had.
  void record(FunctionRef<void(Stream&)> work);
  /// The context is current.
  void launch(StreamHandle stream) const { check(api().launch_executable(executable_, stream), "replay a graph"); }

private:
  ContextHandle context_;
  ExecutableHandle executable_ = nullptr;
};

/// Waits for every stream of the current context. That would spoil a graph that is being recorded, so it takes turns
/// with `CudaGraph::record`.
void finish_all_work() noexcept;

}  // namespace cubist::backends::cuda
