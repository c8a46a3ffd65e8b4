// Accesses are gathered into groups whose addresses differ by constants. A merged load stands where the first of its
// members stood and a merged store where the last did, so a group closes at any op that a member must not cross.
#include <algorithm>
#include <optional>

#include "ir/walk.hpp"
#include "passes/analysis/memory.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"

namespace cubist::passes {

using namespace ir;

namespace {

// These bound the work for each access.
constexpr std::size_t max_open_groups = 32;
constexpr std::size_t max_members = 512;
constexpr std::int64_t max_distance = std::int64_t{1} << 30;

struct Member {
  Op* op;
  unsigned position;  ///< In the block.
  IndexParts index;
  std::int64_t begin;  ///< Bytes from the element at the base index.
  std::int64_t end;

  bool overlaps(const Member& other) const { return begin < other.end && other.begin < end; }
  /// Whether the distance to the other access is known.
  bool is_relative_of(const Member& other) const {
    return op->memory() == other.op->memory() && index.base == other.index.base;
  }
};

bool overlaps_any(const Member& access, std::span<const Member> others) {
  return std::ranges::any_of(others, [&](const Member& other) { return access.overlaps(other); });
}

struct Group {
  std::vector<Member> members;
  /// Stores since the first load, which later loads of the same bytes must stay behind.
  std::vector<Member> stores;

  const Member& first() const { return members.front(); }
  bool loads() const { return first().op->code == Opcode::Load; }
  bool accepts(const Member& access) const {
    return access.op->code == first().op->code && access.is_relative_of(first()) &&
           access.op->guard() == first().op->guard();
  }
};

/// Accesses, by address, that one of `size` bytes replaces.
struct Run {
  std::span<const Member> members;
  std::int64_t size;

  /// The members' scalar type if they agree, else unsigned integers that each is made of.
  Type type() const {
    const Type scalar = accessed_type(*members.front().op).scalar();
    std::uint64_t least = scalar.size();
    bool same = true;
    for (const Member& member : members) {
      const Type other = accessed_type(*member.op).scalar();
      same = same && other == scalar;
      least = std::min(least, other.size());
    }
    const auto bytes = static_cast<std::uint64_t>(size);
    return same ? scalar.with_width(static_cast<unsigned>(bytes / least)) : unsigned_vector(least, bytes);
  }
  Piece piece_of(const Member& member, Type whole) const {
    const auto scalar_size = static_cast<std::int64_t>(whole.scalar().size());
    return {static_cast<unsigned>((member.begin - members.front().begin) / scalar_size),
            static_cast<unsigned>((member.end - member.begin) / scalar_size)};
  }
};

class Merger {
public:
  explicit Merger(Function& function) : function_(function) {}

  bool run() {
    gather(function_.body());
    if (closed_.empty()) return false;
    const Ranges ranges(function_);
    std::vector<Run> runs;
    for (std::vector<Member>& members : closed_) find_runs(members, ranges, runs);
    for (const Run& each : runs) merge(each);
    if (!runs.empty()) walk(function_, [](Op&) {});
    return !runs.empty();
  }

private:
  void gather(const Block& block) {
    unsigned position = 0;
    for (Op& op : block) {
      op.resolve_operands();
      if (const std::optional<Member> access = describe(op, position++)) {
        add(*access);
      } else if (op.has(HasRegions | Terminator) || (op.effects() & ~unsigned{Allocates | Convergent}) != 0) {
        close_if([](const Group&) { return true; });
        for (const Block* region : op.regions) gather(*region);
      }
    }
  }

  static std::optional<Member> describe(Op& op, unsigned position) {
    if (op.code != Opcode::Load && op.code != Opcode::Store) return std::nullopt;
    const IndexParts index = take_apart(op.index());
    const auto stride = static_cast<std::int64_t>(op.memory()->type.element().size());
    if (index.constant <= -max_distance || index.constant >= max_distance || stride >= max_distance)
      return std::nullopt;
    const std::int64_t begin = index.constant * stride + op.offset();
    return Member{&op, position, index, begin, begin + static_cast<std::int64_t>(accessed_type(op).size())};
  }

  /// Whether the group must close, since it would otherwise change its order with the access.
  bool conflicts(const Group& group, const Member& access) const {
    const bool loads = access.op->code == Opcode::Load;
    if (loads && group.loads()) return group.accepts(access) && overlaps_any(access, group.stores);
    if (!access.is_relative_of(group.first())) {
      return may_alias(function_, access.op->memory(), group.first().op->memory());
    }
    return !group.loads() && overlaps_any(access, group.members);
  }

  void add(const Member& access) {
    close_if([&](const Group& group) {
      return group.members.size() + group.stores.size() >= max_members || conflicts(group, access);
    });
    if (access.op->code == Opcode::Store) {
      for (Group& group : open_) {
        if (group.loads() && access.is_relative_of(group.first())) group.stores.push_back(access);
      }
    }
    const Type type = accessed_type(*access.op);
    if (type.size() >= max_access_bytes || type.is(Boolean | Complex)) return;
    for (Group& group : open_) {
      if (group.accepts(access)) return group.members.push_back(access);
    }
    if (open_.size() == max_open_groups) {
      close(open_.front());
      open_.erase(open_.begin());
    }
    open_.push_back({{access}, {}});
  }

  void close(Group& group) {
    if (group.members.size() > 1) closed_.push_back(std::move(group.members));
  }

  void close_if(FunctionRef<bool(const Group&)> wanted) {
    std::erase_if(open_, [&](Group& group) {
      if (!wanted(group)) return false;
      close(group);
      return true;
    });
  }

  /// How many of the members, which are sorted, one access of `size` bytes at the first would replace; 0 if it cannot.
  static std::size_t count_covered(std::span<const Member> members, std::int64_t size) {
    const Member& first = members.front();
    std::int64_t end = first.begin;
    std::int64_t covered = 0;
    std::size_t count = 0;
    for (const Member& member : members) {
      const auto scalar_size = static_cast<std::int64_t>(accessed_type(*member.op).scalar().size());
      if (member.end > first.begin + size || (member.begin - first.begin) % scalar_size != 0) break;
      covered += std::max(member.end, end) - std::max(member.begin, end);
      end = std::max(end, member.end);
      ++count;
    }
    // A load may take in unused bytes of its own element, such as the fourth field of four.
    const auto stride = static_cast<std::int64_t>(first.op->memory()->type.element().size());
    const bool may_skip = first.op->code == Opcode::Load && first.op->offset() + size <= stride;
    return covered == size || (may_skip && 2 * covered > size) ? count : 0;
  }

  void find_runs(std::vector<Member>& members, const Ranges& ranges, std::vector<Run>& runs) const {
    std::ranges::sort(members, [](const Member& a, const Member& b) {
      return a.begin != b.begin ? a.begin < b.begin : a.position < b.position;
    });
    for (std::span<const Member> rest = members; rest.size() > 1;) {
      std::int64_t size = std::min(known_alignment(function_, *rest.front().op, ranges), max_access_bytes);
      while (size > 1 && count_covered(rest, size) < 2) size /= 2;
      const std::size_t count = size > 1 ? count_covered(rest, size) : 1;
      if (count > 1) runs.push_back({rest.first(count), size});
      rest = rest.subspan(count);
    }
  }

  void merge(const Run& run) {
    const Member& lowest = run.members.front();
    const auto [earliest, latest] =
        std::minmax_element(run.members.begin(), run.members.end(),
                            [](const Member& a, const Member& b) { return a.position < b.position; });
    const bool loads = lowest.op->code == Opcode::Load;
    Builder builder(function_, loads ? *earliest->op : *latest->op);
    builder.flags = 0;
    Value* index = lowest.op->index();
    if (loads && earliest->op->index() != index) index = index_again(builder, lowest);
    if (loads) {
      merge_loads(builder, run, index);
    } else {
      merge_stores(builder, run, index);
    }
  }

  /// The member's index, computed where the builder stands.
  static Value* index_again(Builder& builder, const Member& member) {
    Value* constant = builder.integer(member.op->index()->type, member.index.constant);
    if (!member.index.base) return constant;
    return member.index.constant == 0 ? member.index.base : builder.emit(Opcode::Add, {member.index.base, constant});
  }

  static void merge_loads(Builder& builder, const Run& run, Value* index) {
    const Op& lowest = *run.members.front().op;
    Value* whole =
        builder.emit_as(run.type(), Opcode::Load, {lowest.memory(), index, lowest.guard()}, {lowest.offset()});
    std::vector<Value*> parts;
    for (const Member& member : run.members) {
      parts.push_back(
          builder.reinterpret(slice(builder, whole, run.piece_of(member, whole->type)), accessed_type(*member.op)));
    }
    for (std::size_t i = 0; i < parts.size(); ++i) run.members[i].op->replace_with(parts[i]);
  }

  static void merge_stores(Builder& builder, const Run& run, Value* index) {
    const Op& lowest = *run.members.front().op;
    const Type type = run.type();
    std::vector<Value*> parts;
    for (const Member& member : run.members) {
      parts.push_back(builder.reinterpret(member.op->operands[3], type.with_width(run.piece_of(member, type).width)));
    }
    builder.emit(Opcode::Store, {lowest.memory(), index, lowest.guard(), builder.concat(parts)}, {lowest.offset()});
    for (const Member& member : run.members) member.op->erase();
  }

  Function& function_;
  std::vector<Group> open_;
  std::vector<std::vector<Member>> closed_;
};

}  // namespace

bool merge_accesses(Function& function) { return Merger(function).run(); }

}  // namespace cubist::passes
