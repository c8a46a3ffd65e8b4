#include "targets/metal/metal.hpp"

#include <algorithm>
#include <array>

#include "ir/walk.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/features.hpp"
#include "passes/passes.hpp"
#include "passes/shader/shader.hpp"
#include "support/fail.hpp"
#include "targets/source/cxx.hpp"

namespace cubist::targets::metal {
namespace {

using namespace ir;

constexpr unsigned simd_width = 32;

constexpr std::string_view prelude = R"(#include <metal_stdlib>
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
using namespace metal;

template <class T>
struct __attribute__((may_alias)) Cell {
  T value;
};

// Metal has only the kind that may fail for no reason.
template <class Place, class T>
T compare_exchange(Place place, T expected, T wanted) {
  T seen = expected;
  while (!atomic_compare_exchange_weak_explicit(place, &seen, wanted, memory_order_relaxed, memory_order_relaxed)) {
    if (seen != expected) break;
  }
  return seen;
}
)";

namespace table {
using namespace source::types;
using enum Opcode;

constexpr auto words = int32 | int64;
constexpr auto floats = f16 | f32;

/// $Q is the address of an atomic access.
constexpr source::Spelling spellings[] = {
    {Div, f32, "fast::divide($0, $1)", Approximate},
    {Div, f32, "precise::divide($0, $1)"},
    {Fma, floats, "fma($0, $1, $2)"},
    {Abs, floats, "fabs($0)"},
    {Min, words, "min($0, $1)"},
    {Min, floats, "fmin($0, $1)", NoSignedZero},
    {Max, words, "max($0, $1)"},
    {Max, floats, "fmax($0, $1)", NoSignedZero},
    {Round, floats, "rint($0)"},
    {Floor, floats, "floor($0)"},
    {Ceil, floats, "ceil($0)"},
    {Trunc, floats, "trunc($0)"},
    {CopySign, floats, "copysign($0, $1)"},
    {Sqrt, f32, "fast::sqrt($0)", Approximate},
    {Sqrt, f32, "precise::sqrt($0)"},

    // Metal's own tanh gives NaN for large operands, so it is left to the expansion.
    {Rsqrt, f32, "fast::rsqrt($0)", Approximate},
    {Exp2, f32, "fast::exp2($0)", Approximate},
    {Log2, f32, "fast::log2($0)", Approximate},
    {Sin, f32, "fast::sin($0)", Approximate},
    {Cos, f32, "fast::cos($0)", Approximate},

    {MulHi, int32, "mulhi($0, $1)"},
    {SaturatingAdd, int32, "addsat($0, $1)"},
    {SaturatingSub, int32, "subsat($0, $1)"},
    {CountOnes, words, "uint(popcount($U($0)))"},
    {LeadingZeros, words, "uint(clz($U($0)))"},
    {TrailingZeros, words, "uint(ctz($U($0)))"},
    {ReverseBits, int32, "reverse_bits($0)"},

    {AtomicLoad, int32, "atomic_load_explicit($Q, memory_order_relaxed)"},
    {AtomicStore, int32, "atomic_store_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicExchange, int32, "atomic_exchange_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicAdd, int32, "atomic_fetch_add_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicMin, int32, "atomic_fetch_min_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicMax, int32, "atomic_fetch_max_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicAnd, int32, "atomic_fetch_and_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicOr, int32, "atomic_fetch_or_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicXor, int32, "atomic_fetch_xor_explicit($Q, $3, memory_order_relaxed)"},
    {AtomicCompareExchange, int32, "compare_exchange($Q, $3, $4)"},

    {SyncCube, any, "threadgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup)"},
    {SyncPlane, any, "simdgroup_barrier(mem_flags::mem_device | mem_flags::mem_threadgroup)"},
    {LanePos, any, "lane_pos"},
    {PlanePos, any, "plane_pos"},
    {PlaneAll, any, "simd_all($0)"},
    {PlaneAny, any, "simd_any($0)"},
    {PlaneElect, any, "simd_is_first()"},
    {PlaneBallot, any, "uint4(uint(simd_vote::vote_t(simd_ballot($0))), 0u, 0u, 0u)"},
    {PlaneShuffle, int32 | f32, "simd_shuffle($0, ushort($1 % 32))"},
    {PlaneShuffle, int64, "as_type<$T>(simd_shuffle(as_type<uint2>($0), ushort($1 % 32)))"},
    // Integers come out the same in any order.
    {PlaneSum, int32, "$T(simd_sum($U($0)))"},
    {PlaneMin, int32, "simd_min($0)"},
    {PlaneMax, int32, "simd_max($0)"},
    {PlaneInclusiveSum, int32, "$T(simd_prefix_inclusive_sum($U($0)))"},
    {PlaneExclusiveSum, int32, "$T(simd_prefix_exclusive_sum($U($0)))"},
};
}  // namespace table

constexpr source::CxxLanguage language{
    .name = "Metal", .spellings = table::spellings, .anchor = "simdgroup_barrier(mem_flags::mem_none)", .max_width = 4};

DeviceFeatures features() {
  DeviceFeatures all;
  all.float64 = false;
  all.atomics64 = false;
  return all;
}

/// Metal's atomics are all relaxed, so fences around them give the order.
bool fence_ordered_atomics(Function& function) {
  bool changed = false;
  walk(function, [&](Op& op) {
    if (!op.has(Access) || (op.effects() & Orders) == 0) return;
    const auto order = static_cast<Order>(op.attributes[1]);
    const std::array fence{op.attributes[1], op.attributes[2]};
    if (order == Order::Release || order == Order::AcquireRelease) Builder(function, op).emit(Opcode::Fence, {}, fence);
    if (order == Order::Acquire || order == Order::AcquireRelease) {
      Builder(function, *op.next).emit(Opcode::Fence, {}, fence);
    }
    changed |= order != Order::Relaxed;
    op.attributes[1] = static_cast<std::int64_t>(Order::Relaxed);
  });
  return changed;
}

bool is_fence(const Op& op) {
  return op.code == Opcode::Fence && static_cast<Order>(op.attributes[0]) != Order::Relaxed;
}

bool orders_cubes(const Module& module) {
  bool found = false;
  for (const Function* function : module.functions) {
    walk(*function, [&](Op& op) { found |= is_fence(op) && static_cast<Scope>(op.attributes[1]) != Scope::Cube; });
  }
  return found;
}

class MetalPrinter final : public source::CxxPrinter {
public:
  explicit MetalPrinter(const Module& module) : CxxPrinter(language), is_coherent_(orders_cubes(module)) {}

private:
  std::string scalar_name(DType type) override {
    constexpr std::array integers{"bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong"};
    if (type <= DType::U64) return integers[static_cast<std::size_t>(type)];
    return type == DType::F16 ? "half" : "float";
  }
  std::string vector_name(std::string_view scalar, unsigned width) override {
    return fmt::format("{}{}", scalar, width);
  }
  std::string construct(Type vector, std::string_view components) override {
    return fmt::format("{}({})", type_name(vector), components);
  }
  std::string qualifier(Space space) override {
    if (space == Space::Global) return is_coherent_ ? "coherent(device) device " : "device ";
    return space == Space::Shared || space == Space::Constant ? storage(space) : "thread ";
  }
  std::string storage(Space space) override {
    if (space == Space::Constant) return "constant ";
    return space == Space::Shared ? "threadgroup " : "";
  }

  /// Pointers come in a struct, since those that are bound one by one must not overlap, and are at most 31.
  void open_kernel(const Function& kernel) override {
    const auto slot = [](const Value* parameter) { return fmt::format("slot{}", parameter->id); };
    const bool has_arguments = !kernel.parameters().empty();
    if (has_arguments) {
      open("struct Arguments");
      for (const Value* each : kernel.parameters()) {
        line("{} {};", type_name(each->type.is_pointer() ? each->type : DType::U64), slot(each));
      }
      close(";\n");
    }
    // Apple's compiler has made wrong code when promised a single SIMD-group.
    const std::int64_t units = std::max<std::int64_t>(kernel.module().facts.units.count(), 2 * simd_width);
    line("[[max_total_threads_per_threadgroup({})]]", (units + simd_width - 1) / simd_width * simd_width);
    line("kernel void {}(", symbol_for(kernel.name));
    if (has_arguments) line("    constant Arguments& arguments [[buffer(0)]],");
    line("    uint3 unit_pos [[thread_position_in_threadgroup]],");
    line("    uint3 cube_pos [[threadgroup_position_in_grid]],");
    line("    uint3 cube_count [[threadgroups_per_grid]],");
    line("    uint lane_pos [[thread_index_in_simdgroup]],");
    open("    uint plane_pos [[simdgroup_index_in_threadgroup]])");
    declare_shared(kernel);
    for (const Value* each : kernel.parameters()) {
      const std::string member = "arguments." + slot(each);
      each->type.is_pointer() ? bind(each, member) : receive(each, member);
    }
  }

  std::string spell(const Op& op) override {
    if (op.code == Opcode::UnitPos || op.code == Opcode::CubePos || op.code == Opcode::CubeCount) {
      return fmt::format("{}[{}]", op.info().name, op.attributes[0]);
    }
    if (op.code != Opcode::Fence) return CxxPrinter::spell(op);
    if (!is_fence(op)) return {};
    return fmt::format(
        "atomic_thread_fence(mem_flags::mem_device | mem_flags::mem_threadgroup, memory_order_seq_cst, "
        "thread_scope_{})",
        static_cast<Scope>(op.attributes[1]) == Scope::Cube ? "threadgroup" : "device");
  }

  std::string placeholder(char key, const Op& op) override {
    return key == 'Q' ? address(op, fill("atomic_$T", op)) : CxxPrinter::placeholder(key, op);
  }

  /// Otherwise a fence makes plain accesses visible only within the threadgroup.
  bool is_coherent_;
};

}  // namespace

Code translate(Module& module) {
  const LaunchFacts& facts = module.facts;
  if (facts.plane_size != simd_width) fail("Metal has planes of {} units, not {}", simd_width, facts.plane_size);
  if (facts.units.count() > 1024) fail("Metal has cubes of at most 1024 units, not {}", facts.units.count());
  if (const auto missing = passes::find_missing_feature(module, features())) {
    fail_at(missing->op->location, "{} needs the feature {}, which Metal lacks", missing->op->info().name,
            missing->name);
  }
  passes::expand_matrix_ops(module, "Metal");
  passes::optimize(module);
  passes::inline_for_shader(module);
  if (passes::keep_units_for_barriers(module)) passes::clean_up(module);
  source::lower_for_cxx(module, language);
  passes::run(module, "fence_ordered_atomics", fence_ordered_atomics);
  return {.text = std::string(prelude) + MetalPrinter(module).print(module),
          .extension = "metal",
          .entry = symbol_for(module.kernel().name),
          .units = facts.units};
}

}  // namespace cubist::targets::metal
