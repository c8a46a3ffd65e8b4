// The OpenCL peer: the first CPU device that the ICD loader offers, which OCL_ICD_VENDORS can choose.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <cubist/grid.hpp>

namespace cubist::bench {

class Pocl {
public:
  using Memory = std::shared_ptr<void>;
  using Argument = std::variant<Memory, unsigned, float>;

  /// Null if there is no such device, or the program was built without OpenCL. Compiled kernels are not cached.
  static std::unique_ptr<Pocl> open();
  virtual ~Pocl() = default;

  /// Such as "PoCL 7.1".
  virtual std::string name() const = 0;
  virtual Memory upload(std::span<const float> values) = 0;
  virtual std::vector<float> read(const Memory& memory, std::size_t count) = 0;
  /// Builds `source`, whose kernel is named `run`, and returns a function that launches it and waits.
  virtual std::function<void()> build(const std::string& source, const Grid& grid, std::vector<Argument> arguments) = 0;
};

}  // namespace cubist::bench
