#pragma once

#include "backends/backend.hpp"
#include "backends/cuda_like/api.hpp"

namespace cubist::backends::cuda_like {

inline constexpr std::string_view querying = "query a device";

/// All of a CUDA or HIP device but its properties and its compiler.
class GpuDriver : public Driver {
public:
  const DeviceProperties& properties() const final { return properties_; }
  std::string version() const override;

  Address allocate(std::size_t bytes) final;
  void release(Address address) noexcept final;
  void adopt(Address address, std::size_t bytes) final;
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) final;
  bool is_pinned(const void* memory) const final;

  void record_graph(std::unique_ptr<Graph>& graph, FunctionRef<void(Stream&)> work) final;
  std::unique_ptr<Stream> create_stream() final;
  std::unique_ptr<Stream> borrow_stream(void* native) final;

protected:
  GpuDriver(Context context, DeviceProperties properties) : context_(context), properties_(std::move(properties)) {}

  Context context() const { return context_; }

private:
  Context context_;
  const Api& api_ = context_.api;
  DeviceProperties properties_;
};

}  // namespace cubist::backends::cuda_like
