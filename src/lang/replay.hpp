// Matching the runs of one function against one tree.
//
// Native `break`, `continue` and `return` record nothing: they only close blocks. So the blocks that have just closed
// are kept until the next thing happens, and that thing is where the innermost of them lands.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lang/explorer.hpp"
#include "support/function_ref.hpp"

namespace cubist::lang {

class Replay {
public:
  /// The widths that vectors which were made from scalars have turned out to need, by `Node::number`.
  using Widths = std::unordered_map<std::uint32_t, unsigned>;

  Replay(Widths& widths, Effort effort) : explorer_(effort), widths_(&widths) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;

  /// Runs `function` until all of it is recorded, or throws a KernelError. Returns null if it added to the widths, and
  /// must be recorded afresh.
  Block* record(FunctionRef<void()> function);

  /// Tells this run from every other, of any function.
  std::uint32_t run() const { return run_; }
  /// Storage that lasts until the end of the run.
  void* allocate(std::size_t size, std::size_t alignment) { return run_arena_.allocate(size, alignment); }

  /// The node for the next step: the one that earlier runs recorded here, or a new one with `blocks` empty blocks.
  Node* emit(const Step& step, std::size_t blocks = 0);
  /// Makes a Vector node wider, at the cost of recording the function afresh.
  void widen(Node& vector, unsigned width);

  /// Opens the arm that this run takes, and returns its number.
  std::size_t open_arm(Node& choice);
  unsigned choose_trips(Node& loop);
  void open(Node& owner, bool repeating = false) { open(owner.blocks[0], repeating); }
  /// Closes the innermost block. This may run in a destructor, so it never throws.
  void close();
  /// Closes the innermost block, which the run has come to the end of, and so lands there.
  void finish(std::span<Node* const> results = {});
  /// Closes a loop's body at its Test.
  void skip_body(bool after_trips);

  /// Checks that each return from a Body, or from the function if that is null, gives the same kind of thing.
  void check_result_shape(Node* body, std::string_view shape, Location where);
  /// What the function returns in this run.
  void set_results(std::vector<Node*> results) { results_ = std::move(results); }

  /// Reports a mistake at the end of the run. The run goes on, and records nothing more.
  void refuse(Location where, const std::string& message);
  /// Reports a mistake about widths at the end of the last run, since a vector may yet be widened.
  void refuse_width(Location where, const std::string& message);

private:
  struct Frame {
    Block* block;
    Node* next;  ///< What the run should record next, if earlier ones got further.
    unsigned loop_depth;
    bool repeating;
  };

  void run_once(FunctionRef<void()> function);
  void report_exception(std::string_view what) const;
  void open(Block& block, bool repeating);
  void check_stack(const Block& block) const;

  Node* make_node(const Step& step, std::size_t blocks);
  void append(Node& node);
  void check_scope(const Node& value, Location where);
  void settle(const Landing& landing);
  void land(Block& block, const Landing& landing);
  void pass_through(std::size_t outermost_loop);
  void refuse_difference(Location now, const Node* before);

  template <class T>
  std::span<T> keep(std::span<const T> items);
  std::string_view keep(std::string_view text);

  std::pmr::monotonic_buffer_resource arena_{std::size_t{16} * 1024};
  std::pmr::monotonic_buffer_resource run_arena_;
  Block root_;
  std::size_t node_count_ = 0;
  Explorer explorer_;

  Widths* widths_;
  std::uint32_t vector_count_ = 0;
  std::vector<const Node*> widened_;
  bool must_restart_ = false;

  std::uint32_t run_ = 0;
  int exceptions_ = 0;
  std::uintptr_t stack_top_ = 0;
  bool progressed_ = false;
  std::vector<Frame> open_;
  std::vector<Frame> closed_;  ///< Since the last thing happened, innermost first.
  std::vector<Node*> results_;
  Location last_construct_;

  bool broken_ = false;
  std::optional<KernelError> error_;
  std::optional<KernelError> width_error_;
  std::optional<Location> left_by_exception_;
};

}  // namespace cubist::lang
