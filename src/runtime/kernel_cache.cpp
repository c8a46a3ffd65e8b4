#include <cubist/detail/kernel_cache.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>
#include <utility>

#include "ir/fingerprint.hpp"
#include "ir/verify.hpp"
#include "passes/indirect_grid.hpp"
#include "passes/passes.hpp"
#include "runtime/capture.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

/// The part of a key that every kernel has.
struct Setting {
  const DeviceState* device;
  Dim3 units;
  bool wide_index;
  bool indirect;
  Placement placement;
  bool operator==(const Setting&) const = default;
};

struct Variant {
  Setting setting;
  std::string comptime;
  Variant* next;

  std::mutex compiling;
  /// Set once `kernel` is. A variant that failed to compile is tried again, and so fails again, at each launch.
  std::atomic<bool> ready = false;
  std::shared_ptr<const CompiledKernel> kernel;
  /// Whether the kernel of an indirect launch reads its own cube counts, from one more parameter.
  bool reads_counts = false;
  ir::Fingerprint traced;
};

/// This many values of one argument are taken for a mistake.
constexpr unsigned suspicious_variants = 32;

constexpr std::uint64_t narrow_limit = std::uint64_t{1} << 31;

}  // namespace

/// Variants are only ever added, at the head of a chain, so readers need no lock.
struct KernelCache::Table {
  ~Table() {
    for (const auto& chain : chains) {
      for (const Variant* variant = chain.load(); variant;) delete std::exchange(variant, variant->next);
    }
  }

  std::array<std::atomic<Variant*>, 64> chains{};
  std::mutex adding;
  const Variant* newest = nullptr;
  /// How often each argument was the first to differ from the variant before.
  std::array<unsigned, 256> changes{};
  bool warned = false;
};

/// One call of `launch` or `prepare`.
class Launch {
public:
  Launch(KernelCache& cache, const Queue& queue, const Grid& grid, const LaunchRecord& record, KernelSource source)
      : handle_(queue), queue_(queue.state()), grid_(grid), record_(record), source_(source), table_(table_of(cache)) {
    if (record.slot_count_ > LaunchRecord::max_slots) {
      fail("a launch may pass {} scalars, with two for each buffer, but this has {}", LaunchRecord::max_slots,
           record.slot_count_);
    }
    units_ = check_grid(queue_.device, grid.cubes, grid.units);
    for (const BufferUse& buffer : buffers()) {
      if (buffer.memory->device == &queue_.device) continue;
      queue_.device.require_own(*buffer.memory, fmt::format("argument {}", buffer.argument));
    }
    const bool indirect = grid.counts.bytes > 0;
    if (indirect) queue_.device.require_own(grid.counts, "the grid's counts");
    // An indirect grid may turn out to have any size.
    const bool wide_index = indirect || (units_ | record.index_bits_) >= narrow_limit;
    setting_ = {&queue_.device, grid.units, wide_index, indirect, placement_of(buffers())};
  }

  const Variant& prepare() {
    const std::string_view comptime =
        record_.long_key_.empty() ? std::string_view(record_.key_, record_.key_size_) : record_.long_key_;
    const std::size_t hash =
        (comptime.empty() ? 0 : std::hash<std::string_view>{}(comptime)) + grid_.units.count() / 32;
    std::atomic<Variant*>& chain = table_.chains[hash % table_.chains.size()];
    Variant* variant = find(chain, comptime);
    if (!variant) variant = &add(chain, comptime);
    if (!variant->ready.load(std::memory_order_acquire)) {
      compile(*variant);
    } else if (variant->traced != ir::Fingerprint{}) {
      retrace(*variant);
    }
    return *variant;
  }

  void run() {
    const Variant& variant = prepare();
    if (units_ == 0) return;
    Capture* capture = Capture::of(queue_);
    if (capture || setting_.indirect) [[unlikely]] {
      Step step = as_step(variant);
      return capture ? capture->add(std::move(step)) : step.run(queue_);
    }
    const Submission submission(*queue_.timeline, buffers());
    variant.kernel->launch(queue_, grid_.cubes, slots());
  }

private:
  static KernelCache::Table& table_of(KernelCache& cache) {
    KernelCache::Table* table = cache.table_.load(std::memory_order_acquire);
    if (table) return *table;
    auto fresh = std::make_unique<KernelCache::Table>();
    return cache.table_.compare_exchange_strong(table, fresh.get()) ? *fresh.release() : *table;
  }

  std::span<const BufferUse> buffers() const { return {record_.buffers_, record_.buffer_count_}; }
  std::span<const std::uint64_t> slots() const { return {record_.slots_, record_.slot_count_}; }

  Step as_step(const Variant& variant) const {
    Step step = Step::launch(variant.kernel, grid_, slots(), buffers(), setting_.placement);
    if (!setting_.indirect) return step;
    if (!variant.reads_counts) {
      step.count_on_host(grid_.counts);
      return step;
    }
    Buffer<std::uint32_t> counts(grid_.counts);
    const auto writes_counts = [&](const BufferUse& use) { return use.writable && overlap(*use.memory, grid_.counts); };
    if (std::any_of(buffers().begin(), buffers().end(), writes_counts)) {
      // Cubes that start late must not see what the early ones wrote.
      const Buffer<std::uint32_t> snapshot = handle_.empty<std::uint32_t>(counts.size());
      handle_.copy(counts, snapshot);
      counts = snapshot;
    }
    step.count_on_device(counts.memory(), passes::resident_cubes(queue_.device.properties, grid_.units));
    return step;
  }

  Variant* find(const std::atomic<Variant*>& chain, std::string_view comptime) const {
    Variant* variant = chain.load(std::memory_order_acquire);
    while (variant && (variant->setting != setting_ || variant->comptime != comptime)) variant = variant->next;
    return variant;
  }

  Variant& add(std::atomic<Variant*>& chain, std::string_view comptime) {
    const std::scoped_lock lock(table_.adding);
    if (Variant* added_meanwhile = find(chain, comptime)) return *added_meanwhile;
    auto* variant = new Variant{setting_, std::string(comptime), chain.load()};
    chain.store(variant, std::memory_order_release);
    if (const Variant* before = std::exchange(table_.newest, variant)) blame_argument(before->comptime, comptime);
    return *variant;
  }

  void blame_argument(std::string_view before, std::string_view now) {
    const std::size_t same = std::mismatch(now.begin(), now.end(), before.begin(), before.end()).first - now.begin();
    if (same == now.size()) return;
    const auto argument = record_.long_key_.empty() ? record_.key_arguments_[same]
                                                    : static_cast<unsigned char>(record_.long_key_arguments_[same]);
    if (++table_.changes[argument] == suspicious_variants && !std::exchange(table_.warned, true)) blamed_ = argument;
  }

  void trace(ir::Module& module) const {
    const DeviceProperties& properties = queue_.device.properties;
    module.facts = {grid_.units, properties.plane_size, setting_.wide_index, setting_.placement.overlap,
                    setting_.placement.aligned};
    source_.trace(source_.context, module, properties);
    if (!queue_.device.driver->retraces() && !setting_.indirect) return;
    ir::verify(module);
    passes::canonicalize(module);
  }

  void compile(Variant& variant) const {
    const std::scoped_lock lock(variant.compiling);
    if (variant.ready) return;
    ir::Module module;
    trace(module);
    // The library's own kernels are meant to have a variant for each type and expression.
    if (blamed_ && !module.kernel().name.starts_with("ops::")) {
      fmt::print(stderr,
                 "cubist: {} has been compiled for over {} values of argument {}. A plain number there is comptime; "
                 "declare it as U32, F32 or the like to pass it at run time.\n",
                 module.kernel().name, suspicious_variants, *blamed_);
    }
    if (queue_.device.driver->retraces()) variant.traced = ir::fingerprint(module);
    variant.reads_counts =
        setting_.indirect && queue_.device.properties.features.asynchronous && passes::read_grid_from_buffer(module);
    variant.kernel = std::make_shared<CompiledKernel>(queue_.device, module);
    variant.ready.store(true, std::memory_order_release);
  }

  void retrace(const Variant& variant) const {
    ir::Module module;
    trace(module);
    if (ir::fingerprint(module) == variant.traced) return;
    fail_at(module.kernel().body().first->location,
            "{} traces differently than it did for the same arguments, so other devices would run a stale kernel. It "
            "depends on a global or a captured reference that changed; pass that as an argument",
            module.kernel().name);
  }

  const Queue& handle_;
  QueueState& queue_;
  const Grid& grid_;
  const LaunchRecord& record_;
  KernelSource source_;
  KernelCache::Table& table_;
  Setting setting_{};
  std::uint64_t units_ = 0;
  std::optional<unsigned> blamed_;
};

void LaunchRecord::add_long_key(const void* bytes, std::size_t size) {
  if (long_key_.empty()) {
    long_key_.assign(key_, key_size_);
    long_key_arguments_.assign(key_arguments_, key_arguments_ + key_size_);
    key_size_ = sizeof key_;
  }
  long_key_ += static_cast<char>(argument_);
  long_key_.append(static_cast<const char*>(bytes), size);
  long_key_arguments_.resize(long_key_.size(), static_cast<char>(argument_));
}

void KernelCache::launch(const Queue& queue, const Grid& grid, const LaunchRecord& record, KernelSource source) {
  Launch(*this, queue, grid, record, source).run();
}

void KernelCache::prepare(const Queue& queue, const Grid& grid, const LaunchRecord& record, KernelSource source) {
  Launch(*this, queue, grid, record, source).prepare();
}

void KernelCache::clear() { delete table_.exchange(nullptr); }

}  // namespace cubist::detail
