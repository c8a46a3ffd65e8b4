#include "backends/cpu/jit.hpp"

#include <sys/mman.h>
#include <xxhash.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "support/fail.hpp"

namespace cubist::backends::cpu {
namespace {

using Owned = std::unique_ptr<LlvmObject, void (*)(Handle)>;

constexpr std::string_view object_extension = "o";
constexpr const char* triple = "x86_64-unknown-linux-gnu";

// The code arrives vectorised and optimised, so these only tidy what writing it leaves behind.
constexpr const char* passes = "function(sroa,early-cse,simplifycfg,loop-mssa(licm))";

/// One mapping for all sections of an object, so that 32-bit offsets reach between them. LLVM's own memory manager maps
/// each kind apart, and its other linker cannot start under RTLD_LOCAL in version 17.
class Sections {
public:
  // The object's relocations take more room than the stubs that the linker adds for them.
  explicit Sections(std::size_t object_bytes)
      : size_(2 * object_bytes),
        start_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  Sections(const Sections&) = delete;
  Sections& operator=(const Sections&) = delete;
  ~Sections() {
    if (start_ != MAP_FAILED) munmap(start_, size_);
  }

  std::byte* allocate(std::size_t bytes, std::size_t alignment) {
    alignment = std::max<std::size_t>(alignment, 64);
    const std::size_t offset = (used_ + alignment - 1) / alignment * alignment;
    used_ = offset + bytes;
    return start_ == MAP_FAILED || used_ > size_ ? nullptr : static_cast<std::byte*>(start_) + offset;
  }

  int make_executable(char** message) {
    if (mprotect(start_, size_, PROT_READ | PROT_EXEC) == 0) return 0;
    *message = strdup("the system refuses to make memory executable");
    return 1;
  }

private:
  std::size_t size_;
  void* start_;
  std::size_t used_ = 0;
};

Sections& sections(void* context) { return *static_cast<Sections*>(context); }

}  // namespace

Jit& Jit::instance() {
  static Jit& jit = *new Jit;
  return jit;
}

Jit::Jit() {
  llvm_.InitializeX86TargetInfo();
  llvm_.InitializeX86Target();
  llvm_.InitializeX86TargetMC();
  llvm_.InitializeX86AsmPrinter();
  Handle target = nullptr;
  char* message = nullptr;
  llvm_.check("find its x86-64 target", llvm_.GetTargetFromTriple(triple, &target, &message), message);
  // Each function names its own processor.
  machine_ = llvm_.CreateTargetMachine(target, triple, "x86-64", "", code_generation_default,
                                       relocation_position_independent, code_model_small);
  options_ = llvm_.CreatePassBuilderOptions();

  if (const char* perf = std::getenv("CUBIST_PERF"); perf && std::string_view(perf) == "1") {
    profiler_ = llvm_.CreatePerfJITEventListener();
    if (!profiler_)
      fail<DeviceError>("CUBIST_PERF is set, but libLLVM {} was built without LLVM_USE_PERF", llvm_version());
  }
  Handle builder = llvm_.OrcCreateLLJITBuilder();
  llvm_.OrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_linker, this);
  llvm_.check("start its linker", llvm_.OrcCreateLLJIT(&jit_, builder));
  // Code may call `memset`, and before AVX2, `fma` and `floor`.
  Handle process = nullptr;
  llvm_.check("open the C library",
              llvm_.OrcCreateDynamicLibrarySearchGeneratorForProcess(&process, 0, nullptr, nullptr));
  llvm_.OrcJITDylibAddGenerator(llvm_.OrcLLJITGetMainJITDylib(jit_), process);
}

Handle Jit::create_linker(void* owner, Handle session, const char*) {
  const Jit& jit = *static_cast<Jit*>(owner);
  Handle linker = jit.llvm_.OrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
      session, owner, [](void* self) -> void* { return new Sections(static_cast<Jit*>(self)->object_bytes_); },
      [](void*) {},
      [](void* context, std::uintptr_t size, unsigned alignment, unsigned, const char*) {
        return sections(context).allocate(size, alignment);
      },
      [](void* context, std::uintptr_t size, unsigned alignment, unsigned, const char*, int) {
        return sections(context).allocate(size, alignment);
      },
      [](void* context, char** message) { return sections(context).make_executable(message); },
      [](void* context) { delete &sections(context); });
  if (jit.profiler_) jit.llvm_.OrcRTDyldObjectLinkingLayerRegisterJITEventListener(linker, jit.profiler_);
  return linker;
}

targets::Code Jit::assemble(targets::Code code) {
  if (code.extension == object_extension) return code;
  // The context owns the module.
  const Owned context(llvm_.ContextCreate(), llvm_.ContextDispose);
  Handle text = llvm_.CreateMemoryBufferWithMemoryRange(code.text.c_str(), code.text.size(), "kernel", 1);
  Handle module = nullptr;
  char* message = nullptr;
  llvm_.check("read a kernel", llvm_.ParseIRInContext(context.get(), text, &module, &message), message);
  if (std::getenv("CUBIST_VERIFY")) {
    llvm_.check("verify a kernel", llvm_.VerifyModule(module, verifier_returns_status, &message), message);
  }
  Handle entry = llvm_.GetNamedFunction(module, code.entry.c_str());
  const XXH128_hash_t hash = XXH3_128bits(code.text.data(), code.text.size());
  code.entry += fmt::format(".{:016x}{:016x}", hash.high64, hash.low64);
  llvm_.SetValueName2(entry, code.entry.data(), code.entry.size());

  const std::scoped_lock lock(compiling_);
  llvm_.check("optimise a kernel", llvm_.RunPasses(module, passes, machine_, options_));
  Handle buffer = nullptr;
  llvm_.check("compile a kernel",
              llvm_.TargetMachineEmitToMemoryBuffer(machine_, module, object_file, &message, &buffer), message);
  const Owned object(buffer, llvm_.DisposeMemoryBuffer);
  code.text.assign(llvm_.GetBufferStart(buffer), llvm_.GetBufferSize(buffer));
  code.extension = object_extension;
  return code;
}

targets::llvm::Entry* Jit::load(const targets::Code& object) {
  const std::scoped_lock lock(linking_);
  if (const auto found = loaded_.find(object.entry); found != loaded_.end()) {
    ++found->second.users;
    return found->second.entry;
  }
  object_bytes_ = object.text.size();
  Handle tracker = llvm_.OrcJITDylibCreateResourceTracker(llvm_.OrcLLJITGetMainJITDylib(jit_));
  std::uint64_t address = 0;
  try {
    Handle copy = llvm_.CreateMemoryBufferWithMemoryRangeCopy(object.text.data(), object.text.size(), "kernel");
    llvm_.check("load a kernel", llvm_.OrcLLJITAddObjectFileWithRT(jit_, tracker, copy));
    llvm_.check("link a kernel", llvm_.OrcLLJITLookup(jit_, &address, object.entry.c_str()));
  } catch (const DeviceError&) {
    remove(tracker);
    throw;
  }
  auto* const entry = reinterpret_cast<targets::llvm::Entry*>(address);
  loaded_[object.entry] = {tracker, entry, 1};
  return entry;
}

void Jit::unload(const std::string& symbol) noexcept {
  const std::scoped_lock lock(linking_);
  const auto found = loaded_.find(symbol);
  if (--found->second.users > 0) return;
  remove(found->second.tracker);
  loaded_.erase(found);
}

void Jit::remove(Handle tracker) const noexcept {
  if (Handle error = llvm_.OrcResourceTrackerRemove(tracker)) llvm_.ConsumeError(error);
  llvm_.OrcReleaseResourceTracker(tracker);
}

}  // namespace cubist::backends::cpu
