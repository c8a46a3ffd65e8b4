#include "support/fail.hpp"

namespace cubist {

KernelError::KernelError(Location where, const std::string& message)
    : Error(where.line == 0 ? message : fmt::format("{}:{}: {}", where.file, where.line, message)) {}

InternalError::InternalError(const std::string& message) : Error("internal error in cubist: " + message) {}

}  // namespace cubist
