// CUB's device-wide sorts and scan. With no scratch, each only sets how many bytes of it are needed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cub_peer {

struct Call {
  void* stream;
  int count;
  void* scratch;
  std::size_t scratch_bytes;
};

// Each returns a CUDA error code.
int sort(Call& call, const std::uint32_t* keys, std::uint32_t* out);
int sort(Call& call, const float* keys, float* out);
int sort(Call& call, const std::uint64_t* keys, std::uint64_t* out);
int sort_pairs(Call& call, const std::uint32_t* keys, const std::uint32_t* values, std::uint32_t* out_keys,
               std::uint32_t* out_values);
int cumsum(Call& call, const float* in, float* out);

}  // namespace cub_peer
