// Making ops.
#pragma once

#include <initializer_list>

#include "ir/module.hpp"

namespace cubist::ir {

/// A list passed to the builder: braces, or any contiguous range.
template <class T>
class Items : public std::span<const T> {
public:
  using std::span<const T>::span;
  Items(std::span<const T> items) : std::span<const T>(items) {}
  Items(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

/// Inserts ops at a position, just as they are asked for: it neither folds nor checks. Cheap to copy.
class Builder {
public:
  /// Appends to the function's body.
  explicit Builder(Function& function) : function_(&function), block_(&function.body()) {}
  /// Inserts before `op`, with its location and flags, as when replacing it.
  Builder(Function& function, Op& op)
      : location(op.location), flags(op.flags), function_(&function), block_(op.parent), position_(&op) {}

  /// Given to each new op.
  Location location;
  std::uint8_t flags = 0;

  Function& function() const { return *function_; }
  Module& module() const { return function_->module(); }
  Block& block() const { return *block_; }
  /// A builder like this one that appends to `block`.
  Builder at_end(Block& block) const;

  /// Any op. Attributes that are left out are 0.
  Op& create(Opcode code, Items<Value*> operands = {}, Items<Type> results = {}, Items<std::int64_t> attributes = {});
  /// An op whose row gives its result's type. Returns the result, or null if it has none.
  Value* emit(Opcode code, Items<Value*> operands = {}, Items<std::int64_t> attributes = {});
  /// An op that states its result's type.
  Value* emit_as(Type result, Opcode code, Items<Value*> operands = {}, Items<std::int64_t> attributes = {});

  Value* constant(Type type, std::uint64_t bits) const { return function_->constant(type, bits); }
  /// The constant of any type that `cast` would make of `value`.
  Value* integer(Type type, std::int64_t value) const;
  Value* floating(Type type, double value) const;
  Value* boolean(bool value) const { return constant(DType::Bool, value ? 1 : 0); }

  // These give back `value` where there is nothing to do.
  Value* cast(Value* value, DType to);
  Value* reinterpret(Value* value, Type to);
  Value* splat(Value* value, unsigned width);
  Value* extract(Value* value, unsigned first, unsigned width = 1);
  Value* concat(Items<Value*> parts);

  // These make empty regions. Fill each through `at_end`, and end it with a terminator.
  Op& create_if(Value* condition, Items<Type> results = {});
  Op& create_switch(Value* tag, Items<std::int64_t> cases, Items<Type> results = {});
  Op& create_loop(Items<Value*> initial = {}, Items<Type> results = {});

  /// A `break` or `continue`.
  Op& jump(Opcode code, Op& loop, Items<Value*> operands = {});
  Op& call(Function& callee, Items<Value*> arguments);

private:
  Function* function_;
  Block* block_;
  Op* position_ = nullptr;
};

}  // namespace cubist::ir
