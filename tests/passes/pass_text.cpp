#include "pass_text.hpp"

#include <algorithm>

#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/passes.hpp"
#include "support/fail.hpp"

namespace cubist::test {

std::unique_ptr<ir::Module> kernel_of(std::string_view body, std::string_view rest, std::string_view facts) {
  return ir::parse(fmt::format(
      "cubist 1\nlaunch units(64, 1, 1) plane(32) aligned {}\nkernel \"k\"(%in: ptr<global, [f32]>, "
      "%out: ptr<global, [f32]>, %words: ptr<global, [u32]>, %n: u32 <= 2147483647, %u: u32, %s: i32, %x: f32, "
      "%y: f32, %c: bool) {{\n{}\nreturn\n}}\n{}",
      facts, body, rest));
}

void run_passes(ir::Module& module, std::initializer_list<std::string_view> names) {
  const auto all = passes::named_passes();
  for (const std::string_view name : names) {
    const auto pass = std::ranges::find_if(all, [&](const auto& each) { return each.name == name; });
    if (pass == all.end()) fail("there is no pass {}", name);
    pass->run(module);
  }
}

testing::AssertionResult becomes(std::initializer_list<std::string_view> passes, std::string_view before,
                                 std::string_view after, std::string_view facts) {
  const auto module = kernel_of(before, "", facts);
  run_passes(*module, passes);
  const std::string got = ir::print(*module, {.locations = false});
  const std::string wanted = ir::print(*kernel_of(after, "", facts), {.locations = false});
  if (got == wanted) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got\n" << got << "wanted\n" << wanted;
}

testing::AssertionResult stays(std::initializer_list<std::string_view> passes, std::string_view body,
                               std::string_view facts) {
  return becomes(passes, body, body, facts);
}

unsigned count_ops(const ir::Module& module, ir::Opcode code) {
  unsigned count = 0;
  for (const ir::Function* function : module.functions) {
    ir::walk(*function, [&](ir::Op& op) { count += op.code == code ? 1 : 0; });
  }
  return count;
}

}  // namespace cubist::test
