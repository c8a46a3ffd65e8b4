#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cubist {

/// A driver loaded at run time. It is never unloaded, since drivers keep threads and exit handlers.
class SharedLibrary {
public:
  /// Loads the first of `names` that opens, or throws a DeviceError that says `what` is missing and why.
  SharedLibrary(std::string_view what, std::span<const std::string> names);

  const std::string& name() const { return name_; }

  /// Points `function` at `symbol`, or throws a DeviceError that names it.
  template <class F>
  void bind(F*& function, const char* symbol) const {
    function = reinterpret_cast<F*>(require(symbol));
  }

  /// The address of `symbol`, or null.
  void* find(const char* symbol) const;

private:
  void* require(const char* symbol) const;

  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace cubist
