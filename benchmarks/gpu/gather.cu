#include <numeric>

#include "benchmarks/gpu/gather.hpp"

namespace rowpool::gpu_cases {
namespace {

constexpr int gather_threads = 256;
constexpr int gather_rows_in_flight = 8;

/// A block's first axis is the loads of a row, and its second is rows.
__global__ void __launch_bounds__(gather_threads)
    bare_gather(const uint4* __restrict__ rows, std::int64_t row_bytes,
                const std::int32_t* __restrict__ ids, std::int64_t count, std::uint32_t* sum,
                bool sums) {
  const std::int64_t first =
      std::int64_t{blockIdx.x} * blockDim.y * gather_rows_in_flight + threadIdx.y;
  std::uint64_t starts[gather_rows_in_flight];
#pragma unroll
  for (int i = 0; i < gather_rows_in_flight; ++i) {
    const std::int64_t at = first + i * blockDim.y;
    starts[i] = __ldg(ids + (at < count ? at : count - 1)) * row_bytes;
  }
  // Spare lanes repeat a load, since a branch would keep the loads from being in flight together.
  std::uint32_t own = 0;
#pragma unroll
  for (int i = 0; i < gather_rows_in_flight; ++i) {
    const std::uint64_t load = starts[i] / gather_load + threadIdx.x;
    const std::uint64_t last = (starts[i] + row_bytes - 1) / gather_load;
    const uint4 words = __ldg(rows + (load < last ? load : last));
    const std::uint32_t counts = (load <= last) & (first + i * blockDim.y < count);
    own += counts * (words.x + words.y + words.z + words.w);
  }
  // The second test hardly ever passes, but the compiler must keep the loads for it.
  if (sums || own == 0x9E37'79B9U) {
    atomicAdd(sum, own);
  }
}

}  // namespace

cudaError_t queue_gather(cudaStream_t stream, const std::byte* rows, std::int64_t row_bytes,
                         const std::int32_t* ids, std::int64_t count, std::uint32_t* sum,
                         bool sums) {
  const std::int64_t latest_start = gather_load - std::gcd(row_bytes, gather_load);
  const auto loads =
      static_cast<unsigned>((latest_start + row_bytes + gather_load - 1) / gather_load);
  const dim3 block(loads, gather_threads / loads);
  const std::int64_t block_rows = block.y * gather_rows_in_flight;
  bare_gather<<<static_cast<unsigned>((count + block_rows - 1) / block_rows), block, 0, stream>>>(
      reinterpret_cast<const uint4*>(rows), row_bytes, ids, count, sum, sums);
  return cudaGetLastError();
}

}  // namespace rowpool::gpu_cases
