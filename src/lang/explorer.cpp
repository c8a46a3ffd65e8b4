#include "lang/explorer.hpp"

#include <algorithm>
#include <utility>

namespace cubist::lang {
namespace {

constexpr unsigned several_trips = 3;

/// A clean run confirms one jump. After this many runs, only arms that do not jump make a run unclean, so that a long
/// row of loops with a `break` each does not cost a run apiece.
constexpr std::size_t strict_runs = 256;

/// A small kernel gets more and longer random runs, since they cost it little. Runs that explored it count as spent.
unsigned random_run_count(std::size_t node_count, std::size_t spent, Effort effort) {
  const bool thorough = effort == Effort::Thorough;
  const std::size_t affordable = (thorough ? 40000 : 2400) / node_count;
  return static_cast<unsigned>(
      std::clamp<std::size_t>(affordable - std::min(affordable, spent), 3, thorough ? 40 : 12));
}
unsigned long_trip_count(std::size_t cost_of_a_trip) {
  return static_cast<unsigned>(std::clamp<std::size_t>(1200 / cost_of_a_trip, 5, 33));
}

}  // namespace

bool Explorer::begin_run(Block& root, std::size_t node_count) {
  clean_ = true;
  if (runs_++ == 0) return true;
  if (exploring_) {
    choices_ = 0;
    survey(root, 0);
    exploring_ = wants(root);
    if (exploring_) return true;
  }
  // With one branch at most, every way through has been run. Two runs still show a static that changes.
  if (choices_ < 2 && loop_depth_ == 0) return runs_ == 2;
  long_trips_ = long_trip_count(node_count * std::max(loop_depth_, 1U));
  const unsigned wanted = random_run_count(node_count, runs_ - 1 - random_runs_, effort_);
  return random_runs_++ < std::max(wanted, loop_depth_);
}

void Explorer::survey(Block& block, unsigned depth) {
  block.unexplored = !block.visited;
  block.unconfirmed = false;
  block.block_count = 1;
  for (Node* node = block.first_construct; node; node = node->next_construct) {
    const bool is_loop = node->kind == Kind::Loop;
    const bool is_choice = node->kind == Kind::Choice;
    if (is_loop) loop_depth_ = std::max(loop_depth_, depth + 1);
    if (is_choice) ++choices_;
    const bool has_jump = is_choice && !arms_agree(*node);
    for (Block& inner : node->blocks) {
      survey(inner, depth + (is_loop ? 1 : 0));
      inner.unconfirmed |= has_jump && !usual_end(inner).landed_cleanly;
      block.unexplored |= inner.unexplored || (is_loop && !node->repeated);
      block.unconfirmed |= inner.unconfirmed;
      block.block_count += inner.block_count;
    }
  }
}

std::size_t Explorer::choose_arm(const Node& choice, bool repeating) {
  if (!exploring_) return choose_at_random(choice);
  if (wants(choice.usual_arm())) return choice.number;
  const Block* chosen = &choice.usual_arm();
  for (const Block& arm : choice.blocks) {
    if (wants(arm)) return &arm - choice.blocks.data();
    // Host state is most often changed in the arm that is not the usual one.
    if (repeating && arm.stays && &arm != &choice.usual_arm()) chosen = &arm;
  }
  return chosen - choice.blocks.data();
}

std::size_t Explorer::choose_at_random(const Node& choice) {
  // An arm is as likely as it has blocks, so that deep ones are reached. One that leaves cuts the run short, so it is
  // taken rarely, and least of all if the run would end there.
  const auto weight = [&](const Block& arm) {
    const bool ends_run = !usual_end(arm).landing.node;
    return arm.block_count * (arm.stays ? 4 * std::max<std::size_t>(choices_, 2) : ends_run ? 4 : choices_);
  };
  std::size_t total = 0;
  for (const Block& arm : choice.blocks) total += weight(arm);
  std::size_t ticket = random(total);
  std::size_t arm = 0;
  for (; ticket >= weight(choice.blocks[arm]); ++arm) ticket -= weight(choice.blocks[arm]);
  return arm;
}

unsigned Explorer::choose_trips(Node& loop, unsigned depth) {
  if (!exploring_) {
    // Each level of a nest gets one long run.
    if (random_runs_ == depth + 1) return long_trips_;
    return random_runs_ > loop_depth_ && random_runs_ % loop_depth_ == depth
               ? static_cast<unsigned>(random(several_trips + 1))
               : 1;
  }
  const Block& body = loop.blocks[0];
  if (!loop.passed) return 0;
  if (body.unexplored || body.unconfirmed) return wants(body) ? 1 : 0;
  return std::exchange(loop.repeated, true) ? 0 : several_trips;
}

void Explorer::note_detour(bool jumped) {
  if (!jumped || runs_ <= strict_runs) clean_ = false;
}

std::size_t Explorer::random(std::size_t limit) {
  seed_ = seed_ * 6364136223846793005 + 1442695040888963407;
  return (seed_ >> 24) % limit;
}

}  // namespace cubist::lang
