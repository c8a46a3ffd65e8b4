// The IR: typed SSA with structured control flow. A module owns all its parts, in one arena.
//
// There are no use lists. A definition always precedes its uses in a walk, so a pass replaces a value by leaving a
// forwarding pointer on it, and the walk (ir/walk.hpp) updates each op's operands on reaching it.
#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <cubist/error.hpp>
#include <cubist/grid.hpp>

#include "ir/op_info.hpp"

namespace cubist::ir {

struct Block;
struct Op;
class Function;
class Module;

template <class T>
using List = std::pmr::vector<T>;

/// Blocks nest at most this deep, which bounds the recursion of every pass.
inline constexpr unsigned max_nesting = 256;

/// An op's result, a block's argument, or a constant.
struct Value {
  Type type;
  std::uint32_t id = 0;    ///< Below `Function::value_count()`, for side tables.
  Op* op = nullptr;        ///< Set for a result.
  Block* block = nullptr;  ///< Set for an argument.
  /// A constant's bits, zero-extended, the same in each component. A complex constant is real: these are its real
  /// part's bits. For a function's unsigned parameter, the greatest value that it takes.
  std::uint64_t bits = 0;
  Value* replacement = nullptr;

  bool is_constant() const { return !op && !block; }
  bool is_constant(std::uint64_t these_bits) const { return is_constant() && bits == these_bits; }
  /// The defining op if it has this code, else null.
  Op* from(Opcode code) const;
  /// The block that defines this value; null for a constant.
  Block* home() const;
  /// What stands for this value now.
  Value* resolved();
};

struct Op {
  Op(Opcode opcode, std::pmr::memory_resource* arena)
      : code(opcode), operands(arena), results(arena), attributes(arena), regions(arena) {}

  Opcode code;
  std::uint8_t flags = 0;  ///< Flag bits.
  std::uint32_t id = 0;    ///< Below `Function::op_count()`, for side tables.
  Location location;
  List<Value*> operands;
  List<Value*> results;
  List<std::int64_t> attributes;
  List<Block*> regions;
  Op* target = nullptr;        ///< The loop of a `break` or `continue`.
  Function* callee = nullptr;  ///< Of a `call`.
  std::string_view text;       ///< Owned by the module (`Module::keep`).

  Block* parent = nullptr;  ///< Null once erased.
  Op* previous = nullptr;
  Op* next = nullptr;

  const OpInfo& info() const { return ir::info(code); }
  bool has(unsigned trait) const { return info().has(trait); }
  Value* result() const { return results.front(); }
  /// The type parameter T of the op's row, or no type.
  Type type_parameter() const;
  /// The Effect bits of the op itself, a callee's included, but not of the ops in its regions.
  unsigned effects() const;

  // The parts of an op with the Access trait.
  Value* memory() const { return operands[0]; }
  Value* index() const { return operands[1]; }
  Value* guard() const { return operands[2]; }
  std::int64_t offset() const { return attributes[0]; }

  /// Unlinks the op. It stays readable and may be inserted elsewhere.
  void erase();
  /// Erases the op and forwards its results to `values`.
  void replace_with(std::span<Value* const> values);
  void replace_with(Value* value) { replace_with({&value, 1}); }
  void resolve_operands();
  /// Whether this op is in a region of `outer`, at any depth.
  bool is_inside(const Op& outer) const;
};

struct Block {
  Block(Op* owning_op, std::pmr::memory_resource* arena) : owner(owning_op), arguments(arena) {}

  Op* owner;               ///< Null for a function's body.
  List<Value*> arguments;  ///< A function's parameters, or what a loop carries.
  Op* first = nullptr;
  Op* last = nullptr;  ///< The terminator, once the block is complete.

  /// Links `op` before `position`, or at the end if that is null.
  void insert(Op* position, Op& op);

  /// Visits the block's own ops. The current one may be erased or moved; ops inserted beside it are not visited.
  class Iterator {
  public:
    explicit Iterator(Op* op) : op_(op), next_(op ? op->next : nullptr) {}
    Op& operator*() const { return *op_; }
    Iterator& operator++() { return *this = Iterator(next_); }
    bool operator==(const Iterator& other) const { return op_ == other.op_; }

  private:
    Op* op_;
    Op* next_;
  };
  Iterator begin() const { return Iterator(first); }
  static Iterator end() { return Iterator(nullptr); }
};

class Function {
public:
  Function(Module& module, std::string_view function_name);

  std::string_view name;  ///< The user's text: targets must not print it as code.
  std::vector<Type> result_types;

  Module& module() const { return *module_; }
  Block& body() const { return *body_; }
  const List<Value*>& parameters() const { return body_->arguments; }
  bool is_kernel() const;

  /// Constants are interned, so equal ones are the same value. Bits beyond the type's are dropped.
  Value* constant(Type type, std::uint64_t bits);
  /// An op in no block, with no operands or results. `Builder` is the usual way to make one.
  Op& new_op(Opcode code);
  Block& add_region(Op& op);
  Value* add_result(Op& op, Type type);
  Value* add_argument(Block& block, Type type);

  std::uint32_t value_count() const { return value_count_; }
  std::uint32_t op_count() const { return op_count_; }

  /// The Effect bits of a call to this function. Remembered from the first use, so ask only once it is complete.
  unsigned effects() const;

private:
  struct ConstantKey {
    Type type;
    std::uint64_t bits;
    bool operator==(const ConstantKey&) const = default;
  };
  struct ConstantHash {
    std::size_t operator()(const ConstantKey& key) const { return key.type.hash() * 0x9e3779b97f4a7c15 + key.bits; }
  };

  Value* new_value(Type type);

  Module* module_;
  Block* body_;
  std::pmr::unordered_map<ConstantKey, Value*, ConstantHash> constants_;
  std::uint32_t value_count_ = 0;
  std::uint32_t op_count_ = 0;
  mutable std::optional<unsigned> effects_;
};

/// What is known of every launch of a kernel.
struct LaunchFacts {
  Dim3 units;
  unsigned plane_size = 32;
  /// Indices are u64. Otherwise they are u32, and lengths and the grid's units are below 2^31.
  bool wide_index = false;
  /// A written buffer may overlap another buffer.
  bool overlap = false;
  /// Each buffer starts at a multiple of 16 bytes. Otherwise only at a multiple of its scalars' alignment.
  bool aligned = false;

  Type index_type() const { return wide_index ? DType::U64 : DType::U32; }
};

/// One kernel and the functions that it calls. The kernel's parameters are scalars of at most 8 bytes, and pointers to
/// global run-time arrays. Other functions may take and return vectors too, and take pointers to any space.
class Module {
public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  LaunchFacts facts;
  /// The kernel comes first. No function calls itself, even through others.
  std::vector<Function*> functions;

  Function& kernel() const { return *functions.front(); }
  Function& add_function(std::string_view name);
  /// A copy of `text`, with a null after it, that lives as long as the module.
  std::string_view keep(std::string_view text);
  std::pmr::memory_resource* arena() { return &arena_; }

private:
  std::pmr::monotonic_buffer_resource arena_{std::size_t{32} * 1024};
  std::deque<Function> storage_;
};

inline Op* Value::from(Opcode code) const { return op && op->code == code ? op : nullptr; }
inline Block* Value::home() const { return op ? op->parent : block; }
inline Value* Value::resolved() {
  Value* last = this;
  while (last->replacement) last = last->replacement;
  if (replacement) replacement = last;
  return last;
}
inline void Op::resolve_operands() {
  for (Value*& operand : operands) operand = operand->resolved();
}

/// The type of the op's one result if its row and its operands settle that, else no type.
Type implied_result(const Op& op, const LaunchFacts& facts);

/// The Flag bits that mean something on this op.
std::uint8_t applicable_flags(const Op& op);

/// The type of the parts of a complex type, and any other type itself.
Type part_type(Type type);

}  // namespace cubist::ir
