// What the subcommands of `cubist` do. Each returns the text to print, or throws an Error.
#pragma once

#include <string>
#include <vector>

namespace cubist::tool {

inline constexpr const char* target_names =
    "ptx:sm_90 or the like, hip:gfx942 or the like, spirv, wgsl, metal, llvm, llvm:sse2, llvm:avx2 or llvm:avx512";

std::string devices();
/// The path "-" is standard input.
std::string compile(const std::string& path, const std::string& target);
std::string opt(const std::string& path, const std::vector<std::string>& passes, bool locations);

/// With `entries`, lists each kernel and tuning result too.
std::string cache_show(bool entries);
std::string cache_clear();
std::string cache_export(const std::string& path);
/// An empty name is the default device.
std::string cache_import(const std::string& path, const std::string& device_name);

std::string pass_names();

}  // namespace cubist::tool
