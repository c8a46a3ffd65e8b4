// The kernel language and the runtime. docs/language.md is the guide.
#pragma once

#include <cmath>

#include <cubist/buffer.hpp>
#include <cubist/cache.hpp>
#include <cubist/device.hpp>
#include <cubist/error.hpp>
#include <cubist/grid.hpp>
#include <cubist/numbers.hpp>
#include <cubist/profiler.hpp>
#include <cubist/queue.hpp>

#include <cubist/lang/atomic.hpp>
#include <cubist/lang/call.hpp>
#include <cubist/lang/control.hpp>
#include <cubist/lang/debug.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/geometry.hpp>
#include <cubist/lang/indexing.hpp>
#include <cubist/lang/launch.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/slice.hpp>
#include <cubist/lang/tensor.hpp>
#include <cubist/lang/units.hpp>
#include <cubist/lang/value.hpp>
#include <cubist/lang/variant.hpp>
#include <cubist/lang/view.hpp>
