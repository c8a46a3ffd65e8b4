#include <cstring>
#include <mutex>

#include "backends/check/check.hpp"
#include "backends/check/machine.hpp"
#include "ir/matrix.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/expand/expand.hpp"
#include "passes/expand/matrix.hpp"
#include "support/fail.hpp"
#include "support/float_environment.hpp"

namespace cubist::backends {
namespace check {
namespace {

struct CheckProgram final : Program {
  explicit CheckProgram(std::unique_ptr<ir::Module> module) : code(std::move(module)) {}

  Bytecode code;
};

/// What a device's streams share. Work runs at once, on the calling thread, one piece at a time.
struct DeviceState {
  Options options;
  std::mutex mutex;
  Heap heap;
};

class CheckStream final : public Stream {
public:
  explicit CheckStream(DeviceState& device) : device_(device) {}

  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    const Bytecode& code = static_cast<const CheckProgram&>(program).code;
    const std::size_t expected = code.module->kernel().parameters().size();
    if (arguments.size() < expected) fail("the kernel takes {} arguments, but got {}", expected, arguments.size());
    const std::scoped_lock lock(device_.mutex);
    const DefaultFloatEnvironment environment;
    Machine(code, device_.options, device_.heap, cubes, arguments).run();
  }

  void write(Address to, const void* from, std::size_t bytes) override {
    const std::scoped_lock lock(device_.mutex);
    std::memcpy(claim(to, bytes), from, bytes);
  }

  void read(void* to, Address from, std::size_t bytes) override {
    const std::scoped_lock lock(device_.mutex);
    const Heap::Place source = find(from, bytes);
    std::memcpy(to, source.storage->data() + source.offset, bytes);
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    const std::scoped_lock lock(device_.mutex);
    const Heap::Place source = find(from, bytes);
    const Heap::Place target = find(to, bytes);
    target.storage->copy(target.offset, *source.storage, source.offset, bytes);
  }

  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    const std::scoped_lock lock(device_.mutex);
    const std::size_t bytes = pattern.size() * count;
    std::byte* data = claim(to, bytes);
    std::memcpy(data, pattern.data(), pattern.size());
    for (std::size_t done = pattern.size(); done < bytes; done *= 2) {
      std::memcpy(data + done, data, std::min(done, bytes - done));
    }
  }

  void wait() override {}
  void* native() const override { return nullptr; }

private:
  Heap::Place find(Address address, std::size_t bytes) {
    const Heap::Place place = device_.heap.find(address);
    if (!place.storage || bytes > place.storage->size() - place.offset) {
      fail<DeviceError>("the {} bytes at {:#x} are not memory of the check device", bytes, address);
    }
    return place;
  }

  /// Bytes that the caller is about to write.
  std::byte* claim(Address address, std::size_t bytes) {
    const Heap::Place place = find(address, bytes);
    place.storage->mark_written(place.offset, bytes);
    return place.storage->data() + place.offset;
  }

  DeviceState& device_;
};

class CheckDriver final : public Driver {
public:
  explicit CheckDriver(const Options& options) : device_{options} {
    properties_.description = "IR interpreter that reports races, stray indices and misused barriers";
    properties_.target = "check";
    properties_.memory_bytes = host_memory_bytes();
    // These are an H100's, so that kernels written for one can be checked.
    properties_.max_shared_bytes = std::size_t{227} * 1024;
    DeviceFeatures& features = properties_.features;
    features.async_copies = features.tensor_maps = features.clusters = features.warpgroups = true;
    using enum DType;
    features.matrix = {I8, U8, F16, BF16, TF32, F64, E4M3, E5M2};
    // The interpreter is as good at one type as at another.
    for (unsigned i = 0; i < dtype_count; ++i) {
      const ir::Type type = static_cast<DType>(i);
      if (type.is(ir::Number)) properties_.features.arithmetic.insert(type.dtype());
      if (type.is(ir::Number)) properties_.features.atomic_add.insert(type.dtype());
      if (type.is(ir::Float | ir::Minifloat) && type.size() < 4) properties_.features.conversion.insert(type.dtype());
    }
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override {
    passes::expand_matrix_ops(module, "check", [&](const ir::Op& op) {
      if (!ir::is_matrix_op(op.code)) return true;
      return module.facts.plane_size == ir::fragment_lanes && op.code != ir::Opcode::MmaScaled &&
             op.operands[0]->type.dtype() != DType::E2M1x2;
    });
    bool has_approximations = false;
    for (const ir::Function* function : module.functions) {
      ir::walk(*function, [&](const ir::Op& op) {
        if (op.code == ir::Opcode::InlinePtx) fail_at(op.location, "the check device cannot run inline PTX");
        has_approximations |= op.has(ir::Derived);
      });
    }
    if (has_approximations) passes::expand_ops(module, "check", [](const ir::Op& op) { return !op.has(ir::Derived); });
    return {.text = ir::print(module), .extension = "check.cir", .entry = "kernel", .units = module.facts.units};
  }

  std::unique_ptr<Program> load(const targets::Code& code) override {
    return std::make_unique<CheckProgram>(ir::parse(code.text, "<defined IR>"));
  }

  Address allocate(std::size_t bytes) override {
    const std::scoped_lock lock(device_.mutex);
    return device_.heap.allocate(bytes);
  }

  void release(Address address) noexcept override {
    const std::scoped_lock lock(device_.mutex);
    device_.heap.release(address);
  }

  void adopt(Address address, std::size_t bytes) override {
    const std::scoped_lock lock(device_.mutex);
    device_.heap.adopt(address, bytes);
  }

  std::unique_ptr<Stream> create_stream() override { return std::make_unique<CheckStream>(device_); }
  std::unique_ptr<Stream> borrow_stream(void* /*native*/) override {
    fail("the check device has no streams to borrow");
  }
  bool retraces() const override { return true; }

private:
  DeviceProperties properties_;
  DeviceState device_;
};

}  // namespace

std::unique_ptr<Driver> open(const Options& options) { return std::make_unique<CheckDriver>(options); }

}  // namespace check

Backend check_backend() {
  return {"check", false, [] { return 1U; }, [](unsigned /*index*/) { return check::open({}); }};
}

}  // namespace cubist::backends
