#pragma once

#include "ir/module.hpp"

namespace cubist::ir {

/// Throws a KernelError, at the op's location, unless the module is well formed.
void verify(const Module& module);

/// The part of `verify` that needs no context: the op's operands, results and attributes against its row.
void verify_signature(const Op& op, const LaunchFacts& facts);

/// Throws an Error unless the cube and plane sizes are ones that a device could have.
void verify_facts(const LaunchFacts& facts);

}  // namespace cubist::ir
