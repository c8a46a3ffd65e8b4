// The passes that WGSL needs, on IR text before and after, and the WGSL that comes of them. None needs a device.
#include <fmt/core.h>

#include "ir/text.hpp"
#include "passes/words/words.hpp"
#include "support/devices.hpp"
#include "targets/wgsl/features.hpp"
#include "targets/wgsl/interface.hpp"
#include "targets/wgsl/wgsl.hpp"

namespace cubist::test {
namespace {

namespace wgsl = targets::wgsl;

std::unique_ptr<ir::Module> parse(std::string_view kernel, std::string_view facts) {
  return ir::parse(fmt::format("cubist 1\nlaunch units(64, 1, 1) plane(32) {}\nkernel \"k\"{}", facts, kernel));
}

void expect_after(FunctionRef<void(ir::Module&)> pass, std::string_view before, std::string_view after,
                  std::string_view facts = "aligned") {
  const auto module = parse(before, facts);
  pass(*module);
  passes::clean_up(*module);
  EXPECT_EQ(ir::print(*module, {.locations = false}), ir::print(*parse(after, facts), {.locations = false}));
}

const auto retype_arrays = [](ir::Module& module) { passes::retype_arrays(module, wgsl::is_storable); };
const auto bind_buffers = [](ir::Module& module) { passes::bind_buffers(module, wgsl::is_storable); };
const auto widen = [](ir::Module& module) { passes::widen_narrow_values(module); };
const auto hide = [](ir::Module& module) { passes::hide_floats(module); };

TEST(RetypeArrays, TakesTheTypeOfTheViews) {
  expect_after(retype_arrays, R"((%i: u32, %x: f32) {
    %raw = alloc : ptr<shared, [64 x u8]>
    %floats = view %raw {offset = 16} : ptr<shared, [12 x f32]>
    store %floats, %i, true, %x
    return
  })",
               R"((%i: u32, %x: f32) {
    %all = alloc : ptr<shared, [16 x f32]>
    %at = add %i, u32(4)
    store %all, %at, true, %x
    return
  })");
}

TEST(RetypeArrays, SplitsWideAccessesWhereOthersAreNarrow) {
  expect_after(retype_arrays, R"((%i: u32, %x: f32, %y: u64) {
    %pairs = alloc : ptr<shared, [8 x u64]>
    store %pairs, %i, true, %y
    store %pairs, u32(7), true, %x {offset = 4}
    return
  })",
               R"((%0: u32, %1: f32, %2: u64) {
    %3 = alloc : ptr<shared, [16 x u32]>
    %4 = mul %0, u32(2)
    %5 = reinterpret %2 : u32x2
    %6 = extract %5 : u32
    store %3, %4, true, %6
    %7 = add %4, u32(1)
    %8 = extract %5 {first = 1} : u32
    store %3, %7, true, %8
    %9 = reinterpret %1 : u32
    store %3, u32(15), true, %9
    return
  })");
}

TEST(BindBuffers, StoresAByteWithoutTouchingItsNeighbours) {
  expect_after(bind_buffers, R"((%out: ptr<global, [u8]>, %i: u32, %x: u8) {
    store %out, %i, true, %x
    return
  })",
               R"((%0: ptr<global, [atomic<u32>]>, %1: u32, %2: u8, %3: u32) {
    %4 = add %1, %3
    %5 = shift_right.in_domain %4, u32(2)
    %6 = cast %2 : u32
    %7 = and %4, u32(3)
    %8 = shift_left.in_domain %7, u32(3)
    %9 = shift_left %6, %8
    %10 = xor %6, u32(255)
    %11 = shift_left %10, %8
    %12 = not %11
    %13 = atomic_and %0, %5, true, %12
    %14 = atomic_or %0, %5, true, %9
    return
  })");
}

TEST(BindBuffers, ReadsThroughTheWrittenBufferThatItMayOverlap) {
  expect_after(bind_buffers, R"((%in: ptr<global, [f32]>, %out: ptr<global, [f32]>) {
    %x = load %in, u32(0), true : f32
    store %out, u32(0), true, %x
    return
  })",
               R"((%0: ptr<global, [f32]>, %1: ptr<global, [f32]>, %2: u32, %3: u32, %4: u32) {
    %5 = switch %3 {cases = [1]} : f32 {
      %6 = shift_right.in_domain %2, u32(2)
      %7 = load %1, %6, true : f32
      yield %7
    } else {
      %8 = shift_right.in_domain %2, u32(2)
      %9 = load %0, %8, true : f32
      yield %9
    }
    %10 = shift_right.in_domain %4, u32(2)
    store %1, %10, true, %5
    return
  })",
               "overlap");
}

TEST(WidenNarrowValues, ExtendsAndPacks) {
  expect_after(widen, R"((%out: ptr<global, [i32]>, %x: i16, %y: i16) {
    %wide = cast %x : i32
    store %out, u32(0), true, %wide
    %pair = concat %x, %y : i16x2
    %word = reinterpret %pair : i32
    store %out, u32(1), true, %word
    return
  })",
               R"((%0: ptr<global, [i32]>, %1: u32 <= 65535, %2: u32 <= 65535) {
    %3 = shift_left.in_domain %1, u32(16)
    %4 = cast %3 : i32
    %5 = shift_right.in_domain %4, i32(16)
    store %0, u32(0), true, %5
    %6 = shift_left.in_domain %2, u32(16)
    %7 = or %1, %6
    %8 = reinterpret %7 : i32
    store %0, u32(1), true, %8
    return
  })");
}

TEST(HideFloats, LeavesAChainOfFmaAndOrdinaryConstants) {
  expect_after(hide, R"((%out: ptr<global, [f32]>, %x: f32) {
    %a = fma %x, f32(2), f32(3)
    %b = fma %a, %x, f32(0x7f800000)
    %c = mul %b, f32(5)
    store %out, u32(0), true, %c
    return
  })",
               R"((%0: ptr<global, [f32]>, %1: f32, %2: u32) {
    %3 = fma %1, f32(2), f32(3)
    %4 = xor %2, u32(2139095040)
    %5 = reinterpret %4 : f32
    %6 = fma %3, %1, %5
    %7 = reinterpret %6 : u32
    %8 = xor %7, %2
    %9 = reinterpret %8 : f32
    %10 = mul %9, f32(5)
    store %0, u32(0), true, %10
    return
  })");
}

std::string wgsl_of(std::string_view kernel) { return wgsl::translate(*parse(kernel, "aligned")).text; }

TEST(Wgsl, ListsOnlyWhatTheKernelUses) {
  const std::string text =
      wgsl_of(R"((%unused: ptr<global, [f32]>, %in: ptr<global, [f32x4]>, %n: u64, %out: ptr<global, [f32x4]>) {
    %x = load %in, u32(0), true : f32x4
    store %out, %n, true, %x
    return
  })");
  EXPECT_TRUE(text.starts_with("// takes r1 w3 l2 h2 l1 l3\n")) << text;
  EXPECT_TRUE(contains(text, "var<storage, read> buffer0: array<vec4<f32>>;"));
  const wgsl::Interface interface = wgsl::Interface::of(text);
  EXPECT_TRUE(text.starts_with(interface.first_line()));
  EXPECT_FALSE(interface.all_writable);
  EXPECT_TRUE(wgsl::Interface::of(wgsl::with_all_writable(text)).all_writable);
  EXPECT_ERROR("does not start with the list", wgsl::Interface::of("fn main() {}"));
}

TEST(Wgsl, OrdersBuffersOnlyAtBarriersBetweenTheirAccesses) {
  const std::string text = wgsl_of(R"((%data: ptr<global, [u32]>, %i: u32) {
    sync_cube
    store %data, %i, true, %i
    sync_cube
    %x = load %data, u32(0), true : u32
    store %data, u32(1), true, %x
    sync_cube
    return
  })");
  const std::size_t barrier = text.find("storageBarrier");
  EXPECT_EQ(barrier, text.rfind("storageBarrier")) << text;
  EXPECT_TRUE(text.find("  buffer0[") < barrier && barrier < text.find("= buffer0[")) << text;
}

TEST(Wgsl, NamesWhatItCannotRun) {
  EXPECT_ERROR("WGSL cannot run fence", wgsl_of("() {\nfence {order = release}\nreturn\n}"));
  EXPECT_ERROR("WGSL cannot run atomic_load on u64",
               wgsl_of("(%m: ptr<global, [u64]>) {\n%x = atomic_load %m, u32(0), true : u64\nreturn\n}"));
}

}  // namespace
}  // namespace cubist::test
