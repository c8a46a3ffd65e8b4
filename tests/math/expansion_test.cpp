#include <fmt/core.h>

#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "math/functions.hpp"
#include "passes/passes.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

/// A kernel that runs `body`, which makes %result of %x (f32x2) and %n (i32x2), after `passes::define`.
std::unique_ptr<ir::Module> defined(std::string_view body) {
  auto module = ir::parse(fmt::format(R"(cubist 1
launch units(1, 1, 1) plane(32)
kernel "k"(%floats: ptr<global, [f32x2]>, %ints: ptr<global, [i32x2]>) {{
  %x = load %floats, u32(0), true : f32x2
  %n = load %ints, u32(0), true : i32x2
  {}
  store %floats, u32(0), true, %result
  return
}}
)",
                                      body));
  passes::define(*module);
  return module;
}

std::string call_text(const ir::OpInfo& function, std::string_view flags = "") {
  const char* second = function.code == ir::Opcode::Powi ? ", %n" : is_unary(function.code) ? "" : ", %x";
  return fmt::format("%result = {}{} %x{}", function.name, flags, second);
}

TEST(MathExpansion, F32FunctionsNeedNo64BitType) {
  for (const ir::OpInfo& function : math_functions()) {
    const auto module = defined(call_text(function));
    for (const ir::Function* part : module->functions) {
      ir::walk(*part, [&](const ir::Op& op) {
        for (const ir::Value* result : op.results) EXPECT_LE(result->type.scalar_bits(), 32U) << function.name;
      });
    }
  }
}

TEST(MathExpansion, AngleReductionIsAddedOnce) {
  EXPECT_EQ(defined("%a = sin %x\n%b = cos %a\n%result = tan %b")->functions.size(), 2U);
}

TEST(MathExpansion, FastMathLeavesSixOpsToTheTarget) {
  std::string kept;
  for (const ir::OpInfo& function : math_functions()) {
    const auto module = defined(call_text(function, ".approximate"));
    ir::walk(module->kernel(), [&](const ir::Op& op) {
      if (op.code == function.code) kept += fmt::format("{} ", function.name);
    });
  }
  EXPECT_EQ(kept, "rsqrt exp2 log2 sin cos tanh ");
}

}  // namespace
}  // namespace cubist::test
