#pragma once

#include "runtime/compiled_kernel.hpp"
#include "runtime/grid.hpp"

namespace cubist::detail {

/// A launch, a fill or a copy, with a share in all that it needs, so that it can run later.
class Step {
public:
  static Step launch(std::shared_ptr<const CompiledKernel> kernel, const Grid& grid,
                     std::span<const std::uint64_t> slots, std::span<const BufferUse> buffers, Placement placement);
  static Step fill(const Memory& to, std::span<const std::byte> pattern);
  static Step copy(const Memory& to, const Memory& from);

  /// Makes a launch indirect: it reads the counts before it is sent, or it passes them to `cubes` cubes that share
  /// them.
  void count_on_host(const Memory& counts);
  void count_on_device(const Memory& counts, const Dim3& cubes);

  /// Appends its buffers, which stay valid while the step does not move.
  void list_uses(std::vector<BufferUse>& uses) const;
  /// Whether it needs only a stream, so that a driver's graph can hold it.
  bool is_plain() const { return !counted_on_host_ && !(kernel_ && kernel_->reports()); }

  void send_plain(backends::Stream& stream) const;
  /// Inside a Submission that has its uses.
  void send(QueueState& queue) const;
  void run(QueueState& queue) const;

  /// Returns whether it used `from`. Throws an Error if it cannot use `to` instead.
  bool rebind(const Memory& from, const Memory& to);

private:
  static constexpr unsigned no_slot = ~0U;

  struct Operand {
    Memory memory;
    bool writable;
    unsigned slot;
  };

  void require_placement() const;

  std::shared_ptr<const CompiledKernel> kernel_;
  Dim3 cubes_;
  Dim3 units_;
  std::vector<std::uint64_t> slots_;
  /// What the kernel was compiled for.
  Placement placement_;
  /// A launch's buffers, and then its counts if it is indirect; or the destination, and then a copy's source.
  std::vector<Operand> operands_;
  std::size_t buffer_count_ = 0;
  bool counted_on_host_ = false;
  std::vector<std::byte> pattern_;
};

}  // namespace cubist::detail
