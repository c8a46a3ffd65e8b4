// The IR that tracing gives, and how much work it takes to get it.
#include <thread>

#include "four_kernels.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "run.hpp"

namespace {

using namespace cubist;
using namespace cubist::test;

std::string trace(FunctionRef<void(const Slice<int>&)> body) {
  ir::Module module;
  lang::trace_kernel(module, {}, "test", [&] {
    const auto run = [&](const Slice<int>& a) {
      lang::bind_kernel_parameters(lang::Leaves(a));
      body(a);
    };
    lang::with_copies(run, Slice<int>());
  });
  ir::verify(module);
  return ir::print(module, {.locations = false});
}

std::size_t count(const std::string& text, std::string_view part) {
  std::size_t found = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(Trace, MakesVariablesOnlyOfWhatIsAssigned) {
  const std::string text = trace([](const Slice<int>& a) {
    const I32 x = a[0];
    I32 y = x;
    y += x * 2;
    a[1] = y;
  });
  EXPECT_EQ(count(text, "variable"), 1U) << text;
  EXPECT_EQ(count(text, "load"), 1U) << text;
}

TEST(Trace, BranchesForLogicOnlyWhereTheRightSideCouldBeObserved) {
  EXPECT_EQ(count(trace([](const Slice<int>& a) { a[0] = cast<int>(unit_pos() < 3 && a.size() > 2); }), "if "), 0U);
  EXPECT_EQ(count(trace([](const Slice<int>& a) { a[0] = cast<int>(unit_pos() < 3 && a[1] > 2); }), "if "), 1U);
}

TEST(Trace, ScopesEndWithTheirObjects) {
  const std::string text = trace([](const Slice<int>& a) {
    const F32 x = cast<float>(unchecked([&] { return a[unit_pos()]; }));
    a[unit_pos()] = cast<int>(sin(fast_math([&] { return exp(x); })));
  });
  EXPECT_EQ(count(text, "less"), 1U) << text;
  EXPECT_EQ(count(text, "exp."), 1U) << text;
  EXPECT_EQ(count(text, "sin."), 0U) << text;
}

I32 scaled(const I32& x, int factor) { return x * factor; }

TEST(Trace, MakesOneFunctionForEachComptimeKey) {
  const std::string text = trace([](const Slice<int>& a) {
    for (const int factor : {2, 3, 2, 2}) {
      if_ (a[0] > 0) a[0] = call<scaled>(a[0], factor);
    }
  });
  EXPECT_EQ(count(text, "function \"scaled"), 2U) << text;
  EXPECT_EQ(count(text, "call "), 4U) << text;
}

TEST(Trace, NamesKernelsWithoutScopesOrTemplateArguments) {
  static constexpr auto lambda = [] {};
  EXPECT_EQ(lang::function_name(lang::spelling<four::gelu_kernel<float>>()), "gelu_kernel");
  EXPECT_EQ(lang::function_name(lang::spelling<scaled>()), "scaled");
  EXPECT_EQ(lang::function_name(lang::spelling<lambda>()), "lambda");
}

TEST(Trace, RunsOnSeveralThreadsAtOnce) {
  const auto body = [](const Slice<int>& a) {
    for (auto& x : a) {
      if_ (x > 0) break;
      x = call<scaled>(x, 2);
    }
  };
  const std::string expected = trace(body);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i) EXPECT_EQ(trace(body), expected);
    });
  }
}

// The cost of replay, as the number of times that the host runs a statement.

void nest_loops(const Slice<int>& a, int depth, unsigned& visits) {
  if (depth == 0) return void(a[0] += static_cast<int>(++visits * 0));
  for ([[maybe_unused]] const auto& i : range(a[depth])) nest_loops(a, depth - 1, visits);
}

TEST(ReplayCost, OfNestedLoopsGrowsWithTheirDepthAndNotAsAPower) {
  for (const int depth : {5, 10, 20}) {
    unsigned visits = 0;
    trace([&](const Slice<int>& a) { nest_loops(a, depth, visits); });
    EXPECT_LE(visits, 16U * depth);
  }
}

/// How often the whole function runs.
unsigned runs_of(FunctionRef<void(const Slice<int>&)> body) {
  unsigned runs = 0;
  trace([&](const Slice<int>& a) {
    ++runs;
    body(a);
  });
  return runs;
}

TEST(ReplayCost, OfOneBranchIsTwoRuns) {
  EXPECT_EQ(runs_of([](const Slice<int>& a) {
              if_ (a[0] > 0) a[0] = 1;
            }),
            2U);
}

TEST(ReplayCost, OfEarlyReturnsIsOneRunEach) {
  const auto body = [](const Slice<int>& a) {
    for (int i = 0; i < 64; ++i) {
      if_ (a[i] > 0) return;
    }
    a[0] = 1;
  };
  EXPECT_LE(runs_of(body), 64U + 4);
}

TEST(ReplayCost, OfBranchesInARowIsAFewRuns) {
  const auto body = [](const Slice<int>& a) {
    I32 x = a[0];
    for (int i = 0; i < 10000; ++i) {
      if_ (x > i) x -= 1;
    }
  };
  EXPECT_LE(runs_of(body), 5U);
}

TEST(ReplayCost, OfLoopsWithBreaksInARowIsBounded) {
  const auto body = [](const Slice<int>& a) {
    const I32 x = a[0];
    for (int i = 0; i < 600; ++i) {
      while_ (true) {
        if_ (x > i) break;
      }
    }
  };
  EXPECT_LE(runs_of(body), 280U);
}

DEVICE_SUITE(LongKernels);

TEST_P(LongKernels, With64EarlyReturnsAreRight) {
  const auto first_set = results<int>(queue(), 66, {1, 66}, [](const Slice<int>& out) {
    for (int i = 0; i < 64; ++i) {
      out[unit_pos()] = i;
      if_ (unit_pos() == i) return;
    }
    out[unit_pos()] = -1;
  });
  Values<int> expected = counting<int>(66);
  expected[64] = expected[65] = -1;
  EXPECT_EQ(first_set, expected);
}

TEST(LongKernel, With10000BranchesIsRight) {
  const auto counts = results<int>(Queue(Device::open("check")), 4, {1, 4}, [](const Slice<int>& out) {
    I32 count = 0;
    const U32 limit = unit_pos() * 4000;
    for (int i = 0; i < 10000; ++i) {
      if_ (limit > i) ++count;
    }
    out[unit_pos()] = count;
  });
  EXPECT_EQ(counts, (Values<int>{0, 4000, 8000, 10000}));
}

}  // namespace
