// What the printers of WGSL, HIP and MSL share: names, control flow, guards, functions and calls.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "targets/source/spelling.hpp"

namespace cubist::targets::source {

/// How a language declares things. A `typed` is a name with its type.
struct Syntax {
  std::string_view typed;      ///< {0} is the name and {1} the type.
  std::string_view constant;   ///< Goes before a typed that is assigned once.
  std::string_view variable;   ///< Goes before a typed that is assigned again.
  std::string_view forever;    ///< Opens a loop.
  std::string_view procedure;  ///< {0} is the name and {1} the parameters.
  std::string_view function;   ///< Likewise, and {2} is the result's type.
  std::string_view member;     ///< Of a struct: {0} is a typed.
  std::string_view construct;  ///< {0} is a struct and {1} its members' values.
};

/// A dialect derives from this, and says how its types, literals, kernel and ops are written.
class Printer {
public:
  virtual ~Printer() = default;

  /// The functions of a module that `passes::lower_jumps` has been through, each after those that it calls. They go by
  /// number, since a name is the user's text.
  std::string print_functions(const ir::Module& module);

protected:
  explicit Printer(const Syntax& syntax) : syntax_(syntax) {}

  virtual std::string type_name(ir::Type type) = 0;
  /// An expression of just this type, with `bits` in each component, that needs no parentheses as an operand.
  virtual std::string literal(ir::Type type, std::uint64_t bits) = 0;
  /// Writes the signature with `open`, and then defines or binds the parameters that it does not name with `of`.
  virtual void open_kernel(const ir::Function& kernel) = 0;
  /// The expression for any op but control flow and calls. It may write lines first. The printer names the result, and
  /// puts all of it under an access's guard. It is empty if all is written, and any result defined or bound.
  virtual std::string spell(const ir::Op& op) = 0;
  /// What `$key` stands for in a pattern. A dialect may add keys.
  virtual std::string placeholder(char key, const ir::Op& op);
  /// Writes the head of a loop with `open`.
  virtual void open_loop(const ir::Op& /*loop*/) { open(syntax_.forever); }

  /// A value's name, its literal, or the text that it is bound to.
  std::string of(const ir::Value* value);
  /// `of` each, with commas between.
  std::string list(std::span<ir::Value* const> values);
  /// A Spelling's pattern, filled in.
  std::string fill(std::string_view pattern, const ir::Op& op);

  /// Writes the declaration of a value.
  void define(const ir::Value* value, std::string_view expression);
  /// Lets text stand for a value, with no declaration.
  void bind(const ir::Value* value, std::string text) { bound_[value->id] = std::move(text); }
  /// Writes the declaration of a new constant, and returns its name.
  std::string temporary(ir::Type type, std::string_view expression);

  template <class... Args>
  void line(fmt::format_string<const Args&...> format, const Args&... args) {
    write(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  /// Writes the head of a block and its brace, and indents what follows until `close`.
  void open(std::string_view head);
  void close(std::string_view after_brace = "");

  /// The function being printed.
  const ir::Function& function() const { return *function_; }

private:
  void write(std::string_view text);
  void declare(std::string_view keyword, std::string_view name, ir::Type type, std::string_view expression);
  std::string typed(std::string_view name, ir::Type type);
  void declare_results(const ir::Op& op);

  void open_callee(const ir::Function& callee);
  void print_block(const ir::Block& block);
  void print_op(const ir::Op& op);
  void print_if(const ir::Op& op);
  void print_switch(const ir::Op& op);
  void print_loop(const ir::Op& op);
  void print_terminator(const ir::Op& op);
  void print_return(const ir::Op& op);
  void print_call(const ir::Op& op);

  Syntax syntax_;
  std::string text_;
  unsigned depth_ = 0;
  unsigned temporaries_ = 0;
  const ir::Function* function_ = nullptr;
  const ir::Op* breakable_ = nullptr;  ///< The innermost loop or switch.
  std::vector<std::string> bound_;
};

/// Stops on an op that the lowerings should have removed.
[[noreturn]] void unexpected(const ir::Op& op);

}  // namespace cubist::targets::source
