// What the PTX target prints, with no device: its text, and whether NVIDIA's assembler accepts it.
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "ir/builder.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"
#include "support/devices.hpp"
#include "targets/ptx/features.hpp"

namespace cubist::targets::ptx {
namespace {

using namespace ir;
using test::contains;

Code compile(Module& module, std::string_view architecture = "sm_90", Options options = {}) {
  passes::define(module);
  return translate(module, parse_architecture(architecture), options);
}

Code compile(std::string_view body, std::string_view architecture = "sm_90", Options options = {}) {
  return compile(*parse("cubist 1\nlaunch units(64, 2, 1) plane(32) aligned\n" + std::string(body)), architecture,
                 options);
}

std::size_t count(const std::string& text, std::string_view part) {
  std::size_t found = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(Ptx, RefusesWhatItCannotTarget) {
  EXPECT_ERROR("unknown PTX architecture \"sm_61\"; use one of sm_70, ", parse_architecture("sm_61"));
  EXPECT_ERROR("unknown PTX architecture \"sm_80a\"", parse_architecture("sm_80a"));
  EXPECT_ERROR("compute capability 6.1, and cubist needs 7.0", architecture_for(6, 1));
  EXPECT_ERROR("planes of 32 units, not 64",
               compile(*parse("cubist 1\nlaunch units(64, 1, 1) plane(64)\nkernel \"k\"() {\nreturn\n}")));
  EXPECT_EQ(architecture_for(7, 2).name(), "sm_70");
  EXPECT_EQ(architecture_for(13, 0).name(), "sm_121");
}

TEST(Ptx, GuardsByPredicateAndReadsThroughTheReadOnlyCache) {
  const std::string text = compile(R"(kernel "k"(%in: ptr<global, [f32x4]>, %out: ptr<global, [f32x4]>, %n: u32) {
    %i = unit_pos {axis = x}
    %inside = less %i, %n
    %x = load %in, %i, %inside : f32x4
    %y = load %out, %i, true : f32x4
    %z = add %x, %y
    store %out, %i, %inside, %z
    return
  })")
                               .text;
  EXPECT_TRUE(contains(text, ".reqntid 64, 2, 1"));
  EXPECT_EQ(count(text, "@%p0 ld.global.nc.v4.b32"), 1U) << text;
  EXPECT_EQ(count(text, "ld.global.v4.b32"), 1U) << text;
  EXPECT_EQ(count(text, "add.rn.f32"), 4U) << text;
  EXPECT_EQ(count(text, "bra"), 0U) << text;
}

TEST(Ptx, PacksHalvesUnlessToldNotTo) {
  constexpr std::string_view kernel = R"(kernel "k"(%m: ptr<global, [f16x8]>, %i: u32) {
    %x = load %m, %i, true : f16x8
    %y = fma %x, %x, f16x8(1)
    store %m, %i, true, %y
    return
  })";
  const std::string packed = compile(kernel).text;
  EXPECT_EQ(count(packed, "fma.rn.f16x2 "), 4U) << packed;
  EXPECT_EQ(count(packed, "%h"), 0U) << packed;
  EXPECT_EQ(count(compile(kernel, "sm_90", {.pack = false}).text, "fma.rn.f16 "), 8U);
}

TEST(Ptx, TakesBothHalvesOfAProductFromOneMultiplication) {
  const std::string text = compile(R"(kernel "k"(%u: ptr<global, [u32x2]>, %s: ptr<global, [i32]>, %i: u32, %y: i32) {
    %x = load %u, %i, true : u32x2
    %high = mul_hi %x, u32x2(3528531795)
    %low = mul %x, u32x2(3528531795)
    %mixed = xor %high, %low
    store %u, %i, true, %mixed
    %z = load %s, %i, true : i32
    %first = mul %y, %z
    %second = mul_hi %z, %y
    %alone = mul_hi %first, %second
    store %s, %i, true, %alone
    return
  })")
                               .text;
  EXPECT_EQ(count(text, "mul.wide.u32"), 2U) << text;
  EXPECT_EQ(count(text, "mul.hi"), 1U) << text;
  EXPECT_EQ(count(text, "mul.lo"), 0U) << text;
}

std::string shuffle_after(std::string_view branch) {
  return fmt::format(R"(kernel "k"(%m: ptr<global, [u32]>, %n: u32) {{
    %i = unit_pos {{axis = x}}
    %low = less %i, %n
    {}
    store %m, %i, true, %x
    return
  }})",
                     branch);
}

TEST(Ptx, ComputesAMaskOnlyWhereLanesMayBeElsewhere) {
  const std::string exited =
      compile(shuffle_after("if %low {\nexit\n} else {\nyield\n}\n%x = plane_shuffle %i, %n")).text;
  EXPECT_TRUE(contains(exited, ", 31, 0xffffffff;"));
  EXPECT_EQ(count(exited, "vote"), 0U) << exited;

  const std::string divided =
      compile(shuffle_after("%x = if %low : u32 {\n%y = plane_shuffle %i, %n\nyield %y\n} else {\nyield %n\n}")).text;
  EXPECT_EQ(count(divided, "vote.sync.ballot"), 1U) << divided;
  EXPECT_TRUE(contains(divided, ", 31, %r"));
  EXPECT_EQ(count(divided, "activemask"), 0U);
}

TEST(Ptx, AsksForLargeSharedMemoryAtTheLaunch) {
  const auto with_floats = [](unsigned length) {
    return compile(fmt::format(R"(kernel "k"(%m: ptr<global, [f32]>, %i: u32) {{
      %tile = alloc : ptr<shared, [{} x f32]>
      %unit = unit_pos {{axis = x}}
      store %tile, %unit, true, f32(1)
      sync_cube
      %x = load %tile, %i, true : f32
      store %m, %i, true, %x
      return
    }})",
                               length));
  };
  EXPECT_EQ(with_floats(12288).scratch_bytes, 0U);
  EXPECT_EQ(with_floats(12292).scratch_bytes, 49168U);
}

TEST(Ptx, NamesAnOperandThatInlineTextLacks) {
  EXPECT_ERROR("user.cpp:7: inline PTX names %1, but has 1 results and operands", compile(R"(kernel "k"(%i: u32) {
    inline_ptx %i "nanosleep.u32 %1;" {effects = 2} @"user.cpp":7
    return
  })"));
}

bool succeeds(const std::string& command) {
  return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor): the test wrote the command
}

class Assembler : public testing::TestWithParam<std::string> {
protected:
  void SetUp() override {
    if (!succeeds("command -v ptxas >/dev/null")) GTEST_SKIP() << "ptxas is not on the PATH";
  }

  /// Recent assemblers make no code for sm_70, but still hold the text to its `.target`.
  /// With "compute" for `kind`, they check each instruction and stop there.
  static void assemble(const Code& code, std::string_view kind = "sm") {
    std::string path = testing::TempDir() + "cubist-XXXXXX";
    FILE* file = fdopen(mkstemp(path.data()), "w");
    ASSERT_NE(file, nullptr);
    std::fputs(code.text.c_str(), file);
    std::fclose(file);
    const std::string machine = std::string(kind) + (GetParam() == "sm_70" ? "_75" : GetParam().substr(2));
    ASSERT_TRUE(succeeds(fmt::format("ptxas -O0 -arch {} -o /dev/null '{}'", machine, path))) << "kept " << path;
    std::remove(path.c_str());
  }
};
INSTANTIATE_TEST_SUITE_P(, Assembler, testing::Values("sm_70", "sm_80", "sm_90", "sm_120"),
                         [](const auto& test) { return test.param; });

/// One kernel with each op that the printer takes, on each type. Expansions are made of the same ops.
class Catalogue {
public:
  explicit Catalogue(Architecture architecture) : architecture_(architecture) {
    module.facts = {.units = 32, .aligned = true};
    const Type bytes = Type::runtime_array(Type::bytes(64, 16));
    in_ = function_.add_argument(function_.body(), Type::pointer(bytes, Space::Global));
    out_ = function_.add_argument(function_.body(), Type::pointer(bytes, Space::Global));
    shared_ = builder_.emit_as(Type::pointer(Type::array(bytes.inner(), 4), Space::Shared), Opcode::Alloc);
    for (const OpInfo& row : op_table()) {
      for (unsigned i = 0; i < dtype_count; ++i) {
        const Type scalar = static_cast<DType>(i);
        if (!scalar.is(row.types) || scalar.is(Complex)) continue;
        add(row, scalar);
        if (scalar.size() < 4 || row.has(Access)) add(row, scalar.with_width(row.code == Opcode::AtomicAdd ? 7 : 3));
      }
    }
    builder_.create(Opcode::Return);
    verify(module);
  }

  Module module;

private:
  Value* next_index() { return builder_.integer(DType::U32, ++accesses_); }
  Value* input(Type type) { return builder_.emit_as(type, Opcode::Load, {in_, next_index(), builder_.boolean(true)}); }

  void keep(Op& op) {
    if (!op.results.empty()) builder_.emit(Opcode::Store, {out_, next_index(), builder_.boolean(true), op.result()});
  }
  void keep_if_native(Op& op) {
    if (is_native(op, architecture_)) keep(op);
  }

  void add(const OpInfo& row, Type type) {
    if (row.has(Access)) return add_access(row, type);
    if (row.code == Opcode::Cast) return add_casts(type);
    if (!row.has(Each) || row.result == '?' || (row.result == 'B' && type.dtype() == DType::E2M1x2)) return;
    for (const std::uint8_t flags : std::array<std::uint8_t, 3>{0, InDomain, Approximate}) {
      if (flags != 0 && type != DType::F32 && row.code != Opcode::Div && row.code != Opcode::Rem) continue;
      if (flags != Approximate && row.has(Derived)) continue;
      builder_.flags = flags;
      std::vector<Value*> operands;
      for (const char letter : row.operands) {
        operands.push_back(input(letter == 'T'   ? type
                                 : letter == 'u' ? DType::U32
                                                 : type.with(letter == 'c' ? DType::Bool : DType::I32)));
      }
      if (row.code == Opcode::Dp4a && type.dtype() != DType::I32) return;
      keep_if_native(*builder_.emit(row.code, operands)->op);
      if (operands.size() < 2 || flags != 0) continue;
      operands.back() = builder_.constant(operands.back()->type, 3);
      keep_if_native(*builder_.emit(row.code, operands)->op);
    }
    builder_.flags = 0;
  }

  void add_casts(Type from) {
    for (unsigned i = 0; i < dtype_count; ++i) {
      const auto to = static_cast<DType>(i);
      if (to == from.dtype() || to == DType::E2M1x2 || from.dtype() == DType::E2M1x2 || Type(to).is(Complex)) continue;
      keep_if_native(*builder_.cast(input(from), to)->op);
    }
  }

  void add_access(const OpInfo& row, Type type) {
    const bool packs = (row.effects & Orders) == 0 || (row.code == Opcode::AtomicAdd && type.is_float());
    if (type.is_vector() && !packs) return;
    std::vector<Value*> operands{++accesses_ % 3 == 0 ? shared_ : out_, input(DType::U32), input(DType::Bool)};
    while (operands.size() < row.operands.size()) operands.push_back(input(type));
    Op& op = builder_.create(row.code, operands);
    if (row.result != '-') function_.add_result(op, type);
    if (op.attributes.size() == 3) op.attributes = {0, accesses_ % 4, accesses_ % 5 % 3};
    keep(op);
  }

  Architecture architecture_;
  Function& function_ = module.add_function("catalogue");
  Builder builder_{function_};
  Value* in_;
  Value* out_;
  Value* shared_;
  std::int64_t accesses_ = 0;
};

TEST_P(Assembler, AcceptsEveryInstruction) {
  Catalogue catalogue(parse_architecture(GetParam()));
  assemble(translate(catalogue.module, parse_architecture(GetParam())), "compute");
}

TEST_P(Assembler, AcceptsControlFlowCallsAndAnyName) {
  const Code code = compile(R"(kernel "a\"; exit; // b"(%m: ptr<global, [u8x7]>, %tag: i8, %flag: bool, %d: f64) {
    %i = absolute_pos {axis = linear} @"c:\\new\0a\"dir\"\\\c3\a9.cpp":3
    %table = alloc "\01\02\03\ff" : ptr<constant, [4 x u8]>
    %own = alloc : ptr<local, [40 x u8]>
    %tile = alloc {align = 128} : ptr<shared, [60000 x u8]>
    %v = load %m, %i, true : u8x7
    %r, %s = loop ^l(%a = %v, %b = u8x7(9)) {unroll = never} : u8x7, u8x7 {
      %k = extract %a {first = 5} : u8
      %entry = load %table, %i, %flag : u8
      store %own, %i, true, %entry
      %w, %done, %e = call "a name with spaces" %own, %tile, %a, %flag, %d : u8x7, bool, f64
      switch %k {cases = [1, 2, 3, 200, 5]} {
        continue ^l %b, %a
      } else {
        break ^l %a, %w
      } else {
        sync_plane
        yield
      } else {
        exit
      } else {
        fence {order = release, scope = system}
        yield
      } else {
        yield
      }
      %lane = inline_ptx %i "{ .reg .b32 t; again: mov.u32 t, %%laneid; add.u32 %0, t, %1; }" : u32
      %bytes = reinterpret %e : u8x8
      %some = extract %bytes {first = 1} : u8x7
      store %m, %lane, %done, %some
      continue ^l %w, %a
    }
    sync_cube
    %sum = add %r, %s
    store %m, %i, true, %sum
    return
  }
  function "a name with spaces"(%own: ptr<local, [40 x u8]>, %tile: ptr<shared, [60000 x u8]>, %v: u8x7, %c: bool, %d: f64) : u8x7, bool, f64 {
    %i = unit_pos {axis = x}
    if %c {
      return %v, true, f64(1)
    } else {
      yield
    }
    %x = load %own, %i, true : u8
    store %tile, %i, true, %x
    %w = insert %v, %x {first = 2}
    %any = plane_elect
    %e = plane_inclusive_sum %d
    return %w, %any, %e
  })",
                            GetParam());
  EXPECT_EQ(count(code.text, "exit; //") + count(code.text, "spaces"), 0U);
  assemble(code);
}

}  // namespace
}  // namespace cubist::targets::ptx
