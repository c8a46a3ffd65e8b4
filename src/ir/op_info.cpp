#include "ir/op_info.hpp"

#include <algorithm>
#include <array>

namespace cubist::ir {

const OpInfo op_rows[] = {
#define CUBIST_OP(enumerator, ...) {Opcode::enumerator, __VA_ARGS__},
#include <cubist/ir/ops.def>
#undef CUBIST_OP
};

std::span<const OpInfo> op_table() { return op_rows; }

std::optional<Opcode> find_opcode(std::string_view name) {
  for (const OpInfo& row : op_rows) {
    if (row.name == name) return row.code;
  }
  return std::nullopt;
}

unsigned attribute_count(const OpInfo& op) {
  if (op.attributes.empty() || op.attributes.ends_with("...")) return 0;
  return 1 + static_cast<unsigned>(std::ranges::count(op.attributes, ' '));
}

std::string_view attribute_name(const OpInfo& op, unsigned position) {
  std::string_view rest = op.attributes;
  for (; position > 0; --position) rest.remove_prefix(rest.find(' ') + 1);
  return rest.substr(0, rest.find_first_of(" ."));
}

std::span<const std::string_view> attribute_words(std::string_view attribute) {
  static constexpr std::array<std::string_view, 4> axes{"x", "y", "z", "linear"};
  static constexpr std::array<std::string_view, 4> orders{"relaxed", "acquire", "release", "acquire_release"};
  static constexpr std::array<std::string_view, 3> scopes{"device", "cube", "system"};
  static constexpr std::array<std::string_view, 3> unrolls{"auto", "full", "never"};
  static constexpr std::array<std::string_view, 4> works{"copies", "stores", "store_reads", "products"};
  if (attribute == "work") return works;
  if (attribute == "axis") return axes;
  if (attribute == "order") return orders;
  if (attribute == "scope") return scopes;
  if (attribute == "unroll") return unrolls;
  return {};
}

std::span<const std::string_view> flag_names() {
  static constexpr std::array<std::string_view, 8> names{"contract",   "no_nan",      "no_inf",      "no_signed_zero",
                                                         "reciprocal", "reassociate", "approximate", "in_domain"};
  return names;
}

}  // namespace cubist::ir
