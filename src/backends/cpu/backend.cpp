#include "backends/backend.hpp"

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/cpu.hpp"
#include "backends/cpu/host.hpp"
#include "backends/cpu/program.hpp"
#include "support/fail.hpp"
#include "support/function_ref.hpp"

namespace cubist::backends {
namespace cpu {
namespace {

using targets::llvm::Isa;

/// A thread copies or fills at least about this much.
constexpr std::size_t bytes_per_task = std::size_t{1} << 20;
/// As much as any GPU has, so that every GPU's kernel runs here.
constexpr std::size_t max_shared_bytes = std::size_t{256} << 10;

std::byte* pointer(Address address) { return reinterpret_cast<std::byte*>(address); }

/// Calls `work(first, count)` for parts of an array, on several threads if it is large.
void split(std::size_t count, std::size_t element_size, FunctionRef<void(std::size_t, std::size_t)> work) {
  const std::size_t grain = 2 * bytes_per_task / element_size + 1;
  if (count <= grain) return work(0, count);
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, count, grain),
                    [&](const tbb::blocked_range<std::size_t>& part) { work(part.begin(), part.size()); });
}

void copy_bytes(void* to, const void* from, std::size_t bytes) {
  split(bytes, 1, [&](std::size_t first, std::size_t count) {
    std::memcpy(static_cast<std::byte*>(to) + first, static_cast<const std::byte*>(from) + first, count);
  });
}

void repeat(std::byte* to, std::span<const std::byte> pattern, std::size_t count) {
  const std::size_t bytes = pattern.size() * count;
  if (std::all_of(pattern.begin(), pattern.end(), [&](std::byte byte) { return byte == pattern[0]; })) {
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
  void write(Address to, const void* from, std::size_t bytes) override { copy_bytes(pointer(to), from, bytes); }
  void read(void* to, Address from, std::size_t bytes) override { copy_bytes(to, pointer(from), bytes); }
  void copy(Address to, Address from, std::size_t bytes) override { copy_bytes(pointer(to), pointer(from), bytes); }
  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    split(count, pattern.size(),
          [&](std::size_t first, std::size_t part) { repeat(pointer(to) + first * pattern.size(), pattern, part); });
  }
  void wait() override {}
  void* native() const override { return nullptr; }
};

class CpuDriver final : public Driver {
public:
  explicit CpuDriver(Isa isa) : isa_(isa) {
    properties_.description = fmt::format("{} (LLVM {})", processor_name(), Jit::instance().llvm_version());
    properties_.target = fmt::format("llvm:{}", name(isa));
    properties_.processors = static_cast<unsigned>(tbb::info::default_concurrency());
    properties_.load_bytes = register_bytes(isa);
    properties_.max_shared_bytes = max_shared_bytes;
    properties_.memory_bytes = physical_memory();
  }

  const DeviceProperties& properties() const override { return properties_; }

  targets::Code translate(ir::Module& module) override { return targets::llvm::translate(module, isa_); }
  std::unique_ptr<Program> load(const targets::Code& code) override { return std::make_unique<CpuProgram>(code); }

  Address allocate(std::size_t bytes) override { return reinterpret_cast<Address>(allocate_memory(bytes)); }
  void release(Address address) noexcept override { release_memory(pointer(address)); }
  void adopt(Address, std::size_t) override {}

  std::unique_ptr<Stream> create_stream() override { return std::make_unique<CpuStream>(); }
  std::unique_ptr<Stream> borrow_stream(void*) override {
    fail("the cpu device has no streams to borrow; use Queue(device)");
  }

private:
  Isa isa_;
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
