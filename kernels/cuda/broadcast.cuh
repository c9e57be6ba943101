#pragma once

// Copies the results of broadcast features from sample 0 to the others, after the pooling kernels.
//
// Grid: the stretches are on the second axis. The threads of the first form teams, each with a
// thread for each word of the stretch. A thread loads its word once, and the teams stride over the
// samples. With more words than threads, there is one team, which strides over the words too.

#include <cstddef>
#include <cstdint>

#include <rowpool/kernels/cuda/detail/lanes.cuh>
#include <rowpool/lookup/detail/broadcast.hpp>

namespace rowpool::detail::gpu {

template <class Word>
ROWPOOL_DEVICE void copy_to_samples(const broadcast_copy::stretch& own, std::int64_t samples,
                                    std::int64_t stride) {
  const std::int64_t words = own.bytes / std::int64_t{sizeof(Word)};
  const unsigned threads = gridDim.x * blockDim.x;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned team_size = words < threads ? static_cast<unsigned>(words) : threads;
  const unsigned teams = threads / team_size;
  const unsigned team = thread / team_size;
#pragma unroll 1
  for (std::int64_t word = thread % team_size; word < words && team < teams; word += team_size) {
    std::byte* first = own.first + word * std::int64_t{sizeof(Word)};
    const Word value = *reinterpret_cast<const Word*>(first);
#pragma unroll 1
    for (std::int64_t sample = 1 + team; sample < samples; sample += teams) {
      *reinterpret_cast<Word*>(first + sample * stride) = value;
    }
  }
}

template <int = 0>
__global__ void broadcast_results(const broadcast_copy copy) {
  const broadcast_copy::stretch own = copy.stretches[blockIdx.y];
  const auto bits = reinterpret_cast<std::int64_t>(own.first) | own.bytes | copy.stride;
  if (bits % 16 == 0) {
    copy_to_samples<uint4>(own, copy.samples, copy.stride);
  } else if (bits % 4 == 0) {
    copy_to_samples<std::uint32_t>(own, copy.samples, copy.stride);
  } else {
    copy_to_samples<std::uint8_t>(own, copy.samples, copy.stride);
  }
}

}  // namespace rowpool::detail::gpu
