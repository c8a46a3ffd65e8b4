// Writing LLVM IR as text that every LLVM from 16 on reads.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

#include "ir/builder.hpp"
#include "support/function_ref.hpp"

namespace cubist::targets::llvm {

/// An LLVM scalar, or a vector of `count` of them. Registers are padded to a power of two, since LLVM takes any other
/// vector apart wherever it passes between blocks.
struct Type {
  enum Kind : std::uint8_t { Integer, Float, Pointer };

  Kind kind = Integer;
  unsigned bits = 0;
  unsigned count = 1;

  static constexpr Type integer(unsigned bits, unsigned count = 1) { return {Integer, bits, count}; }
  static constexpr Type floating(unsigned bits, unsigned count = 1) { return {Float, bits, count}; }
  static constexpr Type pointer(unsigned count = 1) { return {Pointer, 64, count}; }

  Type with_count(unsigned new_count) const { return {kind, bits, new_count}; }
  Type padded() const { return with_count(std::bit_ceil(count)); }
  Type scalar() const { return with_count(1); }
  bool is_float() const { return kind == Float; }
  bool is_bool() const { return bits == 1; }
  std::uint64_t bytes() const { return (std::uint64_t{bits} * count + 7) / 8; }
  /// As in the name of an overloaded intrinsic: ".v8f32".
  std::string suffix() const;
  friend bool operator==(const Type&, const Type&) = default;
};

inline constexpr Type i1 = Type::integer(1), i8 = Type::integer(8), i32 = Type::integer(32), i64 = Type::integer(64);

/// What holds an IR scalar or vector. Floats other than f32 and f64 are held as their bits.
Type type_of(ir::Type type);

/// An LLVM value: a register, a global or a constant.
struct Reg {
  Type type;
  std::string name;

  explicit operator bool() const { return !name.empty(); }
};

/// A constant with these bits in each element.
Reg constant(Type type, std::uint64_t bits);
/// A constant with the given bits in each element, and zeros for padding.
Reg constant_each(Type type, FunctionRef<std::uint64_t(unsigned)> element);

enum class Label : unsigned {};
/// A class of memory that no access with another tag reaches. An access with `Any` may reach all memory.
enum class Tag : unsigned { Any = 0 };

void append(std::string& text, Type type);
void append(std::string& text, Label label);
void append(std::string& text, Tag tag);
/// With its type.
void append(std::string& text, const Reg& reg);
void append(std::string& text, std::span<const Reg> regs);
inline void append(std::string& text, std::string_view part) { text += part; }
void append(std::string& text, std::integral auto number) { text += std::to_string(number); }

template <class... Parts>
std::string text_of(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

/// Any bytes as a string literal.
std::string quoted(std::string_view bytes);

/// What stands outside the functions of an LLVM module.
class Globals {
public:
  /// Adds a line, unless it is there already.
  void declare(std::string line);
  Reg table(std::string_view bytes);
  /// Adds a metadata node, and gives its number.
  unsigned node(std::string_view text);
  Tag new_tag();
  std::string text() const;

  /// The node that all debug information belongs to, or 0.
  unsigned compile_unit = 0;

private:
  std::unordered_set<std::string> lines_;
  std::string text_;
  unsigned tables_ = 0;
  unsigned nodes_ = 2;
};

/// Writes the body of one function.
class Writer {
public:
  /// A place in the text, where straight-line code can be added later.
  enum class Mark : std::size_t {};

  explicit Writer(Globals& globals);

  Globals& globals() const { return globals_; }
  std::string text() const;

  /// Ends each statement.
  std::string attachment;

  template <class... Parts>
  void statement(const Parts&... parts) {
    *text_ += "  ";
    (append(*text_, parts), ...);
    *text_ += attachment;
    *text_ += '\n';
  }
  template <class... Parts>
  Reg instruction(Type type, const Parts&... parts) {
    Reg result = new_reg(type);
    statement(result.name, " = ", parts...);
    return result;
  }
  Reg new_reg(Type type) { return {type, text_of("%v", regs_++)}; }

  Mark mark();
  /// In the entry block.
  static constexpr Mark prologue{0};
  void at(Mark mark, FunctionRef<void()> write);

  // Arithmetic. A number beside a register is a constant of its type, given as bits.
  Reg binary(std::string_view op, const Reg& a, const Reg& b);
  Reg binary(std::string_view op, const Reg& a, std::uint64_t b) { return binary(op, a, constant(a.type, b)); }
  Reg compare(std::string_view predicate, const Reg& a, const Reg& b);
  Reg compare(std::string_view predicate, const Reg& a, std::uint64_t b) {
    return compare(predicate, a, constant(a.type, b));
  }
  Reg invert(const Reg& a) { return binary("xor", a, ~std::uint64_t{0}); }
  Reg select(const Reg& condition, const Reg& a, const Reg& b);
  /// Gives back `a` if it has the type already.
  Reg cast(std::string_view op, const Reg& a, Type to);
  Reg bitcast(const Reg& a, Type to) { return cast("bitcast", a, to); }
  Reg resize(const Reg& a, unsigned bits, bool is_signed = false);
  /// Declares and calls a function. A result type of 0 bits is void.
  Reg call(Type result, const std::string& function, ir::Items<Reg> arguments, Tag tag = Tag::Any);
  /// An intrinsic that is overloaded on the type of its first argument, which is that of its result.
  Reg intrinsic(std::string_view name, ir::Items<Reg> arguments);

  // Vectors. A scalar counts as a vector of one.
  /// Element i of the result is element `source(i)` of `a` followed by `b`, which have one type.
  Reg shuffle(const Reg& a, const Reg& b, unsigned count, FunctionRef<unsigned(unsigned)> source);
  Reg shuffle(const Reg& a, unsigned count, FunctionRef<unsigned(unsigned)> source);
  /// a b c becomes a b c a b c.
  Reg tile(const Reg& a, unsigned times);
  /// a b c becomes a a b b c c.
  Reg stretch(const Reg& a, unsigned times);
  Reg concat(ir::Items<Reg> parts);
  /// Sets the padding to zeros.
  Reg clear_padding(const Reg& a);
  /// An integer with a bit for each bool, the padding included.
  Reg pack(const Reg& bools) { return bitcast(bools, Type::integer(bools.type.padded().count)); }
  Reg any(const Reg& bools) { return compare("ne", pack(bools), 0); }
  Reg all(const Reg& bools) { return compare("eq", pack(bools), ~std::uint64_t{0}); }

  // Memory, with no alignment assumed.
  Reg allocate(Type type);
  /// `pointer + index * step`, with the index read as signed. A vector index gives a vector of pointers.
  Reg advance(const Reg& pointer, const Reg& index, std::uint64_t step);
  Reg advance(const Reg& pointer, std::int64_t bytes);
  Reg load(Type type, const Reg& pointer, Tag tag = Tag::Any);
  void store(const Reg& value, const Reg& pointer, Tag tag = Tag::Any);

  // Control flow
  Label new_label() { return Label{labels_++}; }
  Label label() const { return label_; }
  void start(Label label);
  void jump(Label to) { statement("br label %", to); }
  void branch(const Reg& condition, Label if_true, Label if_false, bool likely = false);
  /// Goes on if the condition holds.
  void jump_unless(const Reg& condition, Label to);
  /// Runs `usual` if the condition holds, else `rare`, and gives the value of that one, if they have values.
  Reg either(const Reg& condition, FunctionRef<Reg()> usual, FunctionRef<Reg()> rare);

  /// A loop that runs at least once and carries one value.
  struct Loop {
    Reg value;
    Reg next;
    Label head;
    Label latch;
  };
  Loop begin_loop(const Reg& first);
  void end_loop(const Loop& loop, const Reg& next, const Reg& again);

private:
  Reg as_vector(const Reg& a);

  Globals& globals_;
  std::deque<std::string> pieces_;
  std::string* text_;
  unsigned regs_ = 0;
  unsigned labels_ = 0;
  Label label_{};
};

}  // namespace cubist::targets::llvm
