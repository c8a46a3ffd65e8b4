#include "source/emulator.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "source/host/unit.hpp"
#include "store/sandbox/sandbox.hpp"
#include "support/fail.hpp"
#include "targets/hip/hip.hpp"
#include "targets/metal/metal.hpp"

namespace cubist::test {
namespace {

using backends::Address;
using Entry = void(const std::uint64_t* slots);

/// Tells each unit where it is, and gives a threadgroup's arrays the storage that clang wants for them.
std::string instrument(const std::string& source) {
  std::istringstream lines(source);
  std::string text;
  unsigned number = 0;
  for (std::string line; std::getline(lines, line); text += line + '\n') {
    const auto has = [&](std::string_view part) { return line.contains(part); };
    ++number;
    if (has("for (;;")) {
      // A loop's anchor is compiled, but is no place to meet.
      const std::size_t start = line.find(";;") + 2;
      const std::string anchor = line.substr(start, line.rfind(')') - start);
      line = fmt::format("for (host::Loop loop({});; true ? loop.repeat() : void({})) {{", number, anchor);
    } else if (has("alignas(") && has("threadgroup")) {
      line.insert(line.find("threadgroup"), "static ");
    } else if (line.starts_with(' ') &&
               (has("shuffle(") || has("ballot") || has("sync_plane") || has("simd_") || has("simdgroup_barrier"))) {
      line = fmt::format("host::at({});{}", number, line);
    }
  }
  return text;
}

std::string vector_constructors() {
  std::string macros;
  for (const char* scalar :
       {"bool", "char", "short", "int", "long", "uchar", "ushort", "uint", "ulong", "half", "float"}) {
    for (const int width : {2, 3, 4}) {
      macros += fmt::format("#define {0}{1}(...) host::make<{0}, {1}>(__VA_ARGS__)\n", scalar, width);
    }
  }
  return macros;
}

class HostProgram final : public backends::Program {
public:
  HostProgram(const targets::Code& code, unsigned wave)
      : units(code.units), wave_size(wave), tiled(code.extension == "hip") {
    const std::string head = tiled ? fmt::format("#define WAVE {}\n#include <amdgcn.hpp>\n", wave)
                                   : "#include <metal_stdlib>\n" + vector_constructors();
    const std::string tail =
        fmt::format("extern \"C\" void run(const unsigned long* slots) {{ host::call({}{}, slots); }}\n",
                    tiled ? "cubist::" : "", code.entry);
    const Sandbox folder;
    write_file(folder / "kernel.cpp", head + "#line 1\n" + instrument(code.text) + tail);
    const Exit exit = Process({CUBIST_CLANG, "-std=c++20", "-shared", "-fPIC", "-nostdlib", "-ffp-contract=off",
                               "-fsanitize=undefined", "-fsanitize-trap=all", "-fno-sanitize=vptr,function",
                               "-fno-exceptions", "-fbracket-depth=1024", tiled ? "-w" : "-Werror=unknown-attributes",
                               "-I", CUBIST_HOST_HEADERS, folder / "kernel.cpp", "-lgcc", "-o", folder / "kernel.so"},
                              {"LD_LIBRARY_PATH"})
                          .wait();
    if (exit.status != 0) fail<DeviceError>("clang refuses the source:\n{}", exit.errors.substr(0, 2000));
    library_.reset(dlopen((folder / "kernel.so").c_str(), RTLD_NOW));
    if (!library_) fail<DeviceError>("{}", dlerror());
    entry = reinterpret_cast<Entry*>(dlsym(library_.get(), "run"));
    running = static_cast<host::Unit**>(dlsym(library_.get(), "running"));
  }

  Dim3 units;
  unsigned wave_size;
  bool tiled;
  Entry* entry;
  host::Unit** running;

private:
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
};

/// A unit with a stack of its own.
struct Fiber : host::Unit {
  enum State : std::uint8_t { Ready, Meeting, AtBarrier, Done };

  std::span<const unsigned> where() const { return {place, depth + 1}; }

  State state = Done;
  unsigned long offered = 0;
  ucontext_t context;
};

/// Runs one cube at a time.
class Scheduler {
public:
  Scheduler(const HostProgram& program, const std::uint64_t* slots)
      : program_(program), slots_(slots), fibers_(program.units.count()) {
    current = this;
  }

  void run(const Dim3& cube, const Dim3& cubes) {
    for (unsigned i = 0; i < fibers_.size(); ++i) start(fibers_[i], i, cube, cubes);
    for (bool at_barrier = true; at_barrier;) {
      for (std::size_t first = 0; first < fibers_.size(); first += program_.wave_size) {
        run_wave(std::span(fibers_).subspan(first, std::min<std::size_t>(program_.wave_size, fibers_.size() - first)));
      }
      at_barrier = false;
      for (Fiber& fiber : fibers_) {
        if (fiber.state != Fiber::AtBarrier) continue;
        fiber.state = Fiber::Ready;
        at_barrier = true;
      }
    }
  }

private:
  static constexpr std::size_t stack_bytes = std::size_t{1} << 20;
  static inline Scheduler* current = nullptr;

  /// Only the pages that are touched take memory.
  static char* stack(unsigned index) {
    static void* const all =
        mmap(nullptr, 1024 * stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return static_cast<char*>(all) + index * stack_bytes;
  }

  static void pause(host::Unit& unit, Fiber::State state) {
    static_cast<Fiber&>(unit).state = state;
    swapcontext(&static_cast<Fiber&>(unit).context, &current->home_);
  }

  void start(Fiber& fiber, unsigned index, const Dim3& cube, const Dim3& cubes) const {
    const Dim3& units = program_.units;
    const Dim3 position{index % units.x, index / units.x % units.y, index / units.x / units.y};
    for (unsigned axis = 0; axis < 3; ++axis) {
      fiber.position[axis] = position[axis];
      fiber.cube[axis] = cube[axis];
      fiber.cubes[axis] = cubes[axis];
    }
    fiber.index = index;
    fiber.depth = 0;
    fiber.state = Fiber::Ready;
    fiber.wait_for_cube = [](host::Unit& unit) { pause(unit, Fiber::AtBarrier); };
    fiber.meet = [](host::Unit& unit, unsigned long value) -> const host::Meeting& {
      static_cast<Fiber&>(unit).offered = value;
      pause(unit, Fiber::Meeting);
      return current->meeting_;
    };
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = stack(index), .ss_size = stack_bytes};
    makecontext(
        &fiber.context,
        [] {
          current->program_.entry(current->slots_);
          pause(**current->program_.running, Fiber::Done);
        },
        0);
  }

  /// Until each lane is done or at a barrier.
  void run_wave(std::span<Fiber> wave) {
    for (;;) {
      const Fiber* least = nullptr;
      for (Fiber& fiber : wave) {
        *program_.running = &fiber;
        if (fiber.state == Fiber::Ready) swapcontext(&home_, &fiber.context);
        if (fiber.state != Fiber::Meeting) continue;
        if (!least || std::ranges::lexicographical_compare(fiber.where(), least->where())) least = &fiber;
      }
      if (!least) return;
      meeting_ = {};
      for (std::size_t lane = 0; lane < wave.size(); ++lane) {
        if (wave[lane].state != Fiber::Meeting || !std::ranges::equal(wave[lane].where(), least->where())) continue;
        meeting_.lanes |= 1UL << lane;
        meeting_.values[lane] = wave[lane].offered;
        wave[lane].state = Fiber::Ready;
      }
    }
  }

  const HostProgram& program_;
  const std::uint64_t* slots_;
  std::vector<Fiber> fibers_;
  host::Meeting meeting_{};
  ucontext_t home_{};
};

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

class HostStream final : public backends::Stream {
public:
  void launch(const backends::Program& loaded, const Dim3& cubes, std::span<const std::uint64_t> arguments) override {
    const auto& program = static_cast<const HostProgram&>(loaded);
    // As the HIP backend does for a huge grid, this takes several tiles along x.
    constexpr std::int64_t tile = 2;
    std::vector<std::uint64_t> slots(arguments.begin(), arguments.end());
    for (const std::int64_t each : std::array<std::int64_t, 6>{0, 0, 0, cubes.x, cubes.y, cubes.z})
      slots.push_back(each);
    Scheduler scheduler(program, slots.data());
    for (std::int64_t i = 0; i < cubes.count(); ++i) {
      const std::int64_t x = i % cubes.x;
      slots[arguments.size()] = x - x % tile;
      scheduler.run({program.tiled ? x % tile : x, i / cubes.x % cubes.y, i / cubes.x / cubes.y}, cubes);
    }
  }
  void write(Address to, const void* from, std::size_t bytes) override { std::memcpy(pointer(to), from, bytes); }
  void read(void* to, Address from, std::size_t bytes) override { std::memcpy(to, pointer(from), bytes); }
  void copy(Address to, Address from, std::size_t bytes) override { write(to, pointer(from), bytes); }
  void fill(Address to, std::span<const std::byte> pattern, std::size_t count) override {
    for (std::size_t i = 0; i < count; ++i) write(to + i * pattern.size(), pattern.data(), pattern.size());
  }
  void wait() override {}
  void* native() const override { return nullptr; }
};

class HostDriver final : public backends::Driver {
public:
  HostDriver(const std::string& target, unsigned plane_size) {
    if (target != "metal") architecture_ = targets::hip::parse_architecture(target);
    properties_.plane_size = plane_size;
    properties_.features.float64 = properties_.features.atomics64 = architecture_.has_value();
  }

  const DeviceProperties& properties() const override { return properties_; }
  targets::Code translate(ir::Module& module) override {
    return architecture_ ? targets::hip::translate(module, *architecture_) : targets::metal::translate(module);
  }
  std::unique_ptr<backends::Program> load(const targets::Code& code) override {
    return std::make_unique<HostProgram>(code, architecture_ ? architecture_->wave_size() : 32);
  }
  Address allocate(std::size_t bytes) override {
    return reinterpret_cast<Address>(std::aligned_alloc(64, bytes / 64 * 64 + 64));
  }
  void release(Address address) noexcept override { std::free(pointer(address)); }
  void adopt(Address /*address*/, std::size_t /*bytes*/) override {}
  std::unique_ptr<backends::Stream> create_stream() override { return std::make_unique<HostStream>(); }
  std::unique_ptr<backends::Stream> borrow_stream(void* /*native*/) override { return create_stream(); }

private:
  std::optional<targets::hip::Architecture> architecture_;
  DeviceProperties properties_;
};

}  // namespace

std::string emulator_unavailable() { return access(CUBIST_CLANG, X_OK) == 0 ? "" : "clang++-22 was not found"; }

std::unique_ptr<backends::Driver> open_emulator(const std::string& target, unsigned plane_size) {
  return std::make_unique<HostDriver>(target, plane_size);
}

}  // namespace cubist::test
