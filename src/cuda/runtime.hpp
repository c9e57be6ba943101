#pragma once

// The CUDA runtime, with Rowpool's errors.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <cuda_runtime_api.h>

#include <rowpool/backend/detail/table_reach.hpp>
#include <rowpool/core/detail/pages.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/kernels/cuda/detail/tuning.hpp>

#include "src/cuda/kernels.hpp"
#include "src/cuda/resources.hpp"

namespace rowpool::detail::gpu {

/// Success, or an error that says what CUDA would not do, as in "cannot `action`".
status checked(cudaError_t code, std::string_view action);

struct device_state {
  int number;
  gpu_traits traits;
  bool reads_pageable_memory;
};

/// What is known of a device with a higher number is asked for each time.
inline constexpr int most_cached_devices = 64;

result<device_state> current_device_state();

/// Null is unregistered.
result<cudaPointerAttributes> attributes_of(const void* pointer);

/// Follows an error that has been handled, which the caller's own checks must not find.
inline void forget_last_error() { static_cast<void>(cudaGetLastError()); }

bool is_capturing(cudaStream_t stream);

/// Refuses to begin what would allocate or wait, if waiting for the stream would invalidate a
/// capture: its own, or for the legacy stream that of any blocking one.
status check_not_capturing(cudaStream_t stream, std::string_view what);

status wait_for(cudaStream_t stream);

/// A kernel that touches memory beyond its reach ends all use of the device in the process. These
/// refuse such memory first.
struct reach {
  device_state device;
  cudaStream_t stream;

  /// Null passes.
  status check_reach(std::string_view name, const void* pointer) const;

  /// For what the runtime clears, which it cannot do in pageable memory on any device.
  status check_registered(std::string_view name, const void* pointer) const {
    return reach{{device.number, device.traits, false}, stream}.check_reach(name, pointer);
  }
};

template <class... Arguments>
status launch(const void* kernel, dim3 blocks, int threads, cudaStream_t stream,
              const Arguments&... arguments) {
  std::array<void*, sizeof...(Arguments)> addresses{const_cast<Arguments*>(&arguments)...};
  return checked(
      cudaLaunchKernel(kernel, blocks, static_cast<unsigned>(threads), addresses.data(), 0, stream),
      "launch a kernel");
}

template <class... Arguments>
status launch(const void* kernel, int blocks, cudaStream_t stream, const Arguments&... arguments) {
  return launch(kernel, dim3(static_cast<unsigned>(blocks)), block_threads, stream, arguments...);
}

/// For a kernel whose threads stride over its work.
inline int striding_blocks(const gpu_traits& traits, std::int64_t threads) {
  return static_cast<int>(clamp(ceil_div(threads, block_threads), 1, 32 * traits.multiprocessors));
}

/// Queues the clearing of part of a workspace. Unlike `clear`, it works in pageable memory too.
inline status clear_workspace(const gpu_traits& traits, cudaStream_t stream, std::uint64_t* words,
                              std::int64_t count) {
  constexpr int words_a_thread = 4;
  return count > 0
             ? launch(clearing_kernel(), striding_blocks(traits, ceil_div(count, words_a_thread)),
                      stream, words, count)
             : status{};
}

/// The grid of runs.cuh. Its later axes have only 16 bits each.
inline dim3 dealt_grid(int warps, int panels = 1) {
  const std::int64_t blocks = ceil_div(warps, block_warps);
  const std::int64_t layers = ceil_div(blocks, 1024);
  return {static_cast<unsigned>(panels), static_cast<unsigned>(ceil_div(blocks, layers)),
          static_cast<unsigned>(layers)};
}

inline dim3 dimensions_of(const feature_grid& grid) {
  return {static_cast<unsigned>(grid.blocks_per_feature), static_cast<unsigned>(grid.features)};
}

/// Queues the setting of every byte of `count` values, unless `first` is null.
template <class T>
status clear(cudaStream_t stream, T* first, std::size_t count = 1, int byte = 0) {
  return first == nullptr || count == 0
             ? status{}
             : checked(cudaMemsetAsync(first, byte, count * sizeof(T), stream), "clear memory");
}

}  // namespace rowpool::detail::gpu
