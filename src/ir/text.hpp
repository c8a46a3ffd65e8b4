// The text form of the IR. docs/ir.md describes it.
#pragma once

#include <memory>
#include <string>

#include "ir/module.hpp"

namespace cubist::ir {

/// The version on the first line of IR text.
inline constexpr unsigned text_version = 1;
inline constexpr std::size_t max_text_bytes = std::size_t{64} << 20;

struct PrintOptions {
  bool locations = true;
};

/// Values are numbered in order of definition, so modules with the same structure print the same.
std::string print(const Module& module, PrintOptions options = {});

/// Reads and verifies a module. Throws an Error that names `source` and the line at fault. An op with no location of
/// its own gets its line in `source`.
std::unique_ptr<Module> parse(std::string_view text, std::string_view source = "<text>");

}  // namespace cubist::ir
