// Before-and-after tests of passes, in IR text.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>

#include "ir/module.hpp"

namespace cubist::test {

/// A kernel with this body, for aligned cubes of 64 units. Its parameters are %in and %out (f32 buffers), %words (a u32
/// buffer), %n (a length), %u (u32), %s (i32), %x and %y (f32), and %c (bool). More functions may follow in `rest`.
std::unique_ptr<ir::Module> kernel_of(std::string_view body, std::string_view rest = "", std::string_view facts = "");

void run_passes(ir::Module& module, std::initializer_list<std::string_view> names);

/// Whether the passes turn one body into the other.
testing::AssertionResult becomes(std::initializer_list<std::string_view> passes, std::string_view before,
                                 std::string_view after, std::string_view facts = "");
testing::AssertionResult stays(std::initializer_list<std::string_view> passes, std::string_view body,
                               std::string_view facts = "");

unsigned count_ops(const ir::Module& module, ir::Opcode code);

}  // namespace cubist::test
