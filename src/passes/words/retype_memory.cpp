// A survey of all accesses chooses each memory's element. Then each access is rebuilt from such elements.
#include <algorithm>
#include <bit>
#include <map>

#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/narrow/parts.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/words/words.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

constexpr std::uint64_t word_bytes = 4;

/// The type that all of some accesses have, if they agree.
class CommonType {
public:
  void add(Type type) {
    agree_ = agree_ && (!last_ || last_ == type);
    last_ = type;
    least_ = std::min(least_, type.size());
    most_ = std::max(most_, type.size());
  }

  Type type() const { return agree_ ? last_ : Type(); }
  bool any() const { return most_ > 0; }
  std::uint64_t least_size() const { return least_; }
  std::uint64_t greatest_size() const { return most_; }

private:
  Type last_;
  bool agree_ = true;
  std::uint64_t least_ = ~std::uint64_t{0};
  std::uint64_t most_ = 0;
};

/// An array or a buffer, with all its views.
struct Memory {
  Value* root = nullptr;
  bool is_written = false;
  Value* start = nullptr;
  Value* host = nullptr;
  /// The other buffers through which it may be reached, by their numbers in `host`.
  std::map<std::int64_t, Memory*> other_hosts;

  CommonType accesses;
  CommonType stores;
  CommonType atomics;
  Type element;
  bool is_atomic = false;

  Space space() const { return root->type.space(); }
  bool is_private() const { return space() != Space::Global && space() != Space::Shared; }

  void note(const Op& access) {
    accesses.add(accessed_type(access));
    if (access.code == Opcode::Store) stores.add(accessed_type(access));
    if ((access.effects() & Orders) != 0) atomics.add(accessed_type(access));
  }

  void choose_element(Storable storable) {
    const Type common = accesses.type();
    is_atomic = atomics.any();
    if (common && storable(common, space())) {
      element = common;
    } else if (is_atomic) {
      const bool keeps_type = atomics.type() && stores.least_size() >= atomics.greatest_size();
      element = keeps_type ? atomics.type() : Type(atomics.greatest_size() > word_bytes ? DType::U64 : DType::U32);
    } else {
      // Reading a whole element for a part of it is harmless, and in a buffer far cheaper than the reverse.
      const bool widest = space() == Space::Global && !is_written;
      const std::uint64_t bytes = widest || !accesses.any() ? accesses.greatest_size() : accesses.least_size();
      element = unsigned_vector(word_bytes, std::max(bytes, word_bytes));
      is_atomic = stores.least_size() < word_bytes && !is_private();
    }
  }

  void retype(Module& module) const {
    const Type stored = is_atomic ? Type::atomic(element) : element;
    if (space() == Space::Global) {
      root->type = Type::pointer(Type::runtime_array(stored), space());
      return;
    }
    const std::uint64_t length = (root->type.inner().size() + element.size() - 1) / element.size();
    root->type = Type::pointer(Type::array(stored, length), space());
    if (space() != Space::Constant) return;
    std::string padded(root->op->text);
    padded.resize(length * element.size());
    root->op->text = module.keep(padded);
  }
};

/// The bytes that the views on the way to `pointer` skip.
std::int64_t offset_of(Value* pointer) {
  const Op* view = pointer->resolved()->from(Opcode::View);
  return view ? view->offset() + offset_of(view->memory()) : 0;
}

/// One access, rebuilt on the elements of `host`.
class Rebuilder {
public:
  Rebuilder(Builder& builder, const Op& op, const Memory& memory, const Memory& host)
      : b_(builder), op_(op), type_(accessed_type(op)), start_(memory.start), host_(host), element_(host.element) {}

  /// For an op with no result, any value.
  Value* rebuild() {
    if ((op_.effects() & Orders) != 0) return atomic();
    if (type_.size() < element_.size()) return op_.code == Opcode::Load ? load_part() : store_part();
    const unsigned count = static_cast<unsigned>(type_.size() / element_.size());
    const Expr first = whole_index();
    if (op_.code == Opcode::Load) {
      std::vector<Value*> parts(count);
      for (unsigned i = 0; i < count; ++i) parts[i] = load(first + i);
      return b_.reinterpret(b_.concat(parts), type_);
    }
    Value* all = b_.reinterpret(op_.operands[3], element_.with_width(count * element_.width()));
    for (unsigned i = 0; i < count; ++i) {
      const Expr at = first + i;
      write(Opcode::Store, at, slice(b_, all, piece(i)));
    }
    return all;
  }

private:
  Piece piece(unsigned i) const { return {i * element_.width(), element_.width()}; }
  unsigned element_shift() const { return std::countr_zero(element_.size()); }
  std::uint64_t stride() const { return op_.memory()->type.element().size(); }
  std::int64_t offset() const { return offset_of(op_.memory()) + op_.offset(); }
  Expr start() const { return {b_, start_ ? start_ : b_.constant(DType::U32, 0)}; }
  /// No memory has 2^32 bytes, so the upper half of an index cannot matter where its guard is true.
  Expr index() const { return Expr(b_, op_.index()).cast(DType::U32); }
  Expr byte() const { return index() * stride() + start() + offset(); }

  /// For an access that starts an element.
  Expr whole_index() const {
    if (stride() % element_.size() != 0 || offset() % element_.size() != 0) return byte() >> element_shift();
    return index() * (stride() >> element_shift()) + (start() >> element_shift()) + (offset() >> element_shift());
  }

  Expr load(Value* at) { return {b_, b_.emit_as(element_, Opcode::Load, {host_.root, at, op_.guard()})}; }
  void write(Opcode code, Value* at, Value* value) { b_.emit(code, {host_.root, at, op_.guard(), value}); }

  /// The first bit of the access in its scalar of the element.
  Expr position(Expr at) const { return ((at & (element_.scalar().size() - 1)) << 3).cast(bits_type()); }
  DType bits_type() const { return element_.as_unsigned().dtype(); }
  /// One unsigned integer with the size of the access.
  Type field_type() const { return unsigned_vector(type_.size(), type_.size()); }

  Value* load_part() {
    const Expr at = byte();
    const Expr whole = narrow::bits_of(load(at >> element_shift()));
    std::vector<Value*> words{whole};
    if (element_.is_vector()) {
      const Expr first = (at >> 2) & (element_.width() - 1);
      words.resize(std::max<std::size_t>(type_.size() / word_bytes, 1));
      for (unsigned i = 0; i < words.size(); ++i) words[i] = b_.emit(Opcode::ExtractDynamic, {whole, first + i});
    }
    const Expr taken(b_, b_.concat(words));
    if (taken.type().size() == type_.size()) return taken.reinterpret(type_);
    return (taken >> position(at)).cast(field_type().dtype()).reinterpret(type_);
  }

  /// Other units may be writing the rest of the element, so the zeros are cleared and the ones set, atomically.
  Value* store_part() {
    const Expr at = byte();
    const Expr where = at >> element_shift();
    const Expr field = Expr(b_, op_.operands[3]).reinterpret(field_type()).cast(bits_type());
    const Expr ones = field << position(at);
    const Expr kept = ~((field ^ low_mask(static_cast<unsigned>(type_.size_bits()))) << position(at));
    if (host_.is_atomic) {
      write(Opcode::AtomicAnd, where, kept);
      write(Opcode::AtomicOr, where, ones);
    } else {
      write(Opcode::Store, where, (load(where) & kept) | ones);
    }
    return field;
  }

  Value* atomic() {
    const bool compares = op_.code == Opcode::AtomicMin || op_.code == Opcode::AtomicMax;
    const bool ignores_type = type_.size() == element_.size() && type_.is_integer() && !compares;
    if (type_ != element_ && !ignores_type) {
      const Expr at = byte();
      return narrow::update_within_word(b_, op_, host_.root, at >> element_shift(), position(at));
    }
    std::vector<Value*> operands{host_.root, whole_index(), op_.guard()};
    for (Value* value : std::span(op_.operands).subspan(3)) operands.push_back(b_.reinterpret(value, element_));
    Op& again = b_.create(op_.code, operands, {}, {0, op_.attributes[1], op_.attributes[2]});
    again.flags = op_.flags;
    return op_.results.empty() ? operands.back() : b_.reinterpret(b_.function().add_result(again, element_), type_);
  }

  Builder& b_;
  const Op& op_;
  Type type_;
  Value* start_;
  const Memory& host_;
  Type element_;
};

/// The arrays of one function, or its buffers.
class Retyping {
public:
  Retyping(Function& function, bool buffers) : function_(function) {
    const auto add = [&](Value* pointer) -> Memory* {
      if ((pointer->type.space() == Space::Global) != buffers) return nullptr;
      Value* root = root_of(pointer);
      Memory& memory = memories_[root->id];
      memory.root = root;
      return &memory;
    };
    walk(function, [&](Op& op) {
      if (op.code == Opcode::Alloc) add(op.result());
      Memory* memory = op.has(Access) || op.code == Opcode::Misalignment ? add(op.memory()) : nullptr;
      if (memory) memory->is_written |= (op.effects() & (Writes | Orders)) != 0;
    });
  }

  std::vector<BoundBuffer> add_parameters() {
    const auto parameter = [&] { return function_.add_argument(function_.body(), DType::U32); };
    std::vector<BoundBuffer> bound;
    for (auto& [id, memory] : memories_) {
      memory.start = parameter();
      std::int64_t number = 0;
      for (auto& [other_id, other] : memories_) {
        const bool may_host = other.is_written && (!memory.is_written || other_id < id);
        if (may_host && function_.module().facts.overlap) memory.other_hosts[number] = &other;
        ++number;
      }
      if (!memory.other_hosts.empty()) memory.host = parameter();
      bound.push_back({memory.root, memory.is_written, memory.start, memory.host});
    }
    return bound;
  }

  void run(Storable storable) {
    if (memories_.empty()) return;
    walk(function_, [&](Op& op) {
      Memory* memory = op.has(Access) ? find(op) : nullptr;
      if (!memory) return;
      memory->note(op);
      for (const auto& [number, host] : memory->other_hosts) host->note(op);
    });
    for (auto& [id, memory] : memories_) memory.choose_element(storable);
    rewrite(function_, [&](Builder& builder, Op& op) -> Value* {
      const Memory* memory = op.has(Access) || op.code == Opcode::Misalignment ? find(op) : nullptr;
      if (!memory) return nullptr;
      builder.flags = 0;
      return op.has(Access) ? route(builder, op, *memory) : misalignment(builder, op, *memory);
    });
    for (const auto& [id, memory] : memories_) memory.retype(function_.module());
    walk(function_, [&](Op& op) {
      if (op.code == Opcode::View && find(op)) op.erase();
    });
  }

private:
  Memory* find(const Op& op) {
    const auto found = memories_.find(root_of(op.memory())->id);
    return found == memories_.end() ? nullptr : &found->second;
  }

  static Value* misalignment(Builder& builder, const Op& op, const Memory& memory) {
    const Expr skipped(builder, builder.integer(DType::U32, offset_of(op.memory())));
    return (memory.start ? skipped + Expr(builder, memory.start) : skipped) & (word_bytes - 1);
  }

  static Value* route(Builder& builder, const Op& op, const Memory& memory) {
    if (!memory.host) return Rebuilder(builder, op, memory, memory).rebuild();
    std::vector<std::int64_t> cases;
    cases.reserve(memory.other_hosts.size());
    for (const auto& [number, host] : memory.other_hosts) cases.push_back(number);
    Op& choice = builder.create_switch(memory.host, cases);
    for (std::size_t i = 0; i <= cases.size(); ++i) {
      Builder arm = builder.at_end(*choice.regions[i]);
      Value* value = Rebuilder(arm, op, memory, i < cases.size() ? *memory.other_hosts.at(cases[i]) : memory).rebuild();
      arm.create(Opcode::Yield, std::span(&value, op.results.size()));
    }
    return op.results.empty() ? memory.host : builder.function().add_result(choice, op.result()->type);
  }

  Function& function_;
  std::map<std::uint32_t, Memory> memories_;  ///< By their roots' ids.
};

}  // namespace

void retype_arrays(Module& module, Storable storable) {
  for (Function* function : module.functions) Retyping(*function, false).run(storable);
  verify_after(module, "retype_arrays");
}

std::vector<BoundBuffer> bind_buffers(Module& module, Storable storable) {
  Retyping retyping(module.kernel(), true);
  std::vector<BoundBuffer> bound = retyping.add_parameters();
  retyping.run(storable);
  verify_after(module, "bind_buffers");
  return bound;
}

}  // namespace cubist::passes
