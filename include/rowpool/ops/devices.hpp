#pragma once

// Brings pooled outputs from several devices to the executor's. On a CPU, all are in host memory.
//
// On CUDA, an input may be on any device, with or without peer access, or in managed or pinned
// memory. An output is wherever the current device can reach, pinned memory included. Inputs are
// never written.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

struct CUstream_st;

namespace rowpool::ops {

/// An input that may be on another device. Owns nothing.
struct device_matrix {
  any_view values{};
  /// The CUDA stream that writes it, of the device that has it. The call starts after what that has
  /// queued, and what it queues later waits for the call. Left out, the input must be ready.
  std::optional<CUstream_st*> stream{};
};

/// Concatenates matrices: side by side along `axis` 1, or one below another along 0.
ROWPOOL_COMPILED status merge_pooled_embeddings(const any_executor& exec,
                                                std::span<const device_matrix> inputs,
                                                const any_mutable_view& out, int axis = 1);

/// Copies each input to the output of the same number. One that is its own output stays where it
/// is.
ROWPOOL_COMPILED status all_to_one_device(const any_executor& exec,
                                          std::span<const device_matrix> inputs,
                                          std::span<const any_mutable_view> outputs);

/// The size of the workspace of `sum_reduce_to_one`, for so many inputs of `bytes` each that are on
/// other devices.
ROWPOOL_COMPILED result<std::int64_t> sum_reduce_bytes(const any_executor& exec,
                                                       std::int64_t remote_inputs,
                                                       std::int64_t bytes);

/// Adds matrices of one shape, in their order, so that the result does not depend on where they
/// are.
ROWPOOL_COMPILED status sum_reduce_to_one(const any_executor& exec,
                                          std::span<const device_matrix> inputs,
                                          const any_mutable_view& out,
                                          std::span<std::byte> workspace = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/devices.ipp>
#endif
