// The vector passes and the plane expansions change no result: each device runs a rewritten kernel as `check`
// runs the original.
#include <fmt/core.h>

#include <random>

#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/expand/expand.hpp"
#include "passes/vectors/pieces.hpp"
#include "passes/vectors/vectors.hpp"
#include "support/devices.hpp"
#include "support/run_ir.hpp"

namespace cubist::passes {
namespace {

using Words = std::vector<std::uint32_t>;
using Random = std::mt19937_64;

unsigned below(Random& random, unsigned limit) { return static_cast<unsigned>(random() % limit); }

/// Finite as f32 and as f16, so that no NaN's payload is compared.
Words finite_words(std::size_t count, std::uint64_t seed) {
  Random random(seed);
  Words words(count);
  for (std::uint32_t& word : words) word = (random() & 0x80ff83ff) | 0x3f003800;
  return words;
}

/// Runs a kernel whose one parameter is a buffer.
Words result_of(const Queue& queue, const std::string& text, const Words& words,
                FunctionRef<void(ir::Module&)> change) {
  const auto module = ir::parse(text);
  module->facts.plane_size = queue.device().properties().plane_size;
  change(*module);
  const auto buffer = queue.upload(words);
  test::run_ir(queue, *module, 1, {test::slot(buffer)});
  return queue.read(buffer);
}

void expect_same(const Queue& queue, const std::string& text, const Words& words,
                 FunctionRef<void(ir::Module&)> change) {
  const auto take_planes = [&](ir::Module& module) {
    module.facts.plane_size = queue.device().properties().plane_size;
  };
  const Words expected = result_of(Queue{Device::open("check")}, text, words, take_planes);
  EXPECT_NE(expected, words) << text;
  EXPECT_EQ(result_of(queue, text, words, change), expected) << text;
}

void run_named(ir::Module& module, std::string_view name) {
  for (const NamedPass& each : vector_passes()) {
    if (each.name == name) each.run(module);
  }
}

std::string wide_kernel(unsigned width) {
  return fmt::format(R"(cubist 1
launch units(2, 1, 1) plane(32) aligned
kernel "k"(%m: ptr<global, [f32x{0}]>) {{
  %tile = alloc : ptr<shared, [2 x f32x{0}]>
  %i = unit_pos
  %x = load %m, %i, true : f32x{0}
  store %tile, %i, true, %x
  sync_cube
  %j = xor %i, u32(1)
  %y = call "fetch" %tile, %j : f32x{0}
  %dot = dot %x, %y
  %z = insert_dynamic %y, %dot, %j
  %last = extract_dynamic %z, u32({1})
  %bytes = reinterpret %z : u8x{2}
  %more = add %bytes, u8x{2}(3)
  %halves = cast %z : f16x{0}
  %squares = mul %halves, %halves
  %lower = less %squares, %halves
  %wide = cast %squares : f32x{0}
  %back = reinterpret %more : f32x{0}
  %mixed = select %lower, %wide, %back
  %r = insert %mixed, %last {{first = 1}}
  %k = add %i, u32(2)
  store %m, %k, true, %r
  %old = atomic_max %m, %i, true, %y
  return
}}
function "fetch"(%from: ptr<shared, [2 x f32x{0}]>, %at: u32) : f32x{0} {{
  %v = load %from, %at, true : f32x{0}
  return %v
}}
)",
                     width, width - 1, 4 * width);
}

void unroll_and_check(ir::Module& module) {
  unroll_vectors(module, 4);
  for (const ir::Function* function : module.functions) {
    for (const ir::Value* parameter : function->parameters()) EXPECT_LE(parameter->type.width(), 4U);
    ir::walk(*function, [](ir::Op& op) {
      for (const ir::Value* operand : op.operands) EXPECT_LE(operand->type.width(), 4U) << op.info().name;
    });
  }
}

DEVICE_SUITE(Results);

TEST_P(Results, SurviveUnrollingPackingAndSplittingAtAnyWidth) {
  for (const unsigned width : {2, 3, 5, 6, 7, 8, 12, 16, 33}) {
    const Words words = finite_words(4 * width, width);
    expect_same(queue(), wide_kernel(width), words, unroll_and_check);
    expect_same(queue(), wide_kernel(width), words, [](ir::Module& module) { run_named(module, "pack_vectors"); });
    expect_same(queue(), wide_kernel(width), words, [](ir::Module& module) { run_named(module, "split_accesses"); });
  }
}

/// Loads and stores of mixed sizes, crowded into a few elements by way of two indices that may be equal.
std::string crowded_kernel(Random& random) {
  std::string text = R"(cubist 1
launch units(1, 1, 1) plane(32) aligned
kernel "k"(%m: ptr<global, [bytes<16, 4>]>) {
  %w = load %m, u32(4), true : u32
  %i0 = and %w, u32(1)
  %i1 = add %i0, u32(1)
  %i2 = count_ones %i0
  %g0 = less %i0, u32(2)
  %g1 = less %i0, u32(3)
  %v0 = add %w, u32(0)
)";
  constexpr std::array<std::string_view, 4> types{"u8", "i16", "u32", "i32"};
  unsigned last = 0;
  for (unsigned step = 1; step <= 24; ++step) {
    const unsigned type = below(random, 4);
    const unsigned size = std::min(1U << type, 4U);
    const std::string place =
        fmt::format("%m, %i{}, %g{}", below(random, 8) < 6 ? 0 : 1 + below(random, 2), below(random, 8) / 7);
    const unsigned offset = below(random, type < 2 ? 4 : 16) / size * size;
    if (step / 6 % 2 == below(random, 8) / 7) {
      text += fmt::format("%x{0} = load {1} {{offset = {2}}} : {3}\n%y{0} = cast %x{0} : u32\n", step, place, offset,
                          types[type]);
      text += fmt::format("%z{0} = mul %v{1}, u32(31)\n%v{0} = add %z{0}, %y{0}\n", step, last);
      last = step;
    } else {
      text += fmt::format("%y{0} = add %v{1}, u32({0})\n%x{0} = cast %y{0} : {2}\n", step, last, types[type]);
      text += fmt::format("store {1}, %x{0} {{offset = {2}}}\n", step, place, offset);
    }
  }
  return text + fmt::format("store %m, u32(3), true, %v{}\nreturn\n}}\n", last);
}

TEST_P(Results, SurviveMerging) {
  Random random(1);
  unsigned merged = 0;
  for (unsigned trial = 0; trial < 100; ++trial) {
    expect_same(queue(), crowded_kernel(random), finite_words(20, trial),
                [&](ir::Module& module) { merged += run(module, "merge_accesses", merge_accesses) ? 1 : 0; });
  }
  EXPECT_GT(merged, 50U);
}

/// Applies `op` to %x, or to %p, in the units whose bit of `active` is set.
std::string plane_kernel(std::string_view op, unsigned units, std::uint64_t active) {
  return fmt::format(R"(cubist 1
launch units({}, 1, 1) plane(32) aligned
kernel "k"(%m: ptr<global, [f32]>) {{
  %i = unit_pos
  %x = load %m, %i, true : f32
  %p = less %x, f32(1.75)
  %wide = cast %i : u64
  %bits = shift_right u64({}), %wide
  %bit = and %bits, u64(1)
  %on = not_equal %bit, u64(0)
  if %on {{
    %r = {}
    %y = cast %r : f32
    store %m, %i, true, %y
    yield
  }} else {{
    yield
  }}
  return
}}
)",
                     units, active, op);
}

void expand_to_ballots_and_shuffles(ir::Module& module) {
  expand_ops(module, "test", [](const ir::Op& op) {
    return (op.info().effects & ir::Convergent) == 0 || op.code == ir::Opcode::PlaneBallot ||
           op.code == ir::Opcode::PlaneShuffle;
  });
}

TEST_P(Results, OfPlaneOpsHoldForAnyActiveSet) {
  Random random(2);
  // Some plane must keep two active lanes.
  const unsigned max_halvings = std::bit_width(properties().plane_size / 4) - 1;
  for (const std::string_view op : {"plane_sum %x", "plane_prod %x", "plane_min %x", "plane_max %x",
                                    "plane_inclusive_sum %x", "plane_inclusive_prod %x", "plane_exclusive_sum %x",
                                    "plane_exclusive_prod %x", "plane_all %p", "plane_any %p", "plane_elect"}) {
    for (unsigned trial = 0; trial < 6; ++trial) {
      std::uint64_t active = ~std::uint64_t{0};
      for (unsigned halving = 0; halving < std::min((trial + 1) / 2, max_halvings); ++halving) active &= random();
      expect_same(queue(), plane_kernel(op, trial % 3 == 0 ? 48 : 64, active), finite_words(64, trial),
                  expand_to_ballots_and_shuffles);
    }
  }
}

TEST_P(Results, OfShufflesHoldAsPlainShuffles) {
  for (const std::string_view op :
       {"plane_broadcast %x {lane = 5}", "plane_shuffle_xor %x, u32(35)", "plane_shuffle_up %x, u32(3)",
        "plane_shuffle_down %x, u32(3)", "plane_shuffle_down %x, %i"}) {
    expect_same(queue(), plane_kernel(op, 64, ~std::uint64_t{0}), finite_words(64, 3), expand_to_ballots_and_shuffles);
  }
}

}  // namespace
}  // namespace cubist::passes
