// What the branches taken so far say about values.
#pragma once

#include <vector>

#include "passes/analysis/range.hpp"

namespace cubist::passes {

/// Ranges and orderings that hold at one place in a walk. Scopes nest as blocks do.
class Facts {
public:
  explicit Facts(const ir::Function& function);

  /// What is assumed while a Scope lives is forgotten with it.
  class Scope {
  public:
    explicit Scope(Facts& facts) : facts_(facts), size_(facts.undo_.size()), orderings_(facts.orderings_.size()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

  private:
    Facts& facts_;
    std::size_t size_;
    std::size_t orderings_;
  };

  void define(const ir::Value& value, const Range& range) { values_[value.id].range = range; }
  /// Records that a scalar bool has this value.
  void assume(ir::Value* condition, bool holds, unsigned depth = 0);
  void assume(ir::Value* value, const Range& range);

  Range of(ir::Value* value) const;
  /// The range of the op's one result if it ran here. It works out `depth` levels of operands afresh, as they may have
  /// been defined before the facts that bear on them.
  Range evaluate(const ir::Op& op, unsigned depth) const;
  /// Whether `a < b`, or `a <= b`, follows for two integers.
  bool proves_below(ir::Value* a, ir::Value* b, bool or_equal, unsigned depth = 0) const;

private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  struct Known {
    Range range;
    std::uint32_t ordering = none;  ///< The newest with this value on the lesser side.
  };
  struct Ordering {
    ir::Value* greater;
    bool or_equal;
    std::uint32_t older;
  };

  Known& edit(const ir::Value& value);
  void assume_below(ir::Value* a, ir::Value* b, bool or_equal);
  void assume_different(ir::Value* a, ir::Value* b);
  bool follows_from_definitions(ir::Value* a, ir::Value* b, bool or_equal, unsigned depth) const;

  const ir::LaunchFacts& launch_;
  std::vector<Known> values_;
  std::vector<Ordering> orderings_;
  std::vector<std::pair<std::uint32_t, Known>> undo_;
};

}  // namespace cubist::passes
