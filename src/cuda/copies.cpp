#include "src/cuda/copies.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {
namespace {

bool is_dense(const strided_copy& rows) {
  return rows.rows == 1 || (rows.to_stride == rows.bytes && rows.from_stride == rows.bytes);
}

/// Calls `copy(to, from, bytes)` once if it can, and else for each row.
template <class Copy>
status copy_runs(const strided_copy& rows, const Copy& copy) {
  const std::int64_t runs = is_dense(rows) ? 1 : rows.rows;
  const std::size_t bytes = to_size(is_dense(rows) ? rows.rows * rows.bytes : rows.bytes);
  for (std::int64_t run = 0; run < runs; ++run) {
    ROWPOOL_TRY(
        checked(copy(rows.to + run * rows.to_stride, rows.from + run * rows.from_stride, bytes),
                "copy rows"));
  }
  return {};
}

}  // namespace

status queue_copy(cudaStream_t stream, const strided_copy& rows) {
  // A pitch is limited to 2 GiB, and can neither repeat a row nor run backwards.
  constexpr std::int64_t widest = 0x7FFF'FFFF;
  const auto [least, most] = std::minmax(rows.to_stride, rows.from_stride);
  if (!is_dense(rows) && least >= rows.bytes && most <= widest) {
    return checked(
        cudaMemcpy2DAsync(rows.to, to_size(rows.to_stride), rows.from, to_size(rows.from_stride),
                          to_size(rows.bytes), to_size(rows.rows), cudaMemcpyDefault, stream),
        "copy rows");
  }
  return copy_runs(rows, [&](void* to, const void* from, std::size_t bytes) {
    return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  });
}

status queue_peer_copy(cudaStream_t stream, const strided_copy& rows, int to_device,
                       int from_device) {
  return copy_runs(rows, [&](void* to, const void* from, std::size_t bytes) {
    return cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes, stream);
  });
}

}  // namespace rowpool::detail::gpu
