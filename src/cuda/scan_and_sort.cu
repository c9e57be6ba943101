#include "src/cuda/scan_and_sort.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "src/cuda/jobs.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {

status queue_scan(std::int64_t* sums, std::int64_t items, void* own, std::size_t& bytes,
                  cudaStream_t stream) {
#if CUB_VERSION < 200700
  if (items > INT_MAX) {
    return fail(errc::unsupported, "a scan of ", items, " entries needs CUDA 12.8 or later");
  }
#endif
  forget_last_error();
  return checked(cub::DeviceScan::ExclusiveSum(own, bytes, sums, sums, items, stream),
                 "add up counts");
}

status queue_sort(const sort_arrays& room, std::int64_t items, int bits, std::size_t& bytes,
                  cudaStream_t stream) {
  forget_last_error();
  return checked(cub::DeviceRadixSort::SortPairs(room.own.data(), bytes, room.keys,
                                                 room.sorted_keys, room.positions,
                                                 room.sorted_positions, items, 0, bits, stream),
                 "sort keys");
}

status queue_job(cudaStream_t /*stream*/, scratch_size_job& job) {
  std::size_t bytes = 0;
  ROWPOOL_TRY(job.sorts ? queue_sort({}, job.items, 64, bytes, nullptr)
                        : queue_scan(nullptr, job.items + 1, nullptr, bytes, nullptr));
  job.bytes = static_cast<std::int64_t>(std::max<std::size_t>(bytes, 1));
  return {};
}

}  // namespace rowpool::detail::gpu
