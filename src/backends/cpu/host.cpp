#include "backends/cpu/host.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/fail.hpp"

#ifdef __x86_64__
#include <cpuid.h>
#include <xmmintrin.h>
#endif

namespace cubist::backends::cpu {
namespace {

using targets::llvm::Isa;

constexpr std::size_t huge_page = std::size_t{2} << 20;

// MXCSR: every exception masked, and no other control bit set. The low bits only record past exceptions.
constexpr unsigned standard_control = 0x1f80;
constexpr unsigned exception_flags = 0x3f;

bool is_standard(unsigned control) { return (control & ~exception_flags) == standard_control; }

#ifdef __x86_64__
Isa newest_isa() {
  // These two stand for the rest of their levels: no processor has them without F16C, LZCNT, MOVBE or AVX512CD.
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return !has_avx2 ? Isa::Sse2 : has_avx512 ? Isa::Avx512 : Isa::Avx2;
}

std::string brand() {
  std::array<unsigned, 13> words{};
  for (std::size_t part = 0; part < 3; ++part) {
    __get_cpuid(0x80000002 + part, &words[4 * part], &words[4 * part + 1], &words[4 * part + 2], &words[4 * part + 3]);
  }
  return reinterpret_cast<const char*>(words.data());
}

unsigned float_control() { return _mm_getcsr(); }
void set_float_control(unsigned control) { _mm_setcsr(control); }
#else
Isa newest_isa() { fail<DeviceError>("the cpu device needs an x86-64 processor"); }
std::string brand() { return {}; }
unsigned float_control() { return standard_control; }
void set_float_control(unsigned) {}
#endif

}  // namespace

Isa choose_isa() {
  const Isa newest = newest_isa();
  const char* wanted = std::getenv("CUBIST_CPU_ISA");
  if (!wanted || *wanted == '\0') return newest;
  try {
    const Isa isa = targets::llvm::parse_isa(wanted);
    if (isa > newest) fail("this processor has {}, but not {}", name(newest), wanted);
    return isa;
  } catch (const Error& error) {
    fail<DeviceError>("CUBIST_CPU_ISA: {}", error.what());
  }
}

std::string processor_name() {
  const std::string name = brand();
  const std::size_t first = name.find_first_not_of(' ');
  return first == std::string::npos ? "CPU" : name.substr(first, name.find_last_not_of(' ') + 1 - first);
}

std::size_t physical_memory() { return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)); }

std::size_t last_cache_bytes() {
  return static_cast<std::size_t>(std::max({0L, sysconf(_SC_LEVEL2_CACHE_SIZE), sysconf(_SC_LEVEL3_CACHE_SIZE)}));
}

void* allocate_memory(std::size_t bytes) {
  const bool is_large = bytes >= huge_page;
  void* memory = nullptr;
  // The system may promise more than it has, and then kill the process that uses it.
  if ((is_large && bytes > physical_memory()) ||
      posix_memalign(&memory, is_large ? huge_page : targets::llvm::scratch_alignment, bytes) != 0) {
    fail<OutOfMemory>("cannot allocate {} bytes on the cpu device, which has {}", bytes, physical_memory());
  }
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release_memory(void* memory) noexcept { std::free(memory); }

StandardFloats::StandardFloats() : saved_(float_control()) {
  if (!is_standard(saved_)) set_float_control(standard_control);
}

StandardFloats::~StandardFloats() {
  if (!is_standard(saved_)) set_float_control(saved_);
}

}  // namespace cubist::backends::cpu
