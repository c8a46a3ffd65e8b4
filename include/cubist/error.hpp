// The exceptions that cubist throws.
#pragma once

#include <stdexcept>
#include <string>

namespace cubist {

/// A line of the user's source. As a default argument, `Location::here()` is the caller's line.
struct Location {
  const char* file = "";
  unsigned line = 0;  ///< 0 when unknown.

  static constexpr Location here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

/// The base of every error. Thrown as it is for a bad argument; the queue stays usable.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// A mistake in a kernel. The message starts with `file:line: ` when the line is known.
class KernelError : public Error {
public:
  KernelError(Location where, const std::string& message);
};

/// A driver is missing, or it failed or refused a call.
class DeviceError : public Error {
public:
  using Error::Error;
};

/// An allocation did not fit. Existing buffers are intact, and the queue stays usable.
class OutOfMemory : public DeviceError {
public:
  using DeviceError::DeviceError;
};

/// A bug in cubist itself.
class InternalError : public Error {
public:
  explicit InternalError(const std::string& message);
};

}  // namespace cubist
