#include "backends/backend.hpp"

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/host.hpp"
#include "backends/cpu/program.hpp"
#include "support/fail.hpp"
#include "support/parallel_copy.hpp"

namespace cubist::backends {
namespace cpu {
namespace {

using targets::llvm::Isa;

/// As much as any GPU has, so that every GPU's kernel runs here.
constexpr std::size_t max_shared_bytes = std::size_t{256} << 10;

std::byte* pointer(Address address) { return reinterpret_cast<std::byte*>(address); }

void repeat(std::byte* to, std::span<const std::byte> pattern, std::size_t count) {
  const std::size_t bytes = pattern.size() * count;
  if (std::ranges::all_of(pattern, [&](std::byte byte) { return byte == pattern[0]; })) {
    std::memset(to, static_cast<int>(pattern[0]), bytes);
    return;
  }
  // Copies double until they are long enough to be fast, and then come from the part that is in the cache.
  constexpr std::size_t long_enough = 8192;
  std::memcpy(to, pattern.data(), pattern.size());
  std::size_t run = pattern.size();
  for (std::size_t done = run; done < bytes;) {
    std::memcpy(to + done, to, std::min(run, bytes - done));
    done += run;
    if (run < long_enough) run = done;
  }
}

/// Each call does its work before it returns.
class CpuStream final : public Stream {
public:
  void launch(const Program& program, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    static_cast<const CpuProgram&>(program).launch(cubes, arguments.data());
  }
  void write(Address to, const void* from, std::size_t bytes) override { parallel_copy(pointer(to), from, bytes); }
  void read(void* to, Address from, std::size_t bytes) override { parallel_copy(to, pointer(from), bytes); }
  void copy(Address to, Address from, std::size_t bytes) override { parallel_copy(pointer(to), pointer(from), bytes); }
  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    split_array(count, pattern.size(), [&](std::size_t first, std::size_t part) {
      repeat(pointer(to) + first * pattern.size(), pattern, part);
    });
  }
  void wait() override {}
  void* native() const override { return nullptr; }
};

DeviceFeatures features(Isa isa) {
  using enum DType;
  DeviceFeatures found{.atomic_add = {I8, I16, I32, I64, U8, U16, U32, U64}};
  found.arithmetic = found.atomic_add;
  for (const DType type : {Flex32, F32, F64}) found.arithmetic.insert(type);
  if (isa >= Isa::Avx2) found.conversion = {F16};
  return found;
}

class CpuDriver final : public Driver {
public:
  explicit CpuDriver(Isa isa) : isa_(isa) {
    properties_.description = fmt::format("{} (LLVM {})", processor_name(), jit_.llvm_version());
    properties_.target = fmt::format("llvm:{}", name(isa));
    properties_.processors = static_cast<unsigned>(tbb::info::default_concurrency());
    properties_.load_bytes = register_bytes(isa);
    properties_.max_shared_bytes = max_shared_bytes;
    properties_.memory_bytes = physical_memory();
    properties_.cache_bytes = last_cache_bytes();
    properties_.features = features(isa);
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override {
    return targets::llvm::translate(module, isa_, jit_.is_profiled());
  }
  targets::Code assemble(targets::Code code) override { return jit_.assemble(std::move(code)); }
  std::unique_ptr<Program> load(const targets::Code& code) override {
    return std::make_unique<CpuProgram>(jit_.assemble(code));
  }
  // The code is tuned for its instruction set, and not for this processor.
  std::string version() const override {
    return fmt::format("LLVM {}{}", jit_.llvm_version(), jit_.is_profiled() ? " with lines" : "");
  }

  Address allocate(std::size_t bytes) override { return reinterpret_cast<Address>(allocate_memory(bytes)); }
  void release(Address address) noexcept override { release_memory(pointer(address)); }
  void adopt(Address, std::size_t) override {}

  std::unique_ptr<Stream> create_stream() override { return std::make_unique<CpuStream>(); }
  std::unique_ptr<Stream> borrow_stream(void*) override {
    fail("the cpu device has no streams to borrow; use Queue(device)");
  }

private:
  Isa isa_;
  Jit& jit_ = Jit::instance();
  DeviceProperties properties_;
};

unsigned count_devices() {
  choose_isa();
  Jit::instance();
  return 1;
}

}  // namespace

std::unique_ptr<Driver> open_driver(Isa isa) { return std::make_unique<CpuDriver>(isa); }

}  // namespace cpu

Backend cpu_backend() {
  return {"cpu", true, cpu::count_devices, [](unsigned) { return cpu::open_driver(cpu::choose_isa()); }};
}

}  // namespace cubist::backends
