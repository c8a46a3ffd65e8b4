// hiprtc, which needs no GPU.
#pragma once

#include <string>
#include <string_view>

namespace cubist::backends::hip {

class Compiler {
public:
  /// Loads it once, or throws a DeviceError with the reason.
  static const Compiler& get();

  /// The code object for an architecture such as "gfx942". Throws a DeviceError that quotes the compiler's complaint.
  std::string compile(const std::string& source, std::string_view architecture) const;

private:
  using Handle = struct OpaqueProgram*;

  Compiler();

  int (*create_)(Handle*, const char* source, const char* name, int headers, const char** texts, const char** names);
  int (*compile_)(Handle, int count, const char** options);
  int (*log_size_)(Handle, std::size_t*);
  int (*log_)(Handle, char*);
  int (*code_size_)(Handle, std::size_t*);
  int (*code_)(Handle, char*);
  int (*destroy_)(Handle*);
  const char* (*error_text_)(int);
};

}  // namespace cubist::backends::hip
