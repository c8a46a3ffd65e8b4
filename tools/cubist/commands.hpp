// What the subcommands of `cubist` do. Each returns the text to print, or
// throws an Error.
#pragma once

#include <string>
#include <vector>

namespace cubist::tool {

std::string devices();
/// The path "-" is standard input.
std::string compile(const std::string &path, const std::string &target);
std::string opt(const std::string &path, const std::vector<std::string> &passes,
                bool locations);

std::string pass_names();

} // namespace cubist::tool
