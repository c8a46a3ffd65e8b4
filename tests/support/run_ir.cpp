#include "support/run_ir.hpp"

#include "ir/text.hpp"
#include "runtime/compiled_kernel.hpp"

namespace cubist::test {

void run_ir(const Queue& queue, ir::Module& module, Dim3 cubes, const std::vector<std::uint64_t>& slots) {
  if (queue.device().name() != "check") module.facts.plane_size = queue.device().properties().plane_size;
  const detail::CompiledKernel kernel(queue.device().state(), module);
  if (cubes.count() > 0) kernel.launch(queue.state(), cubes, slots);
  queue.wait();
}

void run_ir(const Queue& queue, std::string_view text, Dim3 cubes, const std::vector<std::uint64_t>& slots) {
  run_ir(queue, *ir::parse(text), cubes, slots);
}

}  // namespace cubist::test
