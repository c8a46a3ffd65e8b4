// The generator of random kernels. Its members are defined in the generate_*.cpp files.
//
// Each kernel draws its own few types and its own mix of statements, so that values meet and rare features pile up.
// Calls that draw numbers or emit ops never share an argument list, except in braces, which fix their order.
#pragma once

#include <unordered_set>

#include "fuzz/case.hpp"
#include "fuzz/random.hpp"
#include "ir/builder.hpp"
#include "support/function_ref.hpp"

namespace cubist::fuzz {

class Generator {
public:
  Generator(std::uint64_t seed, const DeviceProperties& device);
  Case run();

private:
  using Op = ir::Op;
  using Opcode = ir::Opcode;
  using Type = ir::Type;
  using Value = ir::Value;
  using Values = std::vector<Value*>;

  /// What a unit may do with an array without racing.
  enum class Role : std::uint8_t {
    ReadOnly,       ///< Read any element.
    Private,        ///< Read or write any element.
    Owned,          ///< Read or write its own elements.
    CubeReadable,   ///< Read the elements that any unit of its cube owns.
    PlaneReadable,  ///< The same for its plane.
    Accumulator,    ///< Apply one commutative atomic op to any element and ignore the old value, or store 1 in it.
  };

  /// Which elements a unit owns.
  struct Ownership {
    unsigned per_unit = 1;
    unsigned owners = 1;
    unsigned numbering = 0;    ///< One of several ways to number the units.
    bool interleaved = false;  ///< Neighbouring units own neighbouring elements.
    bool reversed = false;
    std::optional<unsigned> leader;  ///< If set, cubes are the owners, and only this unit of each has access.
    std::int64_t shift = 0;          ///< Added to each index.
  };

  struct Memory {
    Value* pointer;
    Value* origin;  ///< The same for all names of one array.
    Value* length;
    std::uint64_t count;  ///< The value of `length`.
    Role role;
    Ownership ownership;
    bool punned = false;  ///< Accessed as several types, so it must hold no NaN that a device computed.
    bool aliased = false;
    Opcode accumulation = Opcode::AtomicAdd;

    Type element() const { return pointer->type.element(); }
  };

  struct Loop {
    Op* op;
    Value* next_counter;  ///< Null where `continue` is not allowed.
    bool uniform;         ///< It may hold barriers, so units jump together.
  };

  /// How a loop's counter runs.
  struct Counter {
    Value* first;
    Opcode update;
    Value* step;
    Value* end;
    bool rises;
    bool may_test_equality;
    std::optional<Memory> scanned;  ///< The counter stays below its length.
  };

  /// What is in reach at the point where ops are being added.
  struct Scope {
    ir::Builder builder;
    Values values;
    Values variables;
    Values compared;  ///< Integers that the enclosing branches and loops say something about.
    std::vector<Memory> memories;
    std::vector<std::pair<Memory, Value*>> tested;  ///< Indices that a branch has shown to be in range.
    std::vector<Loop> loops;
    Value* checksum = nullptr;  ///< A variable that takes in the values that nothing else uses.
    bool uniform = true;        ///< All live units of the cube get here together.
    bool may_return = false;
    bool lending = false;  ///< Some memory has another role until a barrier that is yet to come.
    unsigned depth = 0;
    unsigned trips = 1;  ///< How often this point may run.
  };

  struct Callee {
    ir::Function* function;
    std::vector<std::size_t> memories;  ///< Of the kernel's.
    bool uniform;
  };

  struct Statement {
    void (Generator::*emit)();
    unsigned weight;
  };

  // generate_kernel.cpp
  void choose_launch();
  void choose_palette();
  void choose_statements();
  Value* add_scalar_argument(Type type, std::uint64_t bits, std::uint64_t limit);
  void add_scalar_arguments();
  void finish_unit();

  // generate_values.cpp
  Value* emit(Opcode code, ir::Items<Value*> operands = {}, ir::Items<std::int64_t> attributes = {});
  Value* emit_as(Type type, Opcode code, ir::Items<Value*> operands, ir::Items<std::int64_t> attributes = {});
  Value* note(Value* result);
  Value* offer(Value* value);
  Value* number(Type type, std::int64_t value) const { return scope_->builder.integer(type, value); }
  Value* with(Opcode code, Value* left, std::int64_t right) { return emit(code, {left, number(left->type, right)}); }
  Value* cast(Value* value, DType to);
  bool is_uniform(const Value* value) const { return value->is_constant() || uniform_.contains(value); }
  Type any_type(unsigned classes = ir::Any);
  Value* find(FunctionRef<bool(const Value*)> wanted);
  Value* value(Type type);
  Value* convert(Value* value, Type type);
  Value* without_nan(Value* value);
  Value* position(bool uniform);
  Value* index(bool uniform = false);
  Value* condition(bool uniform = false);
  Value* operand(char letter, Type type);
  void apply(const ir::OpInfo& row, Type type);
  Value* shuffle(Opcode code, Value* source);
  void observe(Value* value);
  void compute();
  void compute_across_lanes();
  void compute_index();
  void note_compared(Value* test);
  void probe_range();
  void multiply_add();
  void cast_value();
  void reinterpret_value();
  void rearrange_vector();
  void use_variable();

  // generate_memory.cpp
  Type any_element(Memory& memory);
  Ownership any_ownership(unsigned owners);
  Memory& bind_buffer(Memory memory, Type element, Argument place);
  Memory& add_buffer(Memory memory, Type element, bool zeroed);
  void add_buffers();
  void add_alias(std::size_t original);
  Memory& add_array(Memory memory, ir::Space space, Type element);
  void add_table();
  void add_local_array();
  void add_shared_array();
  void initialise(const Memory& memory, Value* index);
  Value* owner_number(const Memory& memory);
  Value* owned_index(const Memory& memory, Value* which);
  Op& access(const Memory& memory, Opcode code, Type type, std::int64_t offset, const Values& operands);
  Op& access(const Memory& memory, Opcode code);
  const Memory* find_memory(std::initializer_list<Role> roles);
  void load();
  void load_tested();
  void store();
  void reload();
  void copy();
  void atomic();
  void lend_memory();

  // generate_control.cpp
  void statements(unsigned count);
  void nest(ir::Block& block, bool uniform, FunctionRef<void()> fill);
  void observe_unused(std::size_t first);
  Values values_for(const std::vector<Type>& types);
  std::vector<Type> any_types(unsigned most);
  bool may_jump() const;
  void repeat(Op& loop, Value* next_counter);
  void skip_trip(Op& loop, Value* next_counter);
  void jump();
  std::vector<Loop> jump_targets() const;
  void fill_arms(Op& op);
  void branch();
  void leading_branch();
  void multiway_branch();
  void test_index();
  Counter striding_counter();
  Counter scanning_counter(const Memory& memory, bool uniform);
  Counter any_counter(bool uniform);
  void test_counter(Op& loop, const Counter& counter);
  void loop();
  void call();
  void add_callee();
  void synchronise();

  const DeviceFeatures& features_;
  Random random_;
  ir::Module module_;
  Case case_;
  Scope* scope_ = nullptr;

  std::vector<DType> dtypes_;
  std::vector<unsigned> widths_;
  std::vector<const ir::OpInfo*> pure_rows_;
  std::vector<const ir::OpInfo*> plane_rows_;
  std::vector<Statement> statements_;
  unsigned budget_ = 0;  ///< Statements left.
  bool exits_ = false;
  unsigned constant_share_ = 0;  ///< The percentage of what jumps carry that is a constant.

  std::unordered_set<const Value*> used_;
  std::unordered_set<const Value*> uniform_;
  Value* checksums_ = nullptr;
  std::size_t kernel_memories_ = 0;
  std::vector<Callee> callees_;
};

}  // namespace cubist::fuzz
