// Printing, parsing and verifying.
#include "ir/text.hpp"

#include <fmt/core.h>

#include "ir/fingerprint.hpp"
#include "passes/passes.hpp"
#include "support/devices.hpp"

namespace cubist::test {
namespace {

constexpr std::string_view sample = R"(cubist 1
launch units(32, 2, 1) plane(32) wide aligned

kernel "a \"name\"\0a"(%0: ptr<global, [f32x4]>, %1: u64 <= 100, %2: i8) {
  %3 = alloc {align = 64} : ptr<shared, [8 x bytes<12, 4>]>
  %4 = absolute_pos {axis = y}
  %5 = loop ^0(%6 = %4, %7 = f32x4(0.1)) {unroll = never} : f32x4 @"dir/a b.cpp":7 {
    %8 = less %6, %1
    if %8 {rare = 1} {
      break ^0 %7
    } else {
      yield
    }
    %9 = load %0, %6, true : f32x4
    %10 = add.contract.no_nan %7, %9
    %11 = add %6, u64(18446744073709551615)
    continue ^0 %11, %10
  }
  %12, %13 = call "two" %5 : f16, bool
  switch %2 {cases = [-1, 5]} {
    %14 = atomic_add %3, u32(0), %13, i32(-3) {offset = 8, order = acquire_release, scope = cube}
    yield
  } else {
    print %12, f32(0x7fc00001), f64(-0) "{} {} {}"
    exit
  } else {
    yield
  }
  return
}

function "two"(%0: f32x4) : f16, bool {
  return f16(0.5), false
}
)";

/// Keeps only the locations that the text gave.
std::string reprint(std::string_view text) {
  std::string printed = ir::print(*ir::parse(text, "here"));
  for (std::size_t at = 0; (at = printed.find(" @\"here\":")) != std::string::npos;) {
    printed.erase(at, printed.find_first_of(" \n", at + 1) - at);
  }
  return printed;
}

std::string kernel(std::string_view body, std::string_view rest = "") {
  return fmt::format(
      "cubist 1\nlaunch units(1, 1, 1) plane(32)\nkernel \"k\"(%p: ptr<global, [f32]>, %x: f32, %u: u32) "
      "{{\n{}\nreturn\n}}\n{}",
      body, rest);
}

TEST(Text, ReadsBackWhatItPrints) { EXPECT_EQ(reprint(sample), sample); }

TEST(Text, ReadsFilesAsPeopleSaveThem) {
  std::string saved = "\xef\xbb\xbf\r\n// A comment.\r\n";
  for (const char c : sample) saved += c == '\n' ? " \t// more\r\n\r\n" : std::string(1, c);
  saved.erase(saved.find_last_of('}') + 1);
  EXPECT_EQ(reprint(saved), sample);
}

TEST(Text, NamesTheLineAndTheFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"%a = frob %x", "f.cir:4: there is no op 'frob'"},
      {"%a = neg %nothing", "f.cir:4: %nothing is not defined here"},
      {"%x = neg %x", "%x is defined twice"},
      {"%a = neg.quick %x", "there is no flag 'quick'"},
      {"%a = neg u8(256)", "256 does not fit in u8"},
      {"%a = neg i8(-129)", "-129 does not fit in i8"},
      {"%a = neg f32(1.5.2)", "'1.5.2' is not a valid number"},
      {"%a = unit_pos {side = x}", "unit_pos has no attribute 'side'"},
      {"%a = cast %x", "cast has 0 result types for 1 result names"},
      {"print \"open", "the closing quote is missing"},
      {"%a = neg %x %x", "expected the end of the line, but found '%x'"},
      {"break ^out", "^out is not defined here"},
      {"call \"absent\"", "f.cir:4: there is no function \"absent\""},
      {"%a = add %x, %u", "f.cir:4: add needs operands whose types agree, but here it is (f32, u32) -> f32"},
      {"%a = add %x", "add takes 2 operands"},
      {"%a = floor %u", "floor does not take this type"},
      {"%a = reinterpret %x : f64", "reinterpret keeps the size in bytes"},
      {"%a = extract f32x2(1) {first = 2} : f32", "extract takes components that the vector has"},
      {"%a = load %p, %u, true {offset = 2} : f32", "needs an offset that its type is aligned at"},
      {"%a = alloc : ptr<global, [4 x f32]>", "alloc makes arrays of known length"},
      {"%v = variable %x\n%a = neg %v", "a variable is the first operand of get and set"},
      {"exit\n%a = neg %x", "exit must end its block"},
      {"if true {\nyield\n}", "if has 1 blocks where 2 are needed"},
      {"%a = if true : f32 {\nyield %u\n} else {\nexit\n}", "f.cir:5: yield has u32 where f32 is needed"},
      {"if true {\n%a = neg %x\n} else {\nexit\n}", "the block has no terminator"},
      {"switch %u {cases = [1, 1]} {\nexit\n} else {\nexit\n} else {\nexit\n}", "switch needs distinct cases"},
  };
  for (const auto& [body, message] : cases) EXPECT_ERROR(message, ir::parse(kernel(body), "f.cir"));
  EXPECT_ERROR("\"f\" calls itself", ir::parse(kernel("call \"f\"", "function \"f\"() {\ncall \"f\"\nreturn\n}")));
  EXPECT_ERROR("expected 'cubist', but the text ends", ir::parse(""));
  EXPECT_ERROR("version 2, and cubist reads version 1", ir::parse("cubist 2\n"));
  EXPECT_ERROR("a cube has 1 to 65536 units, not 0 x 1 x 1", ir::parse("cubist 1\nlaunch units(0, 1, 1) plane(32)\n"));
  EXPECT_ERROR("but the text ends", ir::parse(sample.substr(0, sample.find("  %9"))));
}

TEST(Text, RefusesWhatIsPastItsLimits) {
  std::string deep;
  for (unsigned i = 0; i < 100000; ++i) deep += "if true {\n";
  EXPECT_ERROR("blocks nest more than 256 deep", ir::parse(kernel(deep)));
  EXPECT_ERROR("IR text may have 67108864 bytes", ir::parse(std::string(ir::max_text_bytes + 1, ' ')));
  std::string chain;
  for (unsigned i = 0; i < 100; ++i) chain += fmt::format("function \"{}\"() {{\ncall \"{}\"\nreturn\n}}\n", i, i + 1);
  EXPECT_ERROR("calls nest more than 64 deep",
               ir::parse(kernel("call \"0\"", chain + "function \"100\"() {\nreturn\n}")));
}

ir::Fingerprint fingerprint_of(std::string_view body) {
  const auto module = ir::parse(kernel(body));
  passes::canonicalize(*module);
  return ir::fingerprint(*module);
}

TEST(Fingerprint, IgnoresTheOrderOfOperandsDeadCodeAndUnassignedVariables) {
  EXPECT_EQ(fingerprint_of("%a = load %p, %u, true : f32\n%b = neg %x\n%c = sub %a, %b\nstore %p, %u, true, %c"),
            fingerprint_of("%v = variable %x\n%g = get %v\n%b = neg %g\n%dead = abs %x\n%a = load %p, %u, true : f32\n"
                           "%c = sub %a, %b\nstore %p, %u, true, %c"));
}

TEST(Fingerprint, SeesEveryChangeOfMeaning) {
  const char* const bodies[] = {
      "%a = load %p, %u, true : f32\nstore %p, u32(0), true, %x\nstore %p, u32(1), true, %a",
      "store %p, u32(0), true, %x\n%a = load %p, %u, true : f32\nstore %p, u32(1), true, %a",
      "%a = sub %x, f32(1)\nstore %p, %u, true, %a",
      "%a = sub f32(1), %x\nstore %p, %u, true, %a",
      "%a = sub %x, f32(2)\nstore %p, %u, true, %a",
      "%a = sub.no_signed_zero %x, f32(2)\nstore %p, %u, true, %a",
      "store %p, %u, true, f32x2(1)",
      "store %p, %u, true, f32x4(1)",
      "store %p, %u, true, f32x4(1) {offset = 4}",
      "%v = variable %x\n%w = variable %x\nset %v, f32(1)\nset %w, f32(2)\n%a = get %v\nstore %p, %u, true, %a",
      "%v = variable %x\n%w = variable %x\nset %v, f32(1)\nset %w, f32(2)\n%a = get %w\nstore %p, %u, true, %a",
      "loop ^a {\nloop ^b {\nbreak ^a\n}\nexit\n}",
      "loop ^a {\nloop ^b {\nbreak ^b\n}\nexit\n}",
      // Whether a product is fused depends on how often it is used, and where it stands.
      "%m = mul.contract %x, %x\n%a = sub.contract %m, %m\nstore %p, %u, true, %a",
      "%m = mul.contract %x, %x\n%n = mul.contract %x, %x\n%a = sub.contract %m, %n\nstore %p, %u, true, %a",
      "%m = mul.contract %x, %x\nloop ^a {\n%a = sub.contract %m, %x\nstore %p, %u, true, %a\nbreak ^a\n}",
      "loop ^a {\n%m = mul.contract %x, %x\n%a = sub.contract %m, %x\nstore %p, %u, true, %a\nbreak ^a\n}",
  };
  for (const char* a : bodies) {
    for (const char* b : bodies) EXPECT_EQ(fingerprint_of(a) == fingerprint_of(b), a == b) << a << "\nand\n" << b;
  }
}

}  // namespace
}  // namespace cubist::test
