#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cub.hpp"

namespace cub_peer {
namespace {

cudaStream_t stream_of(const Call& call) { return static_cast<cudaStream_t>(call.stream); }

template <class T>
int sort_keys(Call& call, const T* keys, T* out) {
  return cub::DeviceRadixSort::SortKeys(call.scratch, call.scratch_bytes, keys, out, call.count, 0, 8 * sizeof(T),
                                        stream_of(call));
}

}  // namespace

int sort(Call& call, const std::uint32_t* keys, std::uint32_t* out) { return sort_keys(call, keys, out); }
int sort(Call& call, const float* keys, float* out) { return sort_keys(call, keys, out); }
int sort(Call& call, const std::uint64_t* keys, std::uint64_t* out) { return sort_keys(call, keys, out); }

int sort_pairs(Call& call, const std::uint32_t* keys, const std::uint32_t* values, std::uint32_t* out_keys,
               std::uint32_t* out_values) {
  return cub::DeviceRadixSort::SortPairs(call.scratch, call.scratch_bytes, keys, out_keys, values, out_values,
                                         call.count, 0, 32, stream_of(call));
}

int cumsum(Call& call, const float* in, float* out) {
  return cub::DeviceScan::InclusiveSum(call.scratch, call.scratch_bytes, in, out, call.count, stream_of(call));
}

}  // namespace cub_peer
