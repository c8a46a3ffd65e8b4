// Throwing errors with formatted messages.
#pragma once

#include <fmt/core.h>

#include <cubist/error.hpp>

namespace cubist {

template <class E = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw E(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Reports a mistake in the user's kernel.
template <class... Args>
[[noreturn]] void fail_at(Location where, fmt::format_string<const Args&...> format, const Args&... args) {
  throw KernelError(where, fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace cubist
