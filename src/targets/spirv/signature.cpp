#include "targets/spirv/signature.hpp"

#include "support/fail.hpp"

namespace cubist::targets::spirv {
namespace {

constexpr std::string_view pushed = "push_";
constexpr std::string_view loaded = "load_";

}  // namespace

Signature::Signature(std::string_view letters, unsigned push_bytes) {
  for (std::uint32_t slot = 0; slot < letters.size(); ++slot) {
    Field field{static_cast<Parameter>(letters[slot]), slot, 0};
    if (field.kind == Parameter::Unused) continue;
    field.offset = (bytes + field.bytes() - 1) / field.bytes() * field.bytes();
    bytes = field.offset + field.bytes();
    fields.push_back(field);
  }
  is_pushed = bytes <= push_bytes;
  text = fmt::format("{}{}", is_pushed ? pushed : loaded, letters);
}

Signature Signature::parse(std::string_view text) {
  const bool has_prefix = text.starts_with(pushed) || text.starts_with(loaded);
  if (!has_prefix || text.find_first_not_of("xilrw", pushed.size()) != std::string_view::npos) {
    fail("\"{}\" is not the signature of a cubist kernel", text);
  }
  return {text.substr(pushed.size()), text.starts_with(pushed) ? ~0U : 0};
}

}  // namespace cubist::targets::spirv
