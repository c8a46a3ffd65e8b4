// Random nests of branches, loops, jumps and calls must bring the same lanes to each plane op as `check` does.
#include <fmt/core.h>

#include <random>

#include "fixture.hpp"
#include "support/run_ir.hpp"

namespace cubist {
namespace {

/// Each unit keeps a hash in the buffer. Conditions come from it, and each ballot and sum goes into it.
class Generator {
public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::string module(unsigned units, unsigned plane_size) {
    text_ = fmt::format("cubist 1\nlaunch units({}, 1, 1) plane({})\n", units, plane_size);
    for (const bool kernel : {true, false}) {
      in_kernel_ = kernel;
      text_ += fmt::format("{}(%m: ptr<global, [u32]>, %n: u32) {{\n%i = unit_pos\n",
                           kernel ? "kernel \"k\"" : "function \"f\"");
      statements(kernel ? 4 : 2);
      observe();
      text_ += "return\n}\n";
    }
    return text_;
  }

private:
  unsigned below(unsigned limit) { return random_() % limit; }

  std::string let(const std::string& op) {
    const std::string name = fmt::format("%v{}", names_++);
    text_ += fmt::format("{} = {}\n", name, op);
    return name;
  }

  /// Two bits that differ between lanes, or, one time in four, that do not.
  std::string choice() {
    const std::string source = below(4) == 0 ? "%n" : let("load %m, %i, true : u32");
    return let(fmt::format("and {}, u32(3)", let(fmt::format("shift_right {}, u32({})", source, below(30)))));
  }

  void observe() {
    const std::string hash = let("load %m, %i, true : u32");
    const std::string seen = below(4) > 0
                                 ? let(fmt::format("extract {} : u32", let("plane_ballot true")))
                                 : let(fmt::format("{} {}", below(2) == 0 ? "plane_sum" : "plane_exclusive_sum", hash));
    const std::string mixed = let(fmt::format("mul {}, u32(2654435761)", let(fmt::format("add {}, {}", hash, seen))));
    text_ += fmt::format("store %m, %i, true, {}\n", mixed);
  }

  void statements(unsigned depth) {
    for (unsigned left = 1 + below(3); left > 0; --left) {
      const unsigned kind = below(depth == 0 ? 3 : 10);
      if (kind < 2) {
        observe();
      } else if (kind == 3 && in_kernel_) {
        text_ += "call \"f\" %m, %n\n";
      } else if (kind == 4) {
        text_ += fmt::format("switch {} {{cases = [0, 2]}} {{\n", choice());
        arms(3, depth);
      } else if (kind == 5 || kind == 6) {
        loop(depth);
      } else if (kind > 6) {
        text_ += fmt::format("if {} {{\n", let(fmt::format("less {}, u32({})", choice(), 1 + below(3))));
        arms(2, depth);
      }
    }
  }

  void arms(unsigned count, unsigned depth) {
    const unsigned jumper = below(count + 1);
    for (unsigned i = 0; i < count; ++i) {
      statements(depth - 1);
      text_ += (i == jumper ? jump() : "yield") + (i + 1 < count ? "\n} else {\n" : "\n}\n");
    }
  }

  std::string jump() {
    if (loops_.empty() || below(6) == 0) return below(3) == 0 ? "exit" : "return";
    const unsigned loop = loops_[below(static_cast<unsigned>(loops_.size()))];
    return below(2) == 0 ? fmt::format("break ^l{}", loop) : fmt::format("continue ^l{0} %next{0}", loop);
  }

  void loop(unsigned depth) {
    const unsigned id = names_++;
    const std::string trips = choice();
    text_ += fmt::format("loop ^l{0}(%trip{0} = u32(0)) {{\n%next{0} = add %trip{0}, u32(1)\n", id);
    text_ += fmt::format("if {} {{\nbreak ^l{}\n}} else {{\nyield\n}}\n",
                         let(fmt::format("less {}, %trip{}", trips, id)), id);
    loops_.push_back(id);
    statements(depth - 1);
    loops_.pop_back();
    text_ += fmt::format("continue ^l{0} %next{0}\n}}\n", id);
  }

  std::mt19937 random_;
  std::string text_;
  std::vector<unsigned> loops_;
  unsigned names_ = 0;
  bool in_kernel_ = true;
};

std::vector<std::uint32_t> hashes(const Queue& queue, const std::string& text, unsigned units, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::uint32_t> start(units);
  for (std::uint32_t& hash : start) hash = static_cast<std::uint32_t>(random());
  const auto buffer = queue.upload(start);
  test::run_ir(queue, text, 1, {test::slot(buffer), random()});
  return queue.read(buffer);
}

DEVICE_SUITE(Masks);

TEST_P(Masks, FollowStructuredControlFlow) {
  if (on_check()) GTEST_SKIP() << "check is the reference";
  SKIP_WITHOUT(planes);
  const Queue reference{Device::open("check")};
  const unsigned kernels = queue().device().properties().is_gpu ? 60 : 10;
  for (unsigned seed = 0; seed < kernels; ++seed) {
    const unsigned units = seed % 3 == 0 ? 45 : 64;
    const std::string text = Generator(seed).module(units, properties().plane_size);
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::vector<std::uint32_t> got;
    ASSERT_NO_THROW(got = hashes(queue(), text, units, seed));
    ASSERT_EQ(got, hashes(reference, text, units, seed)) << text;
  }
}

}  // namespace
}  // namespace cubist
