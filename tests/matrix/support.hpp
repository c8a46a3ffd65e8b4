// Small whole numbers, whose products every type sums exactly, and launches that also go through NVIDIA's assembler.
#pragma once

#include <algorithm>

#include <cubist/cubist.hpp>
#include <cubist/tiles.hpp>

#include "ir/module.hpp"
#include "support/devices.hpp"

namespace cubist::test {

using Numbers = std::vector<double>;

/// Seeded, from -2 to 2, or from 0 for an unsigned type.
Numbers small_numbers(std::size_t count, DType type = DType::F32);
/// 0, 1, 2, ...
Numbers counting(std::size_t count);
/// Row-major.
Numbers product(const Numbers& a, const Numbers& b, std::size_t k);
Numbers transposed(const Numbers& matrix, std::size_t columns);

AnyBuffer upload(const Queue& queue, const Numbers& numbers, DType type);
AnyBuffer zeros(const Queue& queue, std::size_t count, DType type);
Numbers read(const Queue& queue, const AnyBuffer& buffer);

/// Expects ptxas to take the module's PTX in silence: it says so when it must give up speed. `instruction` must be in
/// the PTX. The module is used up.
void expect_assembled(ir::Module& module, std::string_view architecture, std::string_view instruction);
bool has_program(const std::string& name);
/// What a command prints when given a file of `content`, and then its status if that is not 0.
std::string output_on(const std::string& command, const std::string& content);

/// Traces a kernel for a device that need not be here. The arguments have exactly its parameters' types.
template <auto K>
void trace(ir::Module& module, const DeviceProperties& device, const auto&... arguments) {
  const auto run = [](auto&... copies) {
    lang::Leaves parameters;
    (parameters.add(copies), ...);
    lang::bind_kernel_parameters(parameters);
    K(copies...);
  };
  lang::trace_kernel(module, device, "kernel", [&] { lang::with_copies(run, arguments...); });
}

template <auto K, class Parameters = lang::ParametersOf<decltype(K)>>
struct Assembly;
template <auto K, class... Params>
struct Assembly<K, lang::TypeList<Params...>> {
  void operator()(std::string_view architecture, std::string_view instruction, const Dim3& units,
                  const std::remove_cvref_t<Params>&... arguments) const {
    ir::Module module;
    module.facts = {.units = units, .aligned = true};
    trace<K>(module, {.features = {.async_copies = true, .tensor_maps = architecture != "sm_80"}}, arguments...);
    expect_assembled(module, architecture, instruction);
  }
};
/// `assemble<K>(architecture, instruction, units, arguments...)` traces a kernel for `expect_assembled`.
template <auto K>
inline constexpr Assembly<K> assemble{};

/// Runs on each device that has planes.
class MatrixTest : public OnDevice {
protected:
  void SetUp() override;

  /// Whether this is the run that also assembles.
  static bool assembles() { return on_check() && has_program("ptxas"); }
  /// The fallback for a product is slow to compile there.
  bool samples() const { return takes_a_sample() || GetParam() == "cpu"; }
  AnyBuffer put(const Numbers& numbers, DType type) const { return upload(queue(), numbers, type); }
  AnyBuffer blank(std::size_t count, DType type) const { return zeros(queue(), count, type); }
  Numbers get(const AnyBuffer& buffer) const { return read(queue(), buffer); }
  unsigned plane() const { return properties().plane_size; }
};

}  // namespace cubist::test

#define MATRIX_SUITE(Suite)                                                             \
  class Suite : public ::cubist::test::MatrixTest {};                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::cubist::test::backend_names()), \
                           [](const auto& test) { return test.param; })
