#include "program.hpp"

namespace program {
namespace {

class Generator {
public:
  Generator(unsigned seed, Licence licence) : state_(seed * 0x9e3779b97f4a7c15 + 1), licence_(licence) {}

  Block block(unsigned depth, bool in_loop, bool may_jump) {
    Block statements;
    for (unsigned count = 1 + random(depth == 0 ? 5 : 3); count > 0; --count) {
      statements.push_back(statement(depth, in_loop));
    }
    if (may_jump && random(3) == 0) {
      constexpr Statement::Kind jumps[] = {Statement::Return, Statement::Exit,     Statement::Break,
                                           Statement::Break,  Statement::Continue, Statement::Continue};
      statements.push_back({jumps[random(in_loop ? 6 : 2)]});
    }
    return statements;
  }

private:
  unsigned random(unsigned limit) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<unsigned>(state_ >> 33) % limit;
  }

  Expression place(unsigned depth) {
    if (random(2) == 0) return {Expression::Name, random(64)};
    return {Expression::Element, 0, {number(depth + 1)}};
  }

  Expression number(unsigned depth) {
    if (licence_ == Licence::HostState && random(8) == 0) return {Expression::HostState};
    switch (random(depth < 2 ? 8 : 3)) {
    case 0: return {Expression::Literal, random(8)};
    case 1:
    case 2: return {Expression::Name, random(64)};
    case 3: return place(depth);
    case 4: return {Expression::Increment, 0, {place(depth)}};
    default:
      return {static_cast<Expression::Kind>(Expression::Add + random(3)), 0, {number(depth + 1), number(depth + 1)}};
    }
  }

  Expression condition(unsigned depth) {
    switch (random(depth < 2 ? 7 : 1)) {
    case 1: return {Expression::And, 0, {condition(depth + 1), condition(depth + 1)}};
    case 2: return {Expression::Or, 0, {condition(depth + 1), condition(depth + 1)}};
    case 3: return {Expression::Not, 0, {condition(depth + 1)}};
    default: return {Expression::Less, 0, {number(1), number(1)}};
    }
  }

  Statement simple_statement() {
    if (licence_ == Licence::HostState && random(6) == 0) return {Statement::ChangeHostState};
    switch (random(7)) {
    case 0: return {Statement::Swap, {place(0), place(0)}};
    case 1: return {Statement::Copy, {number(0)}};
    case 2: return {Statement::Reference, {place(0)}};
    case 3:
    case 4: return {Statement::Assign, {place(0), number(0)}};
    default: return {Statement::Update, {place(0), number(0)}};
    }
  }

  Statement statement(unsigned depth, bool in_loop) {
    if (depth >= 4 || random(depth + 2) > 0) return simple_statement();
    const auto body = [&](bool loop) { return block(depth + 1, loop, random(4) == 0); };
    const auto arm = [&] { return block(depth + 1, in_loop, true); };
    switch (random(licence_ == Licence::HostJumps ? 13 : 9)) {
    case 0:
    case 1: return {Statement::Range, {number(1)}, {body(true)}};
    case 2: return {Statement::While, {condition(0)}, {body(true)}};
    case 3: return {Statement::Returning, {}, {body(false)}};
    case 4: return {Statement::Switch, {number(1)}, {body(false), body(false), body(false)}};
    case 5:
    case 6: return {Statement::If, {condition(0)}, {arm(), {}}};
    case 7:
    case 8: return {Statement::If, {condition(0)}, {arm(), arm()}};
    case 9:
    case 10: return {Statement::HostLoop, {}, {body(true)}};
    default: return {Statement::Helper, {}, {body(false)}};
    }
  }

  std::uint64_t state_;
  Licence licence_;
};

}  // namespace

Block generate(unsigned seed, Licence licence) {
  Generator generator(seed, licence);
  Block statements = generator.block(0, false, false);
  for (Statement& more : generator.block(0, false, false)) statements.push_back(std::move(more));
  return statements;
}

}  // namespace program
