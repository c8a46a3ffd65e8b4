// All that the runtime knows of a backend.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

#include <cubist/device.hpp>

#include "support/function_ref.hpp"
#include "targets/code.hpp"

namespace cubist::ir {
class Module;
}

namespace cubist::backends {

/// A place in a device's memory. Adding a number of bytes gives a later place in the same allocation.
using Address = std::uint64_t;

/// A loaded kernel. Any thread may launch it.
class Program {
public:
  virtual ~Program() = default;
};

/// A point in a stream. This base class is for work that was done by the time it was made.
class Event {
public:
  virtual ~Event() = default;

  virtual bool ready() const { return true; }
  virtual void wait() const {}
  /// Both are ready, timed, and of one device.
  virtual double seconds_since(const Event& earlier) const {
    return std::chrono::duration<double>(made_ - earlier.made_).count();
  }

private:
  std::chrono::steady_clock::time_point made_ = std::chrono::steady_clock::now();
};

/// Work that the driver has recorded.
class Graph {
public:
  virtual ~Graph() = default;
};

/// Work that runs in order. The runtime has checked the arguments, and sends nothing empty. Failures are DeviceErrors.
/// The defaults suit a device whose calls do their work before they return.
class Stream {
public:
  virtual ~Stream() = default;

  /// `arguments` has a slot for each parameter of the kernel: an Address, or a scalar's bits, zero-extended.
  virtual void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) = 0;
  /// `from` may be reused once this returns.
  virtual void write(Address to, const void* from, std::size_t bytes) = 0;
  /// Waits.
  virtual void read(void* to, Address from, std::size_t bytes) = 0;
  /// The ranges do not overlap.
  virtual void copy(Address to, Address from, std::size_t bytes) = 0;
  /// Writes `count` copies of `pattern`, which has any size.
  virtual void fill(Address to, std::span<const std::byte> pattern, std::size_t count) = 0;
  virtual void wait() = 0;
  virtual void* native() const = 0;

  /// As `write` and `read`, but for pinned memory, which stays in use until the stream has passed the copy.
  virtual void start_write(Address to, const void* from, std::size_t bytes) { write(to, from, bytes); }
  virtual void start_read(void* to, Address from, std::size_t bytes) { read(to, from, bytes); }

  virtual std::unique_ptr<Event> record(bool /*timed*/) { return std::make_unique<Event>(); }
  /// Makes later work wait for an event of this device.
  virtual void wait_for(const Event& /*event*/) {}
  /// Whether all work so far is done.
  virtual bool is_idle() { return true; }
  /// Whether the library that owns the stream is recording it into a graph, so that work is not run.
  virtual bool is_captured() { return false; }
  virtual void replay(const Graph& /*graph*/) {}
};

/// One open device. Thread-safe. It is never destroyed, so statics may hold buffers and queues at exit.
class Driver {
public:
  virtual ~Driver() = default;

  virtual const DeviceProperties& properties() const = 0;

  /// Compiles a module that `passes::define` has been through. The module is used up.
  virtual targets::Code translate(ir::Module& module) = 0;
  /// Makes translated code ready to load: the form that is cached on disk.
  virtual targets::Code assemble(targets::Code code) { return code; }
  virtual std::unique_ptr<Program> load(const targets::Code& code) = 0;
  /// All that assembled code depends on, besides the module, the target and cubist itself.
  virtual std::string version() const { return {}; }

  /// At least 64-byte aligned. Throws an OutOfMemory with the size if there is no room.
  virtual Address allocate(std::size_t bytes) = 0;
  /// Queued work may still use the memory.
  virtual void release(Address address) noexcept = 0;
  /// Called for a range of another library's memory; throws an Error if the device cannot use it.
  virtual void adopt(Address address, std::size_t bytes) = 0;

  /// Host memory that transfers need not stage.
  virtual std::shared_ptr<void> allocate_pinned(std::size_t bytes);
  virtual bool is_pinned(const void* /*memory*/) const { return true; }

  /// With the `graphs` feature: records what `work` sends to its stream, into `graph` if that is not null.
  virtual void record_graph(std::unique_ptr<Graph>& /*graph*/, FunctionRef<void(Stream&)> /*work*/) {}

  virtual std::unique_ptr<Stream> create_stream() = 0;
  /// Wraps another library's stream, or throws an Error if the backend has none.
  virtual std::unique_ptr<Stream> borrow_stream(void* native) = 0;

  /// Whether the device looks for mistakes. Then a kernel is traced again at each launch, to find host state that its
  /// key misses, and memory is never reused, so that it is seen to be uninitialised.
  virtual bool retraces() const { return false; }
};

struct Backend {
  std::string_view name;
  /// Whether `Device::open()` may choose it unasked.
  bool automatic;
  /// How many devices there are: at least one, or it throws a DeviceError with the reason.
  unsigned (*count)();
  std::unique_ptr<Driver> (*open)(unsigned index);
  /// Whether a device only imitates a GPU, on the CPU. `Device::open()` passes over those, which come last.
  bool (*is_software)(unsigned index) = nullptr;
};

Backend cuda_backend();
Backend hip_backend();
Backend vulkan_backend();
Backend webgpu_backend();
Backend cpu_backend();
Backend check_backend();

/// Every backend, fastest first.
std::span<const Backend> all();

}  // namespace cubist::backends
