#include "lang/replay.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "support/fail.hpp"

namespace cubist::lang {
namespace {

constexpr std::size_t max_nodes = std::size_t{1} << 20;
/// Lowering adds a level for a loop's test, and passes add a few more.
constexpr std::size_t max_depth = ir::max_nesting - 16;
/// Half of a thread's usual stack.
constexpr std::size_t max_stack_bytes = std::size_t{4} << 20;
constexpr std::size_t none = ~std::size_t{0};

constexpr std::string_view advice =
    "Host state must not change under if_, while_ or range: use a device value such as U32 or Bool, or declare the "
    "variable inside the block. A jump under if_ can leave only a device loop or the kernel: for a host loop, use "
    "range(n).unroll(); in a helper, use returning";

template <class T>
bool same(std::span<T> a, std::span<T> b) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

bool matches(const Node& node, const Step& step) {
  return node.kind == step.kind && node.code == step.code && node.flags == step.flags &&
         (node.type == step.type || node.kind == Kind::Vector) && node.where.line == step.where.line &&
         same(node.operands, step.operands) && same(node.attributes, step.attributes) && node.text == step.text &&
         node.target == step.target && node.callee == step.callee;
}

bool belongs_to(const Block& block, Kind kind) { return block.owner && block.owner->kind == kind; }

std::uint32_t new_run() {
  static std::atomic<std::uint32_t> last = 0;
  std::uint32_t run = 0;
  while (run == 0) run = ++last;
  return run;
}

}  // namespace

Block* Replay::record(FunctionRef<void()> function) {
  exceptions_ = std::uncaught_exceptions();
  stack_top_ = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  while (explorer_.begin_run(root_, node_count_)) {
    try {
      run_once(function);
    } catch (const KernelError&) {
      if (!must_restart_ && !error_) throw;
    } catch (const std::exception& exception) {
      report_exception(exception.what());
      throw;
    }
    if (must_restart_) return nullptr;
    if (explorer_.is_exploring() && !progressed_) refuse_difference(last_construct_, nullptr);
    report_exception("it was caught in the kernel");
  }
  for (const Node* vector : widened_) {
    if (!vector->assigned) refuse_width(vector->where, "this vector's width is unclear: give it one with splat(x, n)");
  }
  if (width_error_) throw KernelError(*width_error_);
  return &root_;
}

void Replay::run_once(FunctionRef<void()> function) {
  run_ = new_run();
  run_arena_.release();
  progressed_ = false;
  last_construct_ = {};
  open(root_, false);
  function();
  finish(results_);
}

void Replay::report_exception(std::string_view what) const {
  if (error_) throw KernelError(*error_);
  if (left_by_exception_) {
    fail_at(*left_by_exception_, "an exception left this device block, which a device cannot do ({})", what);
  }
}

Node* Replay::emit(const Step& step, std::size_t blocks) {
  Frame& frame = open_.back();
  Node* node = frame.next;
  if (node && !broken_ && matches(*node, step)) {
    frame.next = node->next;
  } else {
    for (const Node* operand : step.operands) check_scope(*operand, step.where);
    if (node || frame.block->sealed) refuse_difference(step.where, node);
    node = make_node(step, blocks);
    if (!broken_) append(*node);
  }
  if (!closed_.empty()) settle({node, false});
  return node;
}

template <class T>
std::span<T> Replay::keep(std::span<const T> items) {
  if (items.empty()) return {};
  T* copies = std::pmr::polymorphic_allocator<T>(&arena_).allocate(items.size());
  std::copy(items.begin(), items.end(), copies);
  return {copies, items.size()};
}

std::string_view Replay::keep(std::string_view text) { return {keep(std::span(text)).data(), text.size()}; }

Node* Replay::make_node(const Step& step, std::size_t blocks) {
  if (++node_count_ > max_nodes) {
    fail_at(step.where,
            "the kernel has over {} steps. A host loop is unrolled, and if_ cannot end it: use while_ or range",
            max_nodes);
  }
  std::pmr::polymorphic_allocator<> allocator(&arena_);
  Node* node = new (allocator.allocate_object<Node>()) Node{step};
  node->operands = keep(step.operands);
  node->attributes = keep(step.attributes);
  node->text = keep(step.text);
  node->home = open_.back().block;
  if (blocks > 0) {
    node->blocks = {allocator.allocate_object<Block>(blocks), blocks};
    std::uninitialized_fill(node->blocks.begin(), node->blocks.end(), Block{.owner = node});
    node->number = static_cast<std::uint32_t>(blocks - 1);
  }
  if (step.kind == Kind::Vector) {
    node->number = vector_count_++;
    if (const auto width = widths_->find(node->number); width != widths_->end() && step.attributes[0] != 0) {
      node->type = step.type.with_width(width->second);
      widened_.push_back(node);
    }
  }
  return node;
}

void Replay::append(Node& node) {
  Block& block = *node.home;
  (block.last ? block.last->next : block.first) = &node;
  block.last = &node;
  if (node.blocks.empty()) return;
  (block.last_construct ? block.last_construct->next_construct : block.first_construct) = &node;
  block.last_construct = &node;
}

void Replay::widen(Node& vector, unsigned width) {
  vector.type = vector.type.with_width(width);
  if (broken_ && !must_restart_) return;
  (*widths_)[vector.number] = width;
  must_restart_ = true;
}

void Replay::check_scope(const Node& value, Location where) {
  if (value.home->open || broken_) return;
  refuse(where, fmt::format("this uses a value that was made in the block at line {}, which has ended. Declare the "
                            "variable before the block and assign it; to return from under if_ in a helper, use "
                            "returning",
                            value.home->owner->where.line));
}

std::size_t Replay::open_arm(Node& choice) {
  const std::size_t arm = broken_ ? choice.number : explorer_.choose_arm(choice, open_.back().repeating);
  open(choice.blocks[arm], false);
  return arm;
}

unsigned Replay::choose_trips(Node& loop) {
  if (broken_) return 0;
  const bool was_repeated = loop.repeated;
  const unsigned trips = explorer_.choose_trips(loop, open_.back().loop_depth);
  progressed_ |= loop.repeated != was_repeated;
  return trips;
}

void Replay::open(Block& block, bool repeating) {
  if (open_.size() >= max_depth) fail_at(block.owner->where, "device blocks nest more than {} deep", max_depth);
  check_stack(block);
  Frame frame{&block, block.first, belongs_to(block, Kind::Loop) ? 1U : 0U, repeating};
  if (!open_.empty()) {
    frame.loop_depth += open_.back().loop_depth;
    frame.repeating |= open_.back().repeating;
  }
  block.open = true;
  open_.push_back(frame);
  // So that `close` need not allocate.
  closed_.reserve(open_.capacity());
}

void Replay::check_stack(const Block& block) const {
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (block.owner && stack_top_ - here > max_stack_bytes) {
    fail_at(block.owner->where,
            "tracing has used over {} MiB of stack. A helper is inlined, and if_ cannot end a recursion: use a loop",
            max_stack_bytes >> 20);
  }
}

void Replay::close() {
  Block& block = *open_.back().block;
  closed_.push_back(open_.back());
  open_.pop_back();
  block.open = false;
  progressed_ |= !block.visited;
  block.visited = true;
  if (!block.owner) return;
  last_construct_ = block.owner->where;
  if (!broken_ && std::uncaught_exceptions() > exceptions_) {
    left_by_exception_ = block.owner->where;
    broken_ = true;
  }
}

void Replay::finish(std::span<Node* const> results) {
  Block& block = *open_.back().block;
  const auto just_closed = [&](const Block* home) {
    return std::ranges::any_of(closed_, [&](const Frame& frame) { return frame.block == home; });
  };
  for (const Node* result : results) {
    if (!just_closed(result->home)) check_scope(*result, result->where);
  }
  if (block.owner && !closed_.empty()) block.owner->targeted = true;
  close();
  settle({block.owner, true, results});
}

void Replay::skip_body(bool after_trips) {
  Block& body = *open_.back().block;
  open_.pop_back();
  body.open = false;
  body.owner->passed = true;
  last_construct_ = body.owner->where;
  if (after_trips) explorer_.note_detour(true);
}

void Replay::settle(const Landing& landing) {
  if (!broken_) {
    // The run reached the last of the blocks by its end, unless it went on to a node.
    const std::size_t left = closed_.size() - (landing.at_end ? 1 : 0);
    std::size_t outermost_loop = none;
    for (std::size_t i = 0; i < left; ++i) {
      if (belongs_to(*closed_[i].block, Kind::Loop)) outermost_loop = i;
    }
    if (closed_.front().next) refuse_difference({}, closed_.front().next);
    land(*closed_.front().block, landing);
    if (!landing.at_end) pass_through(outermost_loop);

    for (const auto& closed : closed_) {
      Block& block = *closed.block;
      block.stays |= landing.node && outermost_loop == none;
      const bool is_unusual_arm = belongs_to(block, Kind::Choice) && &block != &block.owner->usual_arm();
      const bool jumped =
          outermost_loop != none || (landing.at_end && landing.node && landing.node->kind == Kind::Loop);
      if (is_unusual_arm || belongs_to(block, Kind::Loop)) explorer_.note_detour(jumped);
    }
  }
  closed_.clear();
}

void Replay::land(Block& block, const Landing& landing) {
  if (!block.landed) {
    block.landing = {landing.node, landing.at_end, keep(landing.results)};
  } else if (!block.landing.same_place(landing) || !same(block.landing.results, landing.results)) {
    refuse_difference({}, nullptr);
  }
  block.landed = block.sealed = true;
  progressed_ |= explorer_.is_clean() && !block.landed_cleanly;
  block.landed_cleanly |= explorer_.is_clean();
}

void Replay::pass_through(std::size_t outermost_loop) {
  // Only `break` cuts blocks short and then goes on to a node. Outside its loop, they must all be at their ends.
  for (std::size_t i = outermost_loop == none ? 0 : outermost_loop + 1; i < closed_.size(); ++i) {
    Block& block = *closed_[i].block;
    if (closed_[i].next) refuse_difference({}, closed_[i].next);
    block.sealed = true;
    if (outermost_loop == none && !std::exchange(block.owner->passed, true)) {
      block.owner->number = static_cast<std::uint32_t>(&block - block.owner->blocks.data());
    }
  }
}

void Replay::check_result_shape(Node* body, std::string_view shape, Location where) {
  Block& block = body ? body->blocks[0] : root_;
  if (block.result_shape.empty()) block.result_shape = keep(shape);
  if (block.result_shape != shape) refuse(where, "the returns differ in a vector's width or in comptime state");
}

void Replay::refuse(Location where, const std::string& message) {
  if (!broken_) error_.emplace(where, message);
  broken_ = true;
}

void Replay::refuse_width(Location where, const std::string& message) {
  if (!width_error_) width_error_.emplace(where, message);
}

void Replay::refuse_difference(Location now, const Node* before) {
  if (broken_) return;
  const Node* just_left = closed_.empty() ? nullptr : closed_.front().block->owner;
  const Location block = just_left ? just_left->where : last_construct_;
  Location where = now.line != 0 ? now : block;
  if (where.line == 0 && before) where = before->where;
  const std::string cause = block.line == 0
                                ? ". A static or global cannot keep state for it"
                                : fmt::format(", depending on the block at line {}. {}", block.line, advice);
  refuse(where, "the kernel does different things here from one run of its trace to the next" + cause);
}

}  // namespace cubist::lang
