// The trace that is running on this thread, and how the language's functions record into it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include <cubist/device.hpp>
#include <cubist/lang/fields.hpp>

#include "ir/builder.hpp"
#include "lang/replay.hpp"

namespace cubist::lang {

/// What an Element or Component handle refers to.
struct Place {
  ir::Type type;
  Location where;
  Node* memory = nullptr;  ///< For a component, the vector.
  Node* index = nullptr;   ///< Null for a component at a comptime index, which is `offset`.
  Node* guard = nullptr;
  std::int64_t offset = 0;
};

/// One function of `call`, for one set of comptime arguments.
struct Callee {
  ir::Function* function = nullptr;
  bool complete = false;
  std::shared_ptr<const void> sample;
};

/// The state of one kernel's trace. It is this thread's for as long as it lives.
class Tracer {
public:
  Tracer(ir::Module& traced_module, const DeviceProperties& properties);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Null outside a trace.
  static Tracer* running() { return current; }

  bool is_for_checker() const { return device.target == "check"; }

  /// Records `run` as the body of `function`.
  void trace(ir::Function& function, FunctionRef<void()> run);

  ir::Module& module;
  const DeviceProperties& device;
  Replay* replay = nullptr;  ///< Of the function that is being traced.
  std::uint8_t math_flags = 0;
  bool unchecked = false;
  /// The last line that the kernel was seen at, for a mistake that has none of its own.
  Location last_seen;
  std::map<std::string, Callee> callees;
  unsigned call_depth = 0;

private:
  friend class Pause;

  static inline constinit thread_local Tracer* current = nullptr;

  Tracer* outer_;
};

using Nodes = ir::Items<Node*>;
using Attributes = ir::Items<std::int64_t>;

/// Records steps for one line of the kernel.
class Emitter {
public:
  /// Throws a KernelError outside a trace.
  explicit Emitter(Location location);

  Tracer& tracer() const { return *tracer_; }
  Replay& replay() const { return *tracer_->replay; }
  Location where() const { return where_; }
  DType resolve(DType type) const;

  Node* emit(Step step, std::size_t blocks = 0) const {
    step.where = where_;
    return replay().emit(step, blocks);
  }
  Node* op(Opcode code, ir::Type result, Nodes operands = {}, Attributes attributes = {},
           std::string_view text = {}) const;
  /// An op whose result is a bool for a comparison, and otherwise like its operands.
  Node* binary(Opcode code, Node* a, Node* b) const;
  Node* constant(ir::Type type, std::uint64_t bits) const;
  Node* copy(Node* value) const;
  // These give back `value` where there is nothing to do.
  Node* cast(Node* value, DType to) const;
  Node* splat(Node* value, unsigned width) const;

  /// The value now. This is the variable itself if the handle is one, so copy it to keep the value.
  Node* read(const Handle& value) const;
  /// The value now, in a node that no `Val` refers to.
  Node* snapshot(const Handle& value) const;
  /// The type that `read` gives. The handle must be checked, or belong to a caller.
  ir::Type type_of(const Handle& value) const;
  /// Throws unless the handle or array was made in this run.
  void check(const Handle& value) const;
  void check_run(std::uint32_t run) const;

  /// A handle that owns `node` as its variable.
  Handle variable(Node* node) const;
  Handle place(Handle::Kind kind, const Place& place) const;

  /// Reads what a Body returns, or the function if that is null.
  std::vector<Node*> read_results(Node* body, const Leaves& results) const;
  /// Points the leaves at the results of the node that was just recorded.
  void bind_results(const Leaves& results, std::span<const ir::Type> types) const;

private:
  Tracer* tracer_;
  Location where_;
};

/// Whether the handle is a literal, or a number from outside the trace.
inline bool is_host(const Handle& value) { return value.kind < Handle::Kind::Variable; }
/// Whether a host integer is below zero.
bool is_negative(const Handle& integer);
/// A host integer's value, sign-extended.
std::uint64_t integer_bits(const Handle& integer);
/// A host value as a Number of `type`. Throws a KernelError if it does not fit.
Handle to_number(const Handle& value, DType type, Location where);

/// A literal that has no type yet, as one of `type`; any other handle as it is.
Handle typed_as(const Handle& value, DType type, Location where);
/// A host number converted to a Number of another type.
Handle convert_number(const Handle& value, DType to, Location where);
[[noreturn]] void refuse_untyped(Location where);

/// `value` at the width of what it is assigned to.
Node* fit(const Emitter& at, Node* value, ir::Type target);
/// Throws a KernelError unless the op takes this type.
void check_accepts(Opcode code, ir::Type type, Location where);
/// Throws a KernelError unless vectors can be this wide.
unsigned vector_width(std::int64_t width, Location where);
/// One component of a vector in memory, at a run-time u32 index.
Handle component_in_memory(const Emitter& at, const Place& vector, Node* index);

template <class T>
void append_bytes(std::string& key, const T& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace cubist::lang
