// What the runs of one function have recorded, as one tree.
//
// Every node that has a value is also a variable, which starts as that value. An operand is read when its user runs.
#pragma once

#include <span>
#include <string_view>

#include <cubist/lang/trace.hpp>

#include "ir/module.hpp"

namespace cubist::lang {

enum class Kind : std::uint8_t {
  Constant,   ///< The attribute is its bits.
  Parameter,  ///< The attribute, if there is one, is its greatest value.
  Copy,
  Vector,  ///< A copy that declares a `Vec`. The attribute is 1 if it may be wider than its operand.
  Assign,
  Op,
  Result,  ///< One result of the Op or Body that comes before this run of nodes.
  Choice,  ///< An `if` or a `switch`.
  Loop,
  Test,   ///< Leaves the loop unless its operand holds.
  Logic,  ///< `&&` or `||`. Its block's last node is the right operand.
  Body,
  Leave,  ///< Leaves the Body `target` with its operands.
};

/// What the kernel asked for: the part of a node that every run must repeat.
struct Step {
  Kind kind = Kind::Op;
  Opcode code{};
  std::uint8_t flags = 0;
  ir::Type type;
  Location where;
  std::span<Node* const> operands;
  std::span<const std::int64_t> attributes;
  std::string_view text;
  Node* target = nullptr;
  ir::Function* callee = nullptr;
};

/// The next thing that a run did after leaving a block.
struct Landing {
  /// With `at_end`, the Loop or Body whose end was reached, or null for the function's. Otherwise the next node.
  Node* node = nullptr;
  bool at_end = true;
  std::span<Node* const> results;

  bool same_place(const Landing& other) const { return node == other.node && at_end == other.at_end; }
};

struct Block {
  Node* owner = nullptr;  ///< Null for the function's body.
  Node* first = nullptr;
  Node* last = nullptr;
  Node* first_construct = nullptr;  ///< The nodes that have blocks are also linked among themselves.
  Node* last_construct = nullptr;

  bool open = false;
  bool visited = false;
  /// A run has passed its end, so it can grow no more. Until then, each run so far may have jumped out of it.
  bool sealed = false;
  /// Whether `landing` is set. It is not if the block ends with a Choice, whose arms have their own.
  bool landed = false;
  Landing landing;
  /// Of a Body or function: the types and comptime state that each of its returns must have.
  std::string_view result_shape;

  // What exploration knows.
  bool landed_cleanly = false;  ///< In a run that had made no unusual choice before it.
  bool stays = false;           ///< A run has gone on from it without leaving a loop or the function.
  bool unexplored = true;
  bool unconfirmed = false;
  std::uint32_t block_count = 1;  ///< Itself and all inside it.
};

struct Node : Step {
  Block* home = nullptr;
  Node* next = nullptr;
  Node* next_construct = nullptr;
  std::span<Block> blocks;

  bool assigned = false;
  /// A Body that is left other than by its end.
  bool targeted = false;
  /// A run has gone on past this Choice or Loop.
  bool passed = false;
  /// A Loop that has run several trips.
  bool repeated = false;
  /// A Choice's arm that first led on, or until then its last. A Vector's place among the vectors declared.
  std::uint32_t number = 0;

  ir::Value* lowered = nullptr;

  Block& usual_arm() const { return blocks[number]; }
};

/// The block whose landing is that of `block` when every choice at its end is the usual one.
inline const Block& usual_end(const Block& block) {
  const Block* end = &block;
  while (!end->landed && end->last && end->last->kind == Kind::Choice) end = &end->last->usual_arm();
  return *end;
}

/// Whether all arms of a Choice usually go on in the same place.
inline bool arms_agree(const Node& choice) {
  const Landing& first = usual_end(choice.blocks[0]).landing;
  for (const Block& arm : choice.blocks) {
    if (!usual_end(arm).landing.same_place(first)) return false;
  }
  return true;
}

/// Emits the tree as the body of `function`.
void lower(Block& root, ir::Function& function);

}  // namespace cubist::lang
