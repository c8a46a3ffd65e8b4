#include "runtime/report_text.hpp"

#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "ir/evaluate.hpp"
#include "support/fail.hpp"

namespace cubist::detail {
namespace {

struct Printed {
  ir::Type type;
  const std::uint32_t* words;
  bool* used;
};

std::string format_scalar(const std::string& field, ir::Type type, const std::uint32_t*& words) {
  if (type.is(ir::Complex)) {
    const std::string real = format_scalar(field, ir::part_type(type), words);
    return fmt::format("({}, {})", real, format_scalar(field, ir::part_type(type), words));
  }
  std::uint64_t bits = *words++;
  if (type.size() == 8) bits |= std::uint64_t{*words++} << 32;
  const auto text = [&](auto value) { return fmt::format(fmt::runtime(field), value); };
  const auto narrow = [&](DType dtype, std::uint64_t code) {
    return text(static_cast<float>(ir::decode_float(dtype, code)));
  };
  if (type.is_bool()) return text(bits != 0);
  if (type.is_signed()) return text(ir::sign_extend(bits, type.scalar_bits()));
  if (type.is_integer()) return text(bits);
  if (type == DType::F64) return text(ir::decode_float(DType::F64, bits));
  if (type == DType::E2M1x2)
    return fmt::format("({}, {})", narrow(DType::E2M1, bits & 15), narrow(DType::E2M1, bits >> 4));
  return narrow(type.dtype(), bits);
}

}  // namespace
}  // namespace cubist::detail

/// Applies the field's specification to each component.
template <>
struct fmt::formatter<cubist::detail::Printed> {
  auto parse(format_parse_context& context) {
    const auto* const end = std::ranges::find(context, '}');
    field = "{:" + std::string(context.begin(), end) + "}";
    return end;
  }

  auto format(const cubist::detail::Printed& value, format_context& context) const {
    *value.used = true;
    std::string text;
    const std::uint32_t* words = value.words;
    for (unsigned i = 0; i < value.type.width(); ++i) {
      text += (i > 0 ? ", " : "") + cubist::detail::format_scalar(field, value.type.scalar(), words);
    }
    return value.type.is_vector() ? fmt::format_to(context.out(), "[{}]", text)
                                  : fmt::format_to(context.out(), "{}", text);
  }

  std::string field;
};

namespace cubist::detail {

std::string format_report(const passes::Report& report, const std::uint32_t* words) {
  const std::size_t count = report.operands.size();
  const auto used = std::make_unique<bool[]>(count);
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (std::size_t i = 0; i < count; ++i) {
    arguments.push_back(Printed{report.operands[i], words, &used[i]});
    words += passes::words_of(report.operands[i]);
  }
  try {
    std::string text = fmt::vformat(report.text, arguments);
    if (std::find(used.get(), used.get() + count, false) == used.get() + count) return text;
    throw fmt::format_error("a value has no field");
  } catch (const fmt::format_error& error) {
    fail_at({report.file.c_str(), report.line}, "cannot print {} values with \"{}\": {}", count, report.text,
            error.what());
  }
}

}  // namespace cubist::detail
