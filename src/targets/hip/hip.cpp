#include "targets/hip/hip.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "passes/analysis/memory.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/passes.hpp"
#include "passes/shader/shader.hpp"
#include "support/fail.hpp"
#include "targets/hip/prelude.hpp"
#include "targets/source/cxx.hpp"

namespace cubist::targets::hip {
namespace {

using namespace ir;
using source::Spelling;

namespace table {
using namespace source::types;
using enum Opcode;

constexpr auto words = int32 | int64;

/// $Q is the address of an atomic access, and $O and $C are its order and scope.
constexpr Spelling common[] = {
    {Div, f32, "$0 * __builtin_amdgcn_rcpf($1)", Approximate},
    {Fma, f16, "__builtin_fmaf16($0, $1, $2)"},
    {Fma, f32, "__builtin_fmaf($0, $1, $2)"},
    {Fma, f64, "__builtin_fma($0, $1, $2)"},
    {Abs, f32, "__builtin_fabsf($0)"},
    {Abs, f64, "__builtin_fabs($0)"},
    {Min, f16, "__builtin_fminf16($0, $1)"},
    {Min, f32, "__builtin_fminf($0, $1)"},
    {Min, f64, "__builtin_fmin($0, $1)"},
    {Max, f16, "__builtin_fmaxf16($0, $1)"},
    {Max, f32, "__builtin_fmaxf($0, $1)"},
    {Max, f64, "__builtin_fmax($0, $1)"},
    {Round, f32, "__builtin_rintf($0)"},
    {Round, f64, "__builtin_rint($0)"},
    {Floor, f32, "__builtin_floorf($0)"},
    {Floor, f64, "__builtin_floor($0)"},
    {Ceil, f32, "__builtin_ceilf($0)"},
    {Ceil, f64, "__builtin_ceil($0)"},
    {Trunc, f32, "__builtin_truncf($0)"},
    {Trunc, f64, "__builtin_trunc($0)"},
    {CopySign, f32, "__builtin_copysignf($0, $1)"},
    {CopySign, f64, "__builtin_copysign($0, $1)"},
    {Sqrt, f32, "__builtin_amdgcn_sqrtf($0)", Approximate},
    {Sqrt, f32, "__builtin_sqrtf($0)"},
    {Sqrt, f64, "__builtin_sqrt($0)"},
    {Cast, f32, "to_f16($0)", 0, f16},

    {Rsqrt, f32, "__builtin_amdgcn_rsqf($0)", Approximate},
    {Exp2, f32, "__builtin_amdgcn_exp2f($0)", Approximate},
    {Log2, f32, "__builtin_amdgcn_logf($0)", Approximate},
    // These take whole turns.
    {Sin, f32, "__builtin_amdgcn_sinf($0 * 0.15915494f)", Approximate},
    {Cos, f32, "__builtin_amdgcn_cosf($0 * 0.15915494f)", Approximate},

    {CountOnes, int32, "u32(__builtin_popcount($U($0)))"},
    {CountOnes, int64, "u32(__builtin_popcountll($U($0)))"},
    {LeadingZeros, int32, "$0 == 0 ? 32u : u32(__builtin_clz($U($0)))"},
    {LeadingZeros, int64, "$0 == 0 ? 64u : u32(__builtin_clzll($U($0)))"},
    {TrailingZeros, int32, "$0 == 0 ? 32u : u32(__builtin_ctz($U($0)))"},
    {TrailingZeros, int64, "$0 == 0 ? 64u : u32(__builtin_ctzll($U($0)))"},
    {ReverseBits, int32, "$T(__builtin_bitreverse32($U($0)))"},
    {ReverseBits, int64, "$T(__builtin_bitreverse64($U($0)))"},

    {AtomicLoad, words | small_integers, "__hip_atomic_load($Q, $O, $C)"},
    {AtomicStore, words | small_integers, "__hip_atomic_store($Q, $3, $O, $C)"},
    {AtomicExchange, words, "__hip_atomic_exchange($Q, $3, $O, $C)"},
    {AtomicAdd, words, "__hip_atomic_fetch_add($Q, $3, $O, $C)"},
    {AtomicAdd, f32, "atomic_add_float<$O, $C>($Q, $3)", InDomain},
    {AtomicAdd, f64, "atomic_add_float<$O, $C>($Q, $3)"},
    {AtomicMin, words, "__hip_atomic_fetch_min($Q, $3, $O, $C)"},
    {AtomicMax, words, "__hip_atomic_fetch_max($Q, $3, $O, $C)"},
    {AtomicAnd, words, "__hip_atomic_fetch_and($Q, $3, $O, $C)"},
    {AtomicOr, words, "__hip_atomic_fetch_or($Q, $3, $O, $C)"},
    {AtomicXor, words, "__hip_atomic_fetch_xor($Q, $3, $O, $C)"},
    {AtomicCompareExchange, words, "compare_exchange<$O, $C>($Q, $3, $4)"},

    {SyncCube, any, "sync_cube()"},
    {SyncPlane, any, "sync_plane()"},
    {PlaneShuffle, words | f32 | f64, "shuffle($0, $1)"},
};

std::vector<Spelling> spellings_of(const Architecture& architecture) {
  std::vector<Spelling> rows(std::begin(common), std::end(common));
  const bool is_wide = architecture.wave_size() == 64;
  rows.push_back(
      {PlaneBallot, any,
       is_wide ? "plane_votes(__builtin_amdgcn_ballot_w64($0))" : "plane_votes(__builtin_amdgcn_ballot_w32($0))"});
  const auto starts = [&](std::string_view prefix) { return architecture.name.starts_with(prefix); };
  if (architecture.generation >= 11) {
    rows.push_back({Dp4a, i32, "__builtin_amdgcn_sudot4(true, $0, true, $1, $2, false)"});
  } else if (std::ranges::any_of(std::array{"gfx906", "gfx908", "gfx90a", "gfx94", "gfx95", "gfx103"}, starts)) {
    rows.push_back({Dp4a, i32, "__builtin_amdgcn_sdot4($0, $1, $2, false)"});
  }
  return rows;
}
}  // namespace table

/// A load cannot release, nor a store acquire.
std::string order_name(const Op& op, std::int64_t attribute) {
  const auto order = static_cast<Order>(attribute);
  const bool acquires = (order == Order::Acquire || order == Order::AcquireRelease) && op.code != Opcode::AtomicStore;
  const bool releases = (order == Order::Release || order == Order::AcquireRelease) && op.code != Opcode::AtomicLoad;
  constexpr std::array names{"__ATOMIC_RELAXED", "__ATOMIC_ACQUIRE", "__ATOMIC_RELEASE", "__ATOMIC_ACQ_REL"};
  return names[(acquires ? 1 : 0) + (releases ? 2 : 0)];
}

class HipPrinter final : public source::CxxPrinter {
public:
  explicit HipPrinter(const source::CxxLanguage& language) : CxxPrinter(language) {}

private:
  std::string scalar_name(DType type) override { return name(type); }
  std::string vector_name(std::string_view scalar, unsigned width) override {
    return fmt::format("Vec<{}, {}>", scalar, width);
  }
  std::string construct(Type vector, std::string_view components) override {
    return fmt::format("{}{{{}}}", type_name(vector), components);
  }
  std::string qualifier(Space space) override { return space == Space::Constant ? "const " : ""; }
  std::string storage(Space space) override {
    if (space == Space::Constant) return "static __attribute__((device)) const ";
    return space == Space::Shared ? "static __attribute__((shared)) " : "";
  }

  void open_kernel(const Function& kernel) override {
    const std::vector<bool> read_only = passes::find_read_only(kernel);
    const auto slot = [](const Value* parameter) { return fmt::format("slot{}", parameter->id); };
    std::string parameters;
    for (const Value* each : kernel.parameters()) {
      if (!parameters.empty()) parameters += ", ";
      if (!each->type.is_pointer()) parameters += "u64 " + slot(each);
      // That lets the compiler read it through the scalar cache.
      if (each->type.is_pointer()) parameters += (read_only[each->id] ? "u8* __restrict__ " : "u8* ") + of(each);
    }
    line("#pragma clang force_cuda_host_device end");
    line("extern \"C\" __attribute__((global, amdgpu_flat_work_group_size({0}, {0})))",
         kernel.module().facts.units.count());
    open(fmt::format("void {}({})", symbol_for(kernel.name), parameters));
    declare_shared(kernel);
    for (const Value* each : kernel.parameters()) {
      if (!each->type.is_pointer()) receive(each, slot(each));
    }
  }

  std::string spell(const Op& op) override {
    const auto axis = [&] { return "xyz"[op.attributes[0]]; };
    switch (op.code) {
    case Opcode::UnitPos: return fmt::format("__builtin_amdgcn_workitem_id_{}()", axis());
    case Opcode::CubePos: return fmt::format("__builtin_amdgcn_workgroup_id_{}()", axis());
    case Opcode::Fence: {
      if (static_cast<Order>(op.attributes[0]) == Order::Relaxed) return {};
      constexpr std::array scopes{"agent", "workgroup", ""};
      return fmt::format("__builtin_amdgcn_fence({}, \"{}\")", order_name(op, op.attributes[0]),
                         scopes[op.attributes[1]]);
    }
    default: return CxxPrinter::spell(op);
    }
  }

  std::string placeholder(char key, const Op& op) override {
    constexpr std::array scopes{"AGENT", "WORKGROUP", "SYSTEM"};
    switch (key) {
    case 'Q': return address(op, type_name(op.type_parameter()));
    case 'O': return order_name(op, op.attributes[1]);
    case 'C': return fmt::format("__HIP_MEMORY_SCOPE_{}", scopes[op.attributes[2]]);
    default: return CxxPrinter::placeholder(key, op);
    }
  }
};

}  // namespace

Architecture parse_architecture(std::string_view name) {
  // After the generation come two hexadecimal digits.
  Architecture architecture{.name = std::string(name)};
  const bool has_form = name.starts_with("gfx") && (name.size() == 6 || name.size() == 7) &&
                        name.find_first_not_of("0123456789abcdef", 3) == std::string_view::npos;
  const char* const end = has_form ? &name[name.size() - 2] : nullptr;
  if (!has_form || std::from_chars(&name[3], end, architecture.generation).ptr != end || architecture.generation < 9) {
    fail("unknown HIP architecture \"{}\"; use one from gfx900 on, such as gfx90a, gfx942 or gfx1100", name);
  }
  return architecture;
}

Code translate(Module& module, const Architecture& architecture) {
  const LaunchFacts& facts = module.facts;
  if (facts.plane_size > architecture.wave_size()) {
    fail("{} has planes of at most {} units, not {}", architecture.name, architecture.wave_size(), facts.plane_size);
  }
  if (facts.units.count() > 1024) fail("HIP has cubes of at most 1024 units, not {}", facts.units.count());
  const std::vector<Spelling> spellings = table::spellings_of(architecture);
  const source::CxxLanguage language{
      .name = architecture.name, .spellings = spellings, .anchor = "__builtin_amdgcn_wave_barrier()"};
  passes::expand_matrix_ops(module, architecture.name);
  passes::optimize(module);
  passes::inline_for_shader(module);
  source::lower_for_cxx(module, language);
  passes::tile_grid(module);

  return {.text = fmt::format("// For {}.\n"
                              "#pragma clang fp contract(off)\n"
                              "#pragma clang force_cuda_host_device begin\n"
                              "namespace cubist {{\n\n"
                              "constexpr unsigned wave_size = {};\n"
                              "constexpr unsigned plane_size = {};\n"
                              "{}{}\n"
                              "}}  // namespace cubist\n",
                              architecture.name, architecture.wave_size(), facts.plane_size, prelude,
                              HipPrinter(language).print(module)),
          .extension = "hip",
          .entry = symbol_for(module.kernel().name),
          .units = facts.units};
}

}  // namespace cubist::targets::hip
