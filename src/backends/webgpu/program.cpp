#include "backends/webgpu/program.hpp"

#include "passes/shader/shader.hpp"
#include "support/fail.hpp"

namespace cubist::backends::webgpu {

using targets::wgsl::Interface;

namespace {

constexpr std::size_t max_cached_bindings = 1024;
constexpr std::string_view compiling = "compile a kernel's WGSL, which CUBIST_DUMP=DIR saves";

}  // namespace

WebgpuProgram::WebgpuProgram(Device* device, const Limits& limits, std::string text)
    : device_(device),
      max_cubes_(limits.workgroups_per_dimension, limits.workgroups_per_dimension, limits.workgroups_per_dimension),
      text_(std::move(text)),
      interface_(Interface::of(text_)),
      words_(interface_.words.size()) {
  const std::size_t most = limits.storage_buffers - (interface_.spills() ? 1 : 0);
  if (interface_.buffers.size() > most) {
    fail("cannot launch a kernel that uses {} buffers: this device can bind {}", interface_.buffers.size(), most);
  }
  usual_ = compile(text_, interface_.all_writable);
}

WebgpuProgram::Compiled WebgpuProgram::compile(std::string_view text, bool all_writable) const {
  const WgslSource source{.code = Text::of(text)};
  const Labelled module_descriptor{.next = &source};
  const Owned<ShaderModule> module = checked(api().create_module(device_, &module_descriptor), compiling);

  std::vector<LayoutEntry> entries;
  const auto add_entry = [&](bool written) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .type = written || all_writable ? BindingType::Storage : BindingType::ReadOnlyStorage});
  };
  for (const Interface::Entry& buffer : interface_.buffers) add_entry(buffer.kind == Interface::WrittenBuffer);
  if (interface_.spills()) add_entry(false);
  const ListDescriptor<LayoutEntry> group_descriptor{.count = entries.size(), .items = entries.data()};
  Owned<BindGroupLayout> group_layout = checked(api().create_group_layout(device_, &group_descriptor), compiling);

  const PushConstantRange range{.end = static_cast<std::uint32_t>(4 * (interface_.spills() ? 1 : words_.size()))};
  const PushConstantRanges ranges{.count = words_.empty() ? 0U : 1U, .ranges = &range};
  BindGroupLayout* const groups[] = {group_layout.get()};
  const ListDescriptor<BindGroupLayout*> layout_descriptor{.head = {.next = &ranges}, .count = 1, .items = groups};
  const Owned<PipelineLayout> layout = checked(api().create_pipeline_layout(device_, &layout_descriptor), compiling);

  const PipelineDescriptor descriptor{
      .layout = layout.get(), .module = module.get(), .entry = Text::of(targets::wgsl::kernel_symbol)};
  return {std::move(group_layout), checked(api().create_pipeline(device_, &descriptor), compiling)};
}

std::uint64_t WebgpuProgram::launch(Batches& batches, const Dim3& cubes,
                                    std::span<const std::uint64_t> arguments) const {
  std::uint64_t batch = 0;
  passes::for_each_tile(cubes, max_cubes_, [&](const Dim3& first, const Dim3& counts) {
    batch = batches.begin_command();
    fill_words(arguments, first, cubes);
    std::span<const std::uint32_t> pushed = words_;
    const Address spilled = interface_.spills() ? batches.stage(std::as_bytes(pushed)) : 0;
    const std::uint32_t first_spilled = offset_of(spilled) / 4;
    if (interface_.spills()) pushed = {&first_spilled, 1};
    const Binding& binding = bind(batches, arguments, spilled);

    const Api& wgpu = api();
    const auto narrow = [](auto number) { return static_cast<std::uint32_t>(number); };
    Pass* pass = batches.pass();
    wgpu.set_pipeline(pass, binding.pipeline);
    wgpu.set_group(pass, 0, binding.group.get(), 0, nullptr);
    if (!pushed.empty()) wgpu.set_push_constants(pass, 0, narrow(pushed.size_bytes()), pushed.data());
    wgpu.dispatch(pass, narrow(counts.x), narrow(counts.y), narrow(counts.z));
    check("launch a kernel");
  });
  return batch;
}

const WebgpuProgram::Binding& WebgpuProgram::bind(Batches& batches, std::span<const std::uint64_t> arguments,
                                                  Address spilled) const {
  key_.clear();
  for (const Interface::Entry& buffer : interface_.buffers) {
    const std::uint64_t identity = batches.use(arguments[buffer.number]).identity;
    key_.append(reinterpret_cast<const char*>(&identity), sizeof identity);
  }
  if (const auto found = bindings_.find(key_); found != bindings_.end()) return found->second;

  std::vector<GroupEntry> entries;
  const auto add_entry = [&](Address address) {
    entries.push_back(
        {.binding = static_cast<std::uint32_t>(entries.size()), .buffer = batches.allocations()[address].buffer.get()});
  };
  bool conflicts = false;
  for (unsigned i = 0; i < interface_.buffers.size(); ++i) {
    add_entry(arguments[interface_.buffers[i].number]);
    conflicts |=
        !interface_.all_writable && interface_.buffers[i].kind == Interface::ReadBuffer && host_of(i, arguments) != i;
  }
  if (interface_.spills()) add_entry(spilled);
  if (conflicts && !all_writable_.pipeline) all_writable_ = compile(targets::wgsl::with_all_writable(text_), true);

  const Compiled& compiled = conflicts ? all_writable_ : usual_;
  const GroupDescriptor descriptor{.layout = compiled.layout.get(), .count = entries.size(), .entries = entries.data()};
  Binding binding{compiled.pipeline.get(), checked(api().create_group(device_, &descriptor), "launch a kernel")};
  if (bindings_.size() == max_cached_bindings) bindings_.clear();
  return bindings_[key_] = std::move(binding);
}

unsigned WebgpuProgram::host_of(unsigned binding, std::span<const std::uint64_t> arguments) const {
  const Address allocation = start_of(arguments[interface_.buffers[binding].number]);
  for (unsigned i = 0; i < interface_.buffers.size(); ++i) {
    const Interface::Entry& other = interface_.buffers[i];
    if (other.kind == Interface::WrittenBuffer && start_of(arguments[other.number]) == allocation) return i;
  }
  return binding;
}

void WebgpuProgram::fill_words(std::span<const std::uint64_t> arguments, const Dim3& first, const Dim3& cubes) const {
  const auto value = [&](const Interface::Entry& word) -> std::uint64_t {
    switch (word.kind) {
    case Interface::Low: return arguments[word.number];
    case Interface::High: return arguments[word.number] >> 32;
    case Interface::Grid:
      return static_cast<std::uint64_t>(word.number < 3 ? first[word.number] : cubes[word.number - 3]);
    case Interface::Host: return host_of(word.number, arguments);
    default: return 0;
    }
  };
  for (std::size_t i = 0; i < words_.size(); ++i) words_[i] = static_cast<std::uint32_t>(value(interface_.words[i]));
}

}  // namespace cubist::backends::webgpu
