// Hardware that negates a float, or takes its magnitude, may change a NaN's other bits on the way.
#pragma once

#include <vector>

#include "ir/module.hpp"

namespace cubist::passes {

/// By value id, whether some op reads the value as more than a number, so that the bits of a NaN matter.
std::vector<bool> find_bits_that_matter(const ir::Function& function);

}  // namespace cubist::passes
