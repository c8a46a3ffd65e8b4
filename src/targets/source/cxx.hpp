// What HIP and MSL share as dialects of C++.
//
// A pointer is to bytes, and each access casts it. A vector is only built, indexed, moved and reinterpreted: arithmetic
// is on scalars. Floats that the language has no type for are their bits.
#pragma once

#include <string>

#include "targets/source/printer.hpp"

namespace cubist::targets::source {

struct CxxLanguage {
  std::string_view name;  ///< For messages.
  /// The ops that it has besides those of plain C++, which these rows override.
  std::span<const Spelling> spellings;
  /// A convergent call that does nothing.
  std::string_view anchor;
  /// The widest vector, or 0 if there is no limit.
  unsigned max_width = 0;
};

/// Rewrites a module that `passes::inline_for_shader` has been through, until a CxxPrinter can print it.
void lower_for_cxx(ir::Module& module, const CxxLanguage& language);

/// The language's prelude defines `as_type<T>(x)`, which reinterprets, and `Cell<T>`, whose `value` may alias anything.
/// In patterns, $P is the address of an access as a pointer to a Cell.
class CxxPrinter : public Printer {
public:
  /// The module's tables and functions.
  std::string print(const ir::Module& module);

protected:
  explicit CxxPrinter(const CxxLanguage& language);

  /// For bool, an integer, f16, f32 or f64.
  virtual std::string scalar_name(DType type) = 0;
  virtual std::string vector_name(std::string_view scalar, unsigned width) = 0;
  virtual std::string construct(ir::Type vector, std::string_view components) = 0;
  /// The words, if any, that go before the type that a pointer into this space points to.
  virtual std::string qualifier(ir::Space space) = 0;
  /// The words that go before the type of an array in this space.
  virtual std::string storage(ir::Space space) = 0;

  std::string type_name(ir::Type type) final;
  std::string literal(ir::Type type, std::uint64_t bits) final;
  std::string spell(const ir::Op& op) override;
  std::string placeholder(char key, const ir::Op& op) override;
  void open_loop(const ir::Op& loop) final;

  /// The address of an access, as a pointer to `pointee`.
  std::string address(const ir::Op& access, std::string_view pointee);
  /// Defines a scalar parameter of the kernel from its 64-bit slot.
  void receive(const ir::Value* parameter, const std::string& slot);
  /// Declares the shared arrays, which are all in the kernel.
  void declare_shared(const ir::Function& kernel);

private:
  std::string component(const ir::Value* value, unsigned index);
  std::string regroup(const ir::Op& op);
  std::string array(const ir::Op& alloc, std::string_view name);
  void allocate(const ir::Op& alloc);

  CxxLanguage language_;
  std::string tables_;
  unsigned table_count_ = 0;
};

}  // namespace cubist::targets::source
