#pragma once

#include <cubist/detail/tuner.hpp>

namespace cubist::tuning {

/// Stand-ins for a problem's buffers, which overlap and are aligned as the originals are.
class Copies {
public:
  /// Allocates them. `originals` must outlive this.
  Copies(const Queue& queue, const std::vector<detail::TunedBuffer>& originals);

  /// Gives them the originals' contents, and outputs garbage.
  void reset(const Queue& queue) const;
  /// Gives them the contents of other copies of the same originals.
  void assign(const Queue& queue, const Copies& other) const;

  const std::vector<detail::TunedBuffer>& buffers() const { return copies_; }

private:
  const std::vector<detail::TunedBuffer>& originals_;
  std::vector<detail::TunedBuffer> copies_;
};

}  // namespace cubist::tuning
