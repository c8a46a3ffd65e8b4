// Probes of whole-vector ops, and of the ops that carry a value unchanged.
#include "conformance/probes.hpp"
#include "conformance/samples.hpp"
#include "ir/evaluate.hpp"
#include "ir/expr.hpp"
#include "support/function_ref.hpp"

namespace cubist::test {
namespace {

using namespace ir;

/// One component of a column's value in the same unit, or zero if there is no column.
struct Source {
  const Column* column = nullptr;
  std::size_t component = 0;
};

void expect_from(Batch& batch, Value* result, FunctionRef<Source(unsigned unit, unsigned component)> source_of) {
  const unsigned parts = word_count(result->type.scalar());
  Words expected;
  for (unsigned unit = 0; unit < batch.units(); ++unit) {
    for (unsigned i = 0; i < result->type.width(); ++i) {
      const auto [column, component] = source_of(unit, i);
      for (unsigned k = 0; k < parts; ++k) {
        expected.push_back(
            column ? column->words[(std::size_t{unit} * column->value->type.width() + component) * parts + k] : 0);
      }
    }
  }
  batch.expect(result, std::move(expected));
}

void probe_rearrangement(Batch& batch, Opcode code, Type type) {
  Builder& builder = batch.builder();
  const unsigned width = type.width();
  const Column v = sampled(batch, type, 0);
  const Column s = sampled(batch, type.scalar(), 2);
  // Some indices are past the end.
  const Column index = batch.input(DType::U32, small_whole_numbers(DType::U32, 0, batch.units(), width + 1));
  switch (code) {
  case Opcode::Splat:
    return expect_from(batch, builder.splat(s.value, width), [&](unsigned, unsigned) { return Source{&s}; });
  case Opcode::Concat:
    return expect_from(batch, builder.concat({s.value, v.value}),
                       [&](unsigned, unsigned i) { return i == 0 ? Source{&s} : Source{&v, i - 1}; });
  case Opcode::Extract:
    return expect_from(batch, builder.extract(v.value, width / 2, width - width / 2),
                       [&](unsigned, unsigned i) { return Source{&v, width / 2 + i}; });
  case Opcode::Insert:
    return expect_from(batch, builder.emit(code, {v.value, s.value}, {width / 2}),
                       [&](unsigned, unsigned i) { return i == width / 2 ? Source{&s} : Source{&v, i}; });
  case Opcode::ExtractDynamic:
    return expect_from(batch, builder.emit(code, {v.value, index.value}), [&](unsigned unit, unsigned) {
      return index.words[unit] < width ? Source{&v, index.words[unit]} : Source{};
    });
  default:
    return expect_from(batch, builder.emit(code, {v.value, s.value, index.value}),
                       [&](unsigned unit, unsigned i) { return i == index.words[unit] ? Source{&s} : Source{&v, i}; });
  }
}

void probe_reduction(Batch& batch, Opcode code, Type type) {
  const DType scalar = type.dtype();
  const std::size_t count = std::size_t{batch.units()} * type.width();
  const Column a = batch.input(type, small_whole_numbers(scalar, 0, count, 5));
  const Column b = code == Opcode::Dot ? batch.input(type, small_whole_numbers(scalar, 1, count, 5)) : a;
  const auto term = [&](std::size_t i) {
    return code == Opcode::VectorSum ? a.words[i] : combine(Opcode::Mul, scalar, a.words[i], b.words[i]);
  };
  Words expected;
  for (std::size_t first = 0; first < count; first += type.width()) {
    std::uint64_t total = term(first);
    for (unsigned i = 1; i < type.width(); ++i) total = combine(Opcode::Add, scalar, total, term(first + i));
    if (code == Opcode::Magnitude || code == Opcode::Normalize) total = evaluate(Opcode::Sqrt, scalar, scalar, {total});
    if (code != Opcode::Normalize) {
      expected.push_back(total);
      continue;
    }
    for (unsigned i = 0; i < type.width(); ++i)
      expected.push_back(combine(Opcode::Div, scalar, a.words[first + i], total));
  }
  Builder& builder = batch.builder();
  batch.expect(code == Opcode::Dot ? builder.emit(code, {a.value, b.value}) : builder.emit(code, {a.value}), expected);
}

/// Two values, and a choice between them that differs among the units.
struct Choice {
  Choice(Batch& batch, Type type)
      : first(sampled(batch, type, 0)), second(sampled(batch, type, 1)), takes_first(sampled(batch, DType::Bool, 2)) {}

  void expect(Batch& batch, Value* result) const {
    expect_from(batch, result,
                [&](unsigned unit, unsigned i) { return Source{takes_first.words[unit] != 0 ? &first : &second, i}; });
  }

  Column first;
  Column second;
  Column takes_first;
};

void probe_branch(Batch& batch, Opcode code, Type type) {
  const Choice choice(batch, type);
  Builder& builder = batch.builder();
  Value* condition = choice.takes_first.value;
  Op& branch = code == Opcode::If ? builder.create_if(condition, {type})
                                  : builder.create_switch(builder.cast(condition, type.dtype()), {1}, {type});
  builder.at_end(*branch.regions[0]).create(Opcode::Yield, {choice.first.value});
  builder.at_end(*branch.regions[1]).create(Opcode::Yield, {choice.second.value});
  choice.expect(batch, branch.result());
}

/// Swaps two carried values an even or an odd number of times.
void probe_loop(Batch& batch, Opcode /*code*/, Type type) {
  const Choice choice(batch, type);
  Builder& builder = batch.builder();
  const Expr trips = Expr(builder, choice.takes_first.value).cast(DType::U32) + 1;
  Op& loop = builder.create_loop({trips.value(), choice.first.value, choice.second.value}, {type});
  const List<Value*>& carried = loop.regions[0]->arguments;
  Builder body = builder.at_end(*loop.regions[0]);
  Op& done = body.create_if(Expr(body, carried[0]) == 0);
  body.at_end(*done.regions[0]).jump(Opcode::Break, loop, {carried[1]});
  body.at_end(*done.regions[1]).create(Opcode::Yield);
  body.jump(Opcode::Continue, loop, {(Expr(body, carried[0]) - 1).value(), carried[2], carried[1]});
  choice.expect(batch, loop.result());
}

void probe_call(Batch& batch, Opcode /*code*/, Type type) {
  const Choice choice(batch, type);
  Function& callee = batch.module().add_function("choose");
  callee.result_types = {type};
  for (const Type parameter : {Type(DType::Bool), type, type}) callee.add_argument(callee.body(), parameter);
  Builder body(callee);
  body.create(Opcode::Return, {body.emit(Opcode::Select, callee.parameters())});
  choice.expect(
      batch,
      batch.builder().call(callee, {choice.takes_first.value, choice.first.value, choice.second.value}).result());
}

void probe_variable(Batch& batch, Opcode code, Type type) {
  const Choice choice(batch, type);
  Builder& builder = batch.builder();
  Value* variable = builder.emit(code, {choice.second.value});
  Op& branch = builder.create_if(choice.takes_first.value);
  builder.at_end(*branch.regions[0]).emit(Opcode::Set, {variable, choice.first.value});
  for (Block* region : branch.regions) builder.at_end(*region).create(Opcode::Yield);
  choice.expect(batch, builder.emit(Opcode::Get, {variable}));
}

/// A local array with a run-time index, and a shared array that the units read in reverse.
void probe_alloc(Batch& batch, Opcode code, Type type) {
  const Choice choice(batch, type);
  Builder& builder = batch.builder();
  Value* always = builder.boolean(true);
  const Expr index = Expr(builder, choice.takes_first.value).cast(DType::U32);
  Value* local = builder.emit_as(Type::pointer(Type::array(type, 2), Space::Local), code);
  builder.emit(Opcode::Store, {local, index.like(1).value(), always, choice.first.value});
  builder.emit(Opcode::Store, {local, index.like(0).value(), always, choice.second.value});
  choice.expect(batch, builder.emit_as(type, Opcode::Load, {local, index.value(), always}));

  Value* shared = builder.emit_as(Type::pointer(Type::array(type, batch.units()), Space::Shared), code);
  builder.emit(Opcode::Store, {shared, batch.position(), always, choice.first.value});
  builder.emit(Opcode::SyncCube);
  const Expr opposite = (batch.units() - 1) - Expr(builder, batch.position());
  Words expected;
  for (auto end = choice.first.words.end(); end != choice.first.words.begin(); end -= word_count(type)) {
    expected.insert(expected.end(), end - word_count(type), end);
  }
  batch.expect(builder.emit_as(type, Opcode::Load, {shared, opposite.value(), always}), expected);
}

/// Where its guard is false, a load gives 0 and a store does nothing.
void probe_guarded_access(Batch& batch, Opcode code, Type type) {
  const auto [first, second, guard] = Choice(batch, type);
  Words expected = first.words;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (guard.words[i / word_count(type)] == 0) expected[i] = code == Opcode::Load ? 0 : second.words[i];
  }
  Builder& builder = batch.builder();
  if (code == Opcode::Store) {
    builder.emit(code, {batch.memory(type, second.words, expected), batch.position(), guard.value, first.value});
    return;
  }
  Value* array = batch.memory(type, first.words, first.words);
  batch.expect(builder.emit_as(type, code, {array, batch.position(), guard.value}), expected);
}

}  // namespace

Probe value_probe(Opcode code) {
  switch (code) {
  case Opcode::Splat:
  case Opcode::Concat:
  case Opcode::Extract:
  case Opcode::Insert:
  case Opcode::ExtractDynamic:
  case Opcode::InsertDynamic: return probe_rearrangement;
  case Opcode::VectorSum:
  case Opcode::Dot:
  case Opcode::Magnitude:
  case Opcode::Normalize: return probe_reduction;
  case Opcode::If:
  case Opcode::Switch: return probe_branch;
  case Opcode::Loop: return probe_loop;
  case Opcode::Call: return probe_call;
  case Opcode::Variable: return probe_variable;
  case Opcode::Alloc: return probe_alloc;
  case Opcode::Load:
  case Opcode::Store: return probe_guarded_access;
  default: return nullptr;
  }
}

}  // namespace cubist::test
