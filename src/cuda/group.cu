#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>

#include "kernels/cuda/group.cuh"
#include "src/cuda/kernels.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail::gpu {
namespace {

__global__ void number_positions(std::int32_t* positions, std::int32_t count) {
  for (std::int64_t i = grid_warp() * warp_lanes + warp_lane(); i < count;
       i += grid_warps() * warp_lanes) {
    positions[i] = static_cast<std::int32_t>(i);
  }
}

}  // namespace

const void* group_request_kernel() { return reinterpret_cast<const void*>(&group_request<>); }
const void* group_sparse_kernel() { return reinterpret_cast<const void*>(&group_sparse<>); }
const void* number_positions_kernel() { return reinterpret_cast<const void*>(&number_positions); }
const void* finish_grouping_kernel() { return reinterpret_cast<const void*>(&finish_grouping<>); }

cudaError_t sort_and_encode(const train::grouping_job& job, std::int32_t* runs, void* scratch,
                            std::size_t& bytes, cudaStream_t stream) {
  forget_last_error();
  const train::grouped& all = job.all;
  std::size_t sizes[3] = {bytes, bytes, bytes};
  cudaError_t code = cub::DeviceRadixSort::SortPairs(scratch, sizes[0], all.keys, all.sorted_keys,
                                                     job.spare_positions, all.sorted_positions,
                                                     all.positions, 0, all.key_bits, stream);
  // The positions that the sort has read become the runs' lengths. Those past the last run are
  // added up too, into starts that nothing reads.
  if (code == cudaSuccess) {
    code = cub::DeviceRunLengthEncode::Encode(scratch, sizes[1], all.sorted_keys, job.spare_keys,
                                              job.spare_positions, runs, all.positions, stream);
  }
  if (code == cudaSuccess) {
    code = cub::DeviceScan::ExclusiveSum(
        scratch, sizes[2], reinterpret_cast<std::uint32_t*>(job.spare_positions),
        reinterpret_cast<std::uint32_t*>(all.starts), all.positions + 1, stream);
  }
  bytes = *std::max_element(sizes, sizes + 3);
  return code;
}

}  // namespace rowpool::detail::gpu
