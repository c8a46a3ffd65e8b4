#include "backends/cuda_like/graph.hpp"

#include <mutex>
#include <utility>

#include "backends/cuda_like/stream.hpp"

namespace cubist::backends::cuda_like {
namespace {

constexpr std::string_view recording = "record a graph";

std::mutex capture_mutex;

using OwnedGraph = std::unique_ptr<OpaqueGraph, Result (*)(GraphHandle)>;

OwnedGraph capture(Context context, FunctionRef<void(Stream&)> work) {
  const Api& api = context.api;
  const std::unique_ptr<Stream> stream = create_stream(context);
  auto* const handle = static_cast<StreamHandle>(stream->native());
  const std::scoped_lock lock(capture_mutex);
  api.check(api.begin_capture(handle, CaptureMode::Relaxed), recording);
  std::exception_ptr failure;
  try {
    work(*stream);
  } catch (...) {
    failure = std::current_exception();
  }
  GraphHandle captured = nullptr;
  const Result result = api.end_capture(handle, &captured);
  OwnedGraph graph(captured, api.destroy_graph);
  if (failure) std::rethrow_exception(failure);
  api.check(result, recording);
  return graph;
}

}  // namespace

/// The driver lets queued replays finish.
GpuGraph::~GpuGraph() {
  const OutsideCapture scope(context_);
  if (executable_) api_.destroy_executable(executable_);
}

void GpuGraph::record(FunctionRef<void(Stream&)> work) {
  const OutsideCapture scope(context_);
  const OwnedGraph graph = capture(context_, work);
  if (executable_ && api_.update(executable_, graph.get())) return;
  ExecutableHandle fresh = nullptr;
  api_.check(api_.instantiate(&fresh, graph.get(), 0), recording);
  if (const ExecutableHandle old = std::exchange(executable_, fresh)) api_.destroy_executable(old);
}

void finish_all_work(const Api& api) noexcept {
  const std::scoped_lock lock(capture_mutex);
  api.synchronize_context();
}

}  // namespace cubist::backends::cuda_like
