// Which way each run of a function goes.
//
// The usual run takes each `else` and skips each loop. Later runs take every arm that is still unknown, and each loop
// for one trip and then three; only one loop of a nest repeats in a run, so the work stays near linear.
//
// Where the arms of a branch go on in different places, one of them jumps. But a host flag that an earlier arm set
// could fake that, so each such arm is confirmed in a clean run: one that was the usual run until it got there.
//
// A few random runs then look for host state that shows only after more trips, or in other combinations of arms.
#pragma once

#include "lang/tree.hpp"

namespace cubist::lang {

/// How much the random runs may cost.
enum class Effort : std::uint8_t { Quick, Thorough };

class Explorer {
public:
  explicit Explorer(Effort effort) : effort_(effort) {}

  /// Plans the next run, given the tree so far and its size. Returns false when no more are needed.
  bool begin_run(Block& root, std::size_t node_count);
  /// Whether the run was meant to reach something new.
  bool is_exploring() const { return exploring_; }
  bool is_clean() const { return clean_; }

  /// `repeating` says that an enclosing loop runs several trips.
  std::size_t choose_arm(const Node& choice, bool repeating);
  /// `depth` counts the enclosing loops.
  unsigned choose_trips(Node& loop, unsigned depth);

  /// The run has come out of an unusual arm or a loop's body. `jumped` is false only for an arm that it fell out of.
  void note_detour(bool jumped);

private:
  void survey(Block& block, unsigned depth);
  bool wants(const Block& block) const { return block.unexplored || (block.unconfirmed && clean_); }
  std::size_t choose_at_random(const Node& choice);
  std::size_t random(std::size_t limit);

  Effort effort_;
  std::size_t runs_ = 0;
  bool exploring_ = true;
  bool clean_ = true;

  std::size_t choices_ = 0;
  unsigned loop_depth_ = 0;

  unsigned random_runs_ = 0;
  unsigned long_trips_ = 0;
  std::uint64_t seed_ = 0x9e3779b97f4a7c15;
};

}  // namespace cubist::lang
