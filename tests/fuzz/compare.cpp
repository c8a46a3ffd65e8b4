#include "fuzz/compare.hpp"

#include <cmath>
#include <cstring>

#include "backends/check/check.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"
#include "ir/walk.hpp"
#include "passes/features.hpp"
#include "passes/passes.hpp"
#include "runtime/device_state.hpp"
#include "support/fail.hpp"
#include "support/function_ref.hpp"
#include "support/subnormals.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::fuzz {
namespace {

using backends::Address;
using backends::Driver;
using Contents = std::vector<std::vector<std::byte>>;

/// Far more than a generated kernel makes; a shrunk one may never end.
constexpr std::uint64_t max_trips = 200000;

bool is_architecture(const std::string& subject) { return subject.starts_with("sm_"); }

/// A case's blocks on a device.
class Allocations {
public:
  Allocations(Driver& driver, const Case& test) : driver_(driver) {
    for (const Block& block : test.blocks) addresses_.push_back(driver.allocate(block.bytes));
  }
  Allocations(const Allocations&) = delete;
  Allocations& operator=(const Allocations&) = delete;
  ~Allocations() {
    for (const Address address : addresses_) driver_.release(address);
  }

  Address operator[](std::size_t block) const { return addresses_[block]; }

private:
  Driver& driver_;
  std::vector<Address> addresses_;
};

Contents first_contents(const Case& test, bool subnormals) {
  Contents contents;
  for (const Block& block : test.blocks) contents.push_back(block.contents(subnormals));
  return contents;
}

/// The interpreter runs variables itself, so the oracle can often do without `define`, and so judge it too.
bool needs_defining(const ir::Module& module) {
  bool needed = false;
  for (const ir::Function* function : module.functions) {
    ir::walk(*function, [&](const ir::Op& op) {
      needed |= (op.flags & ir::Contract) != 0;
      for (const auto* values : {&op.operands, &op.results}) {
        for (const ir::Value* value : *values) needed |= value->type.dtype() >= DType::E2M1x2;
      }
    });
  }
  return needed;
}

void define_if_needed(ir::Module& module) {
  if (needs_defining(module)) passes::define(module);
}

struct Lacks {
  std::string_view feature;
};

using Prepare = FunctionRef<void(ir::Module&)>;

Contents run(Driver& driver, const Case& test, Contents contents, Prepare prepare) {
  const auto module = ir::parse(test.ir, "case");
  prepare(*module);
  const auto program = driver.load(driver.assemble(driver.translate(*module)));

  const Allocations blocks(driver, test);
  std::vector<std::uint64_t> slots;
  slots.reserve(test.arguments.size());
  for (const auto& [block, value] : test.arguments) slots.push_back(value + (block ? blocks[*block] : 0));
  const auto stream = driver.create_stream();
  for (std::size_t i = 0; i < contents.size(); ++i) stream->write(blocks[i], contents[i].data(), contents[i].size());
  stream->launch(*program, test.cubes, slots);
  for (std::size_t i = 0; i < contents.size(); ++i) stream->read(contents[i].data(), blocks[i], contents[i].size());
  return contents;
}

/// Describes the first scalar that differs other than as two NaNs do; empty if there is none.
std::string first_difference(const Case& test, const Contents& expected, const Contents& actual) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::memcmp(expected[i].data(), actual[i].data(), expected[i].size()) == 0) continue;
    const ir::Type type = test.blocks[i].type;
    const auto is_nan = [&](std::uint64_t bits) {
      return !type.is(ir::Bits) && std::isnan(ir::decode_float(type.dtype(), bits));
    };
    for (std::size_t at = 0; at < expected[i].size(); at += type.size()) {
      std::uint64_t wanted = 0;
      std::uint64_t got = 0;
      std::memcpy(&wanted, &expected[i][at], type.size());
      std::memcpy(&got, &actual[i][at], type.size());
      if (wanted == got || (is_nan(wanted) && is_nan(got))) continue;
      return fmt::format("the {} at byte {} of block {} is {:#x}, not {:#x}", type.text(), at, i, got, wanted);
    }
  }
  return {};
}

Verdict compare(const Case& test, Driver& oracle, Driver& subject, bool subnormals, Prepare prepare) {
  const Contents first = first_contents(test, subnormals);
  Verdict::Kind kind_of_error = Verdict::Invalid;
  try {
    const Contents expected = run(oracle, test, first, define_if_needed);
    kind_of_error = Verdict::Throws;
    std::string difference = first_difference(test, expected, run(subject, test, first, prepare));
    return {difference.empty() ? Verdict::Agree : Verdict::Differs, std::move(difference)};
  } catch (const Lacks& lacks) {
    return {Verdict::Skipped, std::string(lacks.feature)};
  } catch (const InternalError& error) {
    return {Verdict::Throws, error.what()};
  } catch (const Error& error) {
    return {kind_of_error, error.what()};
  }
}

std::unique_ptr<Driver> open_oracle(bool contrary = false, backends::check::Evaluate* evaluate = ir::evaluate) {
  return backends::check::open({.lenient = true, .contrary = contrary, .evaluate = evaluate, .max_trips = max_trips});
}

std::unique_ptr<Driver> open_interpreter(const std::string& subject) {
  if (subject != "check" && !is_architecture(subject)) return nullptr;
  return backends::check::open(
      {.lenient = true, .watch_memory = false, .ptx_memory = is_architecture(subject), .max_trips = 100 * max_trips});
}

}  // namespace

Comparison::Comparison(std::string subject)
    : name_(std::move(subject)),
      owned_(open_interpreter(name_)),
      subject_(owned_ ? owned_.get() : Device::open(name_).state().driver.get()) {}

Comparison::Comparison(Driver& subject) : subject_(&subject) {}

Verdict Comparison::judge(const Case& test) {
  const DeviceFeatures& features = properties().features;
  Verdict verdict = compare(test, *open_oracle(), *subject_, features.subnormals, [&](ir::Module& module) {
    if (const auto missing = passes::find_missing_feature(module, features)) throw Lacks{missing->name};
    passes::define(module);
    if (name_ == "check") passes::optimize(module);
    if (is_architecture(name_)) targets::ptx::translate(module, targets::ptx::parse_architecture(name_));
  });
  if (verdict.kind != Verdict::Differs || features.subnormals) return verdict;
  const auto flushing = open_oracle(false, test::flushing_evaluator(properties()));
  const bool depends = compare(test, *open_oracle(), *flushing, false, [](ir::Module& module) {
                         passes::define(module);
                       }).kind == Verdict::Differs;
  return depends ? Verdict{Verdict::Skipped, "subnormals"} : verdict;
}

Verdict Comparison::validate(const Case& test) {
  Verdict verdict =
      compare(test, *open_oracle(), *open_oracle(true), properties().features.subnormals, define_if_needed);
  if (verdict.kind == Verdict::Differs) verdict.kind = Verdict::Invalid;
  return verdict;
}

}  // namespace cubist::fuzz
