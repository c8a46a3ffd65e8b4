// Random programs, as syntax trees that interpreter.inc runs with the language's own control flow.
#pragma once

#include <cstdint>
#include <vector>

namespace program {

struct Expression {
  enum Kind : std::uint8_t { Literal, Name, Element, HostState, Add, Multiply, Xor, Increment, Less, And, Or, Not };
  Kind kind = Literal;
  unsigned number = 0;  ///< The literal, or which of the names in scope.
  std::vector<Expression> operands;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum Kind : std::uint8_t {
    Assign,
    Update,
    Swap,
    Copy,       ///< Declares a variable for the rest of the block.
    Reference,  ///< Declares a reference to a variable or an element.
    If,
    Switch,
    Range,
    While,
    Returning,
    Break,
    Continue,
    Return,
    Exit,
    HostLoop,
    Helper,  ///< A function that is called directly.
    ChangeHostState,
  };
  Kind kind = Assign;
  std::vector<Expression> operands;
  std::vector<Block> blocks;
};

/// What a program may do besides that which must always be accepted.
enum class Licence : std::uint8_t { None, HostJumps, HostState };

Block generate(unsigned seed, Licence licence);

/// How a statement ends. Passing it up by `return` closes the same blocks as the jump that it stands for.
enum class Flow : std::uint8_t { Next, Break, Continue, Return };

}  // namespace program
