// Runs a random program. This is compiled twice: traced, and on plain numbers.

class Interpreter {
public:
  static void run_program(const Block& block, Slice<unsigned> a, U32 n) {
    Interpreter interpreter(a);
    U32 x = n;
    U32 y = 1;
    interpreter.names_ = {std::addressof(x), std::addressof(y), std::addressof(a[7])};
    if (interpreter.run(block) != Flow::Next) return;
    a[0] += x * 3 + y;
  }

private:
  explicit Interpreter(Slice<unsigned> a) : a_(a) {}

  U32& place(const Expression& e) {
    if (e.kind == Expression::Name) return *names_[e.number % names_.size()];
    return a_[number(e.operands[0]) % 8];
  }

  U32 number(const Expression& e) {
    switch (e.kind) {
    case Expression::Literal: return e.number;
    case Expression::HostState: return host_state_;
    case Expression::Name:
    case Expression::Element: return place(e);
    case Expression::Increment: return place(e.operands[0])++;
    default: break;
    }
    const U32 left = number(e.operands[0]);
    const U32 right = number(e.operands[1]);
    return e.kind == Expression::Add ? left + right : e.kind == Expression::Xor ? left ^ right : left * right;
  }

  Bool condition(const Expression& e) {
    if (e.kind == Expression::Not) return !condition(e.operands[0]);
    if (e.kind == Expression::And) return condition(e.operands[0]) && condition(e.operands[1]);
    if (e.kind == Expression::Or) return condition(e.operands[0]) || condition(e.operands[1]);
    const U32 left = number(e.operands[0]);
    return left % 8 < number(e.operands[1]) % 8;
  }

  Flow run(const Block& block, std::size_t position = 0) {
    for (; position < block.size(); ++position) {
      const Statement& s = block[position];
      if (s.kind == Statement::Reference) return run_with(place(s.operands[0]), block, position + 1);
      if (s.kind == Statement::Copy) {
        U32 copy = number(s.operands[0]);
        return run_with(copy, block, position + 1);
      }
      if (const Flow flow = run(s); flow != Flow::Next) return flow;
    }
    return Flow::Next;
  }

  Flow run_with(U32& name, const Block& block, std::size_t position) {
    names_.push_back(std::addressof(name));
    const Flow flow = run(block, position);
    names_.pop_back();
    return flow;
  }

  Flow run(const Statement& s) {
    switch (s.kind) {
    case Statement::If:
      if_ (condition(s.operands[0])) return run(s.blocks[0]);
      else return run(s.blocks[1]);
    case Statement::Switch:
      switch_(number(s.operands[0]) % 4, {0, 2}, [&](int k) { run(s.blocks[k / 2]); }, [&] { run(s.blocks[2]); });
      break;
    case Statement::Range: return run_range(s);
    case Statement::While: return run_while(s);
    case Statement::HostLoop: return run_host_loop(s);
    case Statement::Returning: returning([&] { run(s.blocks[0]); }); break;
    case Statement::Helper: run(s.blocks[0]); break;
    case Statement::Break: return Flow::Break;
    case Statement::Continue: return Flow::Continue;
    case Statement::Return: return Flow::Return;
    case Statement::Exit: exit_unit(); break;
    case Statement::ChangeHostState: ++host_state_; break;
    default: assign(s);
    }
    return Flow::Next;
  }

  void assign(const Statement& s) {
    U32& target = place(s.operands[0]);
    if (s.kind == Statement::Swap) return std::swap(target, place(s.operands[1]));
    const U32 value = number(s.operands[1]);
    if (s.kind == Statement::Assign) {
      target = value;
    } else {
      target += value;
    }
  }

  Flow run_range(const Statement& s) {
    for (auto i : range(U32(number(s.operands[0]) % 5))) {
      const Flow flow = run_with(i, s.blocks[0], 0);
      if (flow == Flow::Break) break;
      if (flow == Flow::Return) return flow;
    }
    return Flow::Next;
  }

  Flow run_while(const Statement& s) {
    U32 trips = 0;
    while_ (trips++ < 4 && condition(s.operands[0])) {
      const Flow flow = run(s.blocks[0]);
      if (flow == Flow::Break) break;
      if (flow == Flow::Return) return flow;
    }
    return Flow::Next;
  }

  Flow run_host_loop(const Statement& s) {
    for (int trip = 0; trip < 2; ++trip) {
      const Flow flow = run(s.blocks[0]);
      if (flow == Flow::Break) break;
      if (flow == Flow::Return) return flow;
    }
    return Flow::Next;
  }

  Slice<unsigned> a_;
  std::vector<U32*> names_;
  unsigned host_state_ = 0;
};
