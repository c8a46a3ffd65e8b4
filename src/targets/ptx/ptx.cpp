#include "targets/ptx/ptx.hpp"

#include <array>

#include "ir/walk.hpp"
#include "passes/expand/expand.hpp"
#include "passes/expand/matrix.hpp"
#include "passes/expand/plane.hpp"
#include "passes/vectors/vectors.hpp"
#include "support/fail.hpp"
#include "targets/ptx/emitter.hpp"
#include "targets/ptx/features.hpp"
#include "targets/ptx/lower.hpp"
#include "targets/ptx/matrix.hpp"

namespace cubist::targets::ptx {
namespace {

struct Known {
  unsigned number;
  /// The oldest PTX version that has the architecture and all that we print, so that old drivers can load it.
  std::string_view version;
};
constexpr std::array known{Known{70, "8.1"},  Known{75, "8.1"},  Known{80, "8.1"},  Known{86, "8.1"},
                           Known{87, "8.1"},  Known{89, "8.1"},  Known{90, "8.1"},  Known{100, "8.6"},
                           Known{103, "8.8"}, Known{110, "9.0"}, Known{120, "8.7"}, Known{121, "8.8"}};

/// The newest that is not above `number`, which is at least the first.
Known newest_up_to(unsigned number) {
  Known newest = known.front();
  for (const Known& each : known) {
    if (each.number <= number) newest = each;
  }
  return newest;
}

/// Above this, shared memory must be asked for at the launch.
constexpr std::uint64_t max_static_shared_bytes = std::uint64_t{48} * 1024;

void lower(ir::Module& module, Architecture architecture, Options options) {
  const auto native = [&](const ir::Op& op) { return is_native(op, architecture); };
  const auto width = [&](const ir::Op& op) { return options.pack ? pack_width(op, architecture) : 1U; };
  const auto count_ops = [&] {
    std::size_t count = 0;
    for (const ir::Function* function : module.functions) count += function->op_count();
    return count;
  };
  const auto each = [&](std::string_view name, auto pass) {
    for (ir::Function* function : module.functions) pass(*function);
    passes::verify_after(module, name);
  };

  passes::expand_matrix_ops(module, architecture.name(),
                            [&](const ir::Op& op) { return has_instruction(op, architecture); });
  passes::optimize(module);
  each("expand_plane_reductions", [&](ir::Function& function) { passes::expand_plane_reductions(function, native); });
  each("lower_bools_in_memory", passes::lower_bools_in_memory);
  each("merge_accesses", passes::merge_accesses);
  each("split_accesses", passes::split_accesses);
  const std::size_t ops_before = count_ops();
  passes::expand_ops(module, architecture.name(), native);
  if (count_ops() != ops_before) passes::clean_up(module);
  each("lower_division_by_constants", lower_division_by_constants);
  each("lower_fp8_casts", lower_fp8_casts);
  each("join_half_products", join_half_products);
  each("pack_vectors", [&](ir::Function& function) { passes::pack_vectors(function, width); });
  each("hide_bounds_of_one", hide_bounds_of_one);
  each("eliminate_dead_code", passes::eliminate_dead_code);
}

}  // namespace

std::string Architecture::name() const { return fmt::format("sm_{}{}", number, specific ? "a" : ""); }

Architecture parse_architecture(std::string_view name) {
  std::string names;
  for (const Known& each : known) {
    const Architecture plain{each.number, false};
    const Architecture specific{each.number, true};
    if (name == plain.name()) return plain;
    if (each.number >= 90 && name == specific.name()) return specific;
    names += plain.name() + ", ";
  }
  fail("unknown PTX architecture \"{}\"; use one of {}with an optional \"a\" from sm_90 on", name, names);
}

Architecture architecture_for(unsigned major, unsigned minor) {
  const unsigned number = major * 10 + minor;
  if (number < known.front().number) {
    fail<DeviceError>("this GPU has compute capability {}.{}, and cubist needs 7.0 or later", major, minor);
  }
  return {newest_up_to(number).number, false};
}

Code translate(ir::Module& module, Architecture architecture, Options options) {
  const ir::LaunchFacts& facts = module.facts;
  if (facts.plane_size != 32) fail("PTX has planes of 32 units, not {}", facts.plane_size);
  if (facts.units.count() > 1024) fail("PTX has cubes of at most 1024 units, not {}", facts.units.count());
  lower(module, architecture, options);

  Symbols symbols{.architecture = architecture, .shared = passes::lay_out_shared(module)};
  std::string functions;
  for (const ir::Function* function : ir::callees_first(module)) functions += print_function(*function, symbols);

  Code code{.extension = "ptx", .entry = symbol_for(module.kernel().name), .units = facts.units};
  for (const std::string& comment : symbols.tensor_maps) code.text += comment;
  code.text +=
      fmt::format(".version {}\n.target {}\n.address_size 64\n\n",
                  std::max(newest_up_to(architecture.number).version, symbols.least_version), architecture.name());
  const passes::SharedLayout& shared = symbols.shared;
  if (shared.bytes > max_static_shared_bytes) {
    code.scratch_bytes = shared.bytes;
    code.text += fmt::format(".extern .shared .align {} .b8 shared_bytes[];\n", shared.alignment);
  } else if (!shared.offsets.empty()) {
    code.text += fmt::format(".shared .align {} .b8 shared_bytes[{}];\n", shared.alignment,
                             std::max<std::uint64_t>(shared.bytes, 1));
  }
  if (!symbols.doubles.empty()) {
    code.text += ".const .align 16 .b64 doubles[] = {";
    for (const std::uint64_t bits : symbols.doubles) code.text += fmt::format("{:#x},", bits);
    code.text.back() = '}';
    code.text += ";\n";
  }
  code.text += symbols.declarations;
  code.text += functions;
  return code;
}

}  // namespace cubist::targets::ptx
