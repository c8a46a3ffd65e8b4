// One kernel that computes many results, each with its expected value, since every kernel costs a compilation.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "ir/builder.hpp"

namespace cubist::test {

/// The bits of consecutive scalars, zero-extended. A complex number takes two words.
using Words = std::vector<std::uint64_t>;

/// The type of a scalar's words, and how many of them a value has.
DType word_type(DType type);
unsigned word_count(ir::Type type);

/// How far a float may be from its expected value. Any NaN matches any other.
struct Tolerance {
  std::uint64_t ulps = 0;
  /// For complex results: the error of each part, as a share of the modulus.
  double relative = 0;

  bool is_exact() const { return ulps == 0 && relative == 0; }
};

/// An IR value, and what it holds in each unit in turn.
struct Column {
  ir::Value* value = nullptr;
  Words words;
};

/// The `check` device, but giving false guards and zero divisors their defined values, where it would report them.
backends::Driver& lenient_checker();

class Batch {
public:
  explicit Batch(unsigned units, unsigned cubes = 1, unsigned plane_size = 32);

  /// Names the results that follow.
  std::string label;

  ir::Module& module() const { return *module_; }
  ir::Builder& builder() { return builder_; }
  unsigned units() const { return units_ * cubes_; }
  unsigned plane_size() const { return module_->facts.plane_size; }
  ir::Value* position() const { return position_; }

  /// Loads one value for each unit. Equal inputs share a load.
  Column input(ir::Type type, Words words);
  /// Stores one value for each unit. A failure shows the matching components of `operands`.
  void expect(ir::Value* value, Words expected, const std::vector<Column>& operands = {}, Tolerance tolerance = {});
  /// A writable array of `element`, with what it holds before and after the kernel.
  ir::Value* memory(ir::Type element, const Words& before, Words after);

  /// Runs the kernel, reports each wrong result as a test failure, and returns a digest of each inexact result by
  /// label, for comparing devices. On a device without `subnormals`, results that depend on them are excused.
  std::vector<std::pair<std::string, std::uint64_t>> run(backends::Driver& driver);
  /// Ends the kernel and defines it, so that it can be lowered before `run`.
  void finish();

private:
  struct Result {
    std::string label;
    ir::Type type;
    std::size_t offset;
    Words expected;
    std::vector<Column> operands;
    Tolerance tolerance;
  };

  ir::Value* append(unsigned buffer, ir::Type element, const Words& words);
  std::vector<std::uint8_t> launch(backends::Driver& driver, ir::Module& module) const;
  static Words words_of(const Result& result, const std::vector<std::uint8_t>& bytes);
  static void report_mismatches(const Result& result, const Words& actual);

  unsigned units_;
  unsigned cubes_;
  std::unique_ptr<ir::Module> module_;
  ir::Builder builder_;
  ir::Value* position_ = nullptr;
  std::vector<std::uint8_t> buffers_[2];  ///< Read-only, then writable.
  std::vector<Column> inputs_;
  std::vector<Result> results_;
};

}  // namespace cubist::test
