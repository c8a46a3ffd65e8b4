#include "passes/reports.hpp"

#include <unordered_set>

#include "ir/expr.hpp"
#include "ir/walk.hpp"

namespace cubist::passes {
namespace {

using namespace ir;

void append_words(Builder& b, Value* value, std::vector<Value*>& words) {
  const Type scalar = value->type.scalar();
  for (unsigned i = 0; i < value->type.width(); ++i) {
    Value* part = b.extract(value, i);
    if (scalar.size() < 4) {
      words.push_back(b.cast(scalar.is_bool() ? part : b.reinterpret(part, scalar.as_unsigned()), DType::U32));
      continue;
    }
    part = b.reinterpret(part, Type::vector(DType::U32, words_of(scalar)));
    for (unsigned word = 0; word < words_of(scalar); ++word) words.push_back(b.extract(part, word));
  }
}

/// Runs `fill` on a block that is entered where `condition` holds.
void when(Builder& b, Value* condition, FunctionRef<void(Builder&)> fill) {
  const Op& branch = b.create_if(condition);
  Builder inside = b.at_end(*branch.regions[0]);
  fill(inside);
  if (!inside.block().last->has(Terminator)) inside.create(Opcode::Yield);
  b.at_end(*branch.regions[1]).create(Opcode::Yield);
}

class Lowering {
public:
  std::vector<Report> run(const Module& module) {
    for (Function* function : callees_first(module)) {
      buffer_ = nullptr;
      walk(*function, [&](Op& op) { lower(*function, op); });
    }
    return std::move(reports_);
  }

private:
  void lower(Function& function, Op& op) {
    if (op.code != Opcode::Print && op.code != Opcode::Assert && !reporting_.contains(op.callee)) return;
    if (!buffer_) {
      buffer_ = function.add_argument(function.body(), Type::pointer(Type::runtime_array(DType::U32), Space::Global));
      first_number_ = function.add_argument(function.body(), DType::U32);
      reporting_.insert(&function);
    }
    if (op.callee) {
      op.operands.insert(op.operands.end(), {buffer_, first_number_});
      return;
    }
    Builder b(function, op);
    const Expr number = Expr(b, first_number_) + reports_.size();
    reports_.push_back({std::string(op.text), op.location.file, op.location.line, op.code == Opcode::Print, {}});
    op.code == Opcode::Print ? lower_print(b, op, number) : lower_assert(b, op, number);
    op.erase();
  }

  void store(Builder& b, Value* start, std::uint32_t first, Items<Value*> words) const {
    for (Value* word : words)
      b.emit(Opcode::Store, {buffer_, start, b.boolean(true), word}, {std::int64_t{4} * first++});
  }

  void lower_print(Builder& b, const Op& op, Expr number) {
    std::vector<Value*> words{number};
    for (Value* operand : op.operands) {
      reports_.back().operands.push_back(operand->type);
      append_words(b, operand, words);
    }
    // Asking only while there is room keeps the count from wrapping, however much is printed.
    constexpr std::uint32_t room = ReportWords - FirstRecord;
    Value* counter = number.like(std::uint32_t{WordsUsed});
    const Expr used(b, b.emit_as(DType::U32, Opcode::AtomicLoad, {buffer_, counter, b.boolean(true)}));
    when(b, used <= room, [&](Builder& asking) {
      const Expr start(asking,
                       asking.emit(Opcode::AtomicAdd, {buffer_, counter, b.boolean(true), number.like(words.size())}));
      when(asking, start + words.size() <= room, [&](Builder& writing) { store(writing, start, FirstRecord, words); });
    });
  }

  void lower_assert(Builder& b, const Op& op, Expr number) const {
    when(b, !Expr(b, op.operands[0]), [&](Builder& failed) {
      Value* zero = number.like(0);
      const Expr before(
          failed, failed.emit(Opcode::AtomicCompareExchange,
                              {buffer_, number.like(std::uint32_t{FailedAssertion}), b.boolean(true), zero, number}));
      when(failed, before == 0, [&](Builder& first) {
        constexpr auto linear = static_cast<std::int64_t>(Axis::Linear);
        std::vector<Value*> words{first.emit(Opcode::UnitPos, {}, {linear})};
        append_words(first, first.cast(first.emit(Opcode::CubePos, {}, {linear}), DType::U64), words);
        store(first, zero, FailedUnit, words);
      });
      failed.create(Opcode::Exit);
    });
  }

  std::vector<Report> reports_;
  std::unordered_set<const Function*> reporting_;
  Value* buffer_ = nullptr;
  Value* first_number_ = nullptr;
};

}  // namespace

unsigned words_of(Type operand) { return operand.width() * (static_cast<unsigned>(operand.scalar().size() + 3) / 4); }

std::vector<Report> lower_reports(Module& module) {
  drop_uncalled_functions(module);
  return Lowering().run(module);
}

}  // namespace cubist::passes
