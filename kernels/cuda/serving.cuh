#pragma once

// The small kernels that go around a lookup.
//
// - `pin_version`, one block before a live plan's lookup: thread 0 registers as a reader of the
//   current version, and the block copies that version's features to the workspace.
// - `unpin_version`, one thread after the lookup, gives the version up.
// - `count_features`, after a lookup with counters: features are on the grid's second axis, and the
//   threads of the first stride over a feature's indices.

#include <cstdint>

#include <rowpool/lookup/detail/counting.hpp>

#include "arguments.hpp"

namespace rowpool::detail::gpu {

template <int = 0>
__global__ void pin_version(const device_versions all, const pinned_version into) {
  __shared__ std::uint32_t pinned;
  if (threadIdx.x == 0) {
    const volatile std::uint32_t& current = all.shared->current;
    std::uint32_t number = current;
    while (true) {
      atomicAdd(all.shared->readers + number, 1U);
      __threadfence_system();
      if (current == number) {
        break;
      }
      atomicSub(all.shared->readers + number, 1U);
      number ^= 1;
    }
    __threadfence_system();
    *into.number = pinned = number;
  }
  __syncthreads();
  const auto* from =
      reinterpret_cast<const uint4*>(all.features + std::int64_t{pinned} * all.count);
  const std::int64_t words = all.count * std::int64_t{sizeof(device_feature) / sizeof(uint4)};
  for (std::int64_t word = threadIdx.x; word < words; word += blockDim.x) {
    // Past this multiprocessor's cache, which may have the version as it was before.
    reinterpret_cast<uint4*>(into.features)[word] = __ldcg(from + word);
  }
}

template <int = 0>
__global__ void unpin_version(const device_versions all, const pinned_version held) {
  atomicSub(all.shared->readers + *held.number, 1U);
}

template <int = 0>
__global__ void count_features(const device_lookup call, lookup_kind kind,
                               feature_counters* counters) {
  for (int number = blockIdx.y; number < call.request.features; number += gridDim.y) {
    const feature_share share = call.request.share(kind, number);
    const device_feature& feature = call.features[number];
    const std::int64_t thread = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
    const std::int64_t first = share.start(0);
    const std::int64_t end = share.start(share.source.bags);
    feature_counters own = count_indices(feature.table, feature.rules(), share.source.indices,
                                         first + thread, end, std::int64_t{gridDim.x} * blockDim.x);
    // One thread adds what is known without looking.
    own.bags = thread == 0 ? share.source.bags : 0;
    own.lookups = thread == 0 && end > first ? end - first : 0;
    add_atomically(counters[number], own);
  }
}

}  // namespace rowpool::detail::gpu
