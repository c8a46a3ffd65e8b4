#include "backends/cuda/graph.hpp"

#include <mutex>
#include <utility>

#include "backends/cuda/stream.hpp"

namespace cubist::backends::cuda {
namespace {

constexpr std::string_view recording = "record a graph";

std::mutex capture_mutex;

using OwnedGraph = std::unique_ptr<OpaqueGraph, Result (*)(GraphHandle)>;

OwnedGraph capture(ContextHandle context, FunctionRef<void(Stream&)> work) {
  const std::unique_ptr<Stream> stream = create_stream(context);
  auto* const handle = static_cast<StreamHandle>(stream->native());
  const std::scoped_lock lock(capture_mutex);
  check(api().begin_capture(handle, CaptureMode::Relaxed), recording);
  std::exception_ptr failure;
  try {
    work(*stream);
  } catch (...) {
    failure = std::current_exception();
  }
  GraphHandle captured = nullptr;
  const Result result = api().end_capture(handle, &captured);
  OwnedGraph graph(captured, api().destroy_graph);
  if (failure) std::rethrow_exception(failure);
  check(result, recording);
  return graph;
}

}  // namespace

/// The driver lets queued replays finish.
CudaGraph::~CudaGraph() {
  const OutsideCapture scope(context_);
  if (executable_) api().destroy_executable(executable_);
}

void CudaGraph::record(FunctionRef<void(Stream&)> work) {
  const OutsideCapture scope(context_);
  const OwnedGraph graph = capture(context_, work);
  GraphUpdateReport report{};
  if (executable_ && api().update_executable(executable_, graph.get(), &report) == Result::Success) return;
  ExecutableHandle fresh = nullptr;
  check(api().instantiate(&fresh, graph.get(), 0), recording);
  if (const ExecutableHandle old = std::exchange(executable_, fresh)) api().destroy_executable(old);
}

void finish_all_work() noexcept {
  const std::scoped_lock lock(capture_mutex);
  api().synchronize_context();
}

}  // namespace cubist::backends::cuda
