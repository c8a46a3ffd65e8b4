#pragma once

#include <cubist/detail/tuner.hpp>

namespace cubist::tuning {

/// Compares two buffers of one type and length on the device, and describes the first element that is too far off, as
/// `TuningOptions::tolerance` defines it. Empty if none is.
std::string compare(const Queue& queue, const detail::TunedBuffer& got, const detail::TunedBuffer& expected,
                    double tolerance);

}  // namespace cubist::tuning
