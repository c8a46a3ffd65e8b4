// Where the language meets the runtime: `launch` records its arguments, and the kernel's cache does the rest.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include <cubist/queue.hpp>

namespace cubist::ir {
class Module;
}

namespace cubist::detail {

struct BufferUse {
  const Memory* memory;
  bool writable;
  unsigned slot;  ///< Of its address, in a launch.
  unsigned argument;
};

/// The arguments of one launch, flattened. It lives on the stack, and allocates only for a very long key.
class LaunchRecord {
public:
  /// The kernel has one parameter for each slot, in order.
  static constexpr unsigned max_slots = 480;

  LaunchRecord() {}  // NOLINT(modernize-use-equals-default): `{}` must not zero the arrays

  /// Marks the start of the kernel's next argument, so that messages can name it.
  void next_argument() { ++argument_; }

  /// Two slots: the address, and the length as an Index. `memory` must outlive the record.
  void add_buffer(const Memory& memory, std::uint64_t length, bool writable) {
    if (slot_count_ + 2 <= max_slots) buffers_[buffer_count_++] = {&memory, writable, slot_count_, argument_};
    add_scalar(memory.address);
    add_index(length);
  }
  /// One slot, with the value's bits zero-extended.
  void add_scalar(std::uint64_t bits) {
    if (slot_count_ < max_slots) slots_[slot_count_] = bits;
    ++slot_count_;
  }
  /// One slot, whose value helps to choose the index width.
  void add_index(std::uint64_t value) {
    note_index(value);
    add_scalar(value);
  }
  /// Helps to choose the index width, without a slot.
  void note_index(std::uint64_t magnitude) { index_bits_ |= magnitude; }
  /// Appends to the key. Whatever decides the number or the types of the slots must be in it.
  void add_comptime(const void* bytes, std::size_t size) {
    if (key_size_ + size + 1 > sizeof key_) return add_long_key(bytes, size);
    key_[key_size_] = static_cast<char>(argument_);
    std::memcpy(key_ + key_size_ + 1, bytes, size);
    std::memset(key_arguments_ + key_size_, static_cast<int>(argument_), size + 1);
    key_size_ += size + 1;
  }

private:
  friend class Launch;

  void add_long_key(const void* bytes, std::size_t size);

  unsigned argument_ = 0;
  unsigned slot_count_ = 0;
  unsigned buffer_count_ = 0;
  std::size_t key_size_ = 0;
  std::uint64_t index_bits_ = 0;
  std::string long_key_;  ///< Takes over from `key_` once that is full.
  std::string long_key_arguments_;
  char key_[256];
  unsigned char key_arguments_[256];
  std::uint64_t slots_[max_slots];
  BufferUse buffers_[max_slots / 2];
};

/// How to trace a kernel: `trace` adds its functions to a module whose launch facts are set.
struct KernelSource {
  void (*trace)(void* context, ir::Module& module, const DeviceProperties& device);
  void* context;
};

/// The compiled variants of one kernel. Thread-safe; a hit takes no lock.
class KernelCache {
public:
  constexpr KernelCache() = default;
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;

  /// Checks the launch, compiles its variant if that is new, and enqueues it.
  void launch(const Queue& queue, const Grid& grid, const LaunchRecord& record, KernelSource source);
  /// The same without enqueuing.
  void prepare(const Queue& queue, const Grid& grid, const LaunchRecord& record, KernelSource source);
  /// Frees the variants. There is no destructor, so that a kernel's static cache still works during exit.
  void clear();

private:
  friend class Launch;
  struct Table;

  std::atomic<Table*> table_ = nullptr;
};

}  // namespace cubist::detail
