// The jobs that are written as passes, compiled for the device.

#include <algorithm>

#include <rowpool/cache.hpp>
#include <rowpool/cuda.hpp>
#include <rowpool/dist/detail/strips.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>

#include "kernels/cuda/passes.cuh"
#include "src/cuda/runtime.hpp"
#include "src/cuda/scan_and_sort.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

struct device_machine {
  static constexpr bool is_device = true;

  gpu_traits model;
  cudaStream_t stream;

  template <class Job, class Pass>
  status each(const Job& job, Pass /*tag*/, std::int64_t items) const {
    const int blocks = striding_blocks(model, items);
    return items > 0 ? launch(reinterpret_cast<const void*>(&run_pass<Pass, Job>), blocks, stream,
                              job, items)
                     : status{};
  }

  status scan(const passes::scratch& room, std::int64_t items) const {
    std::size_t bytes = room.own.size();
    return queue_scan(room.sums, items, room.own.data(), bytes, stream);
  }

  status sort(const passes::scratch& room, std::int64_t items, int bits) const {
    std::size_t bytes = room.own.size();
    return items > 0 ? queue_sort(room, items, bits, bytes, stream) : status{};
  }

  static status check_below(std::string_view /*name*/, index_span /*values*/,
                            passes::prefix /*used*/, std::int64_t /*limit*/) {
    return {};
  }
};

}  // namespace
}  // namespace gpu

using cuda_runner = passes::runner<cuda::executor>;

result<std::int64_t> cuda_runner::own_bytes(std::int64_t items) {
  std::size_t to_scan = 0;
  std::size_t to_sort = 0;
  ROWPOOL_TRY(gpu::queue_scan(nullptr, items + 1, nullptr, to_scan, nullptr));
  ROWPOOL_TRY(gpu::queue_sort({}, items, 64, to_sort, nullptr));
  return static_cast<std::int64_t>(std::max({to_scan, to_sort, std::size_t{1}}));
}

template <class Job>
status cuda_runner::run(const cuda::executor& exec, const Job& job) {
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  const gpu::reach memory{*device, exec.stream()};
  ROWPOOL_TRY(passes::check_arrays(
      job, [&](std::string_view name, const void* data, std::int64_t size, int /*alignment*/) {
        return memory.check(name, size > 0 ? data : nullptr);
      }));
  return job.run(gpu::device_machine{device->model, exec.stream()});
}

#define ROWPOOL_COMPILE(job) \
  template ROWPOOL_API status cuda_runner::run(const cuda::executor&, const job&)

ROWPOOL_COMPILE(caching::linearize_job);
ROWPOOL_COMPILE(caching::unique_job);
ROWPOOL_COMPILE(caching::compact_job<std::int32_t>);
ROWPOOL_COMPILE(caching::compact_job<std::int64_t>);
ROWPOOL_COMPILE(caching::find_job);
ROWPOOL_COMPILE(caching::populate_job);
ROWPOOL_COMPILE(caching::mark_job);
ROWPOOL_COMPILE(caching::flush_job);
ROWPOOL_COMPILE(caching::masked_copy_job);
ROWPOOL_COMPILE(caching::address_job);
ROWPOOL_COMPILE(live::remap_job);
ROWPOOL_COMPILE(live::overwrite_job);
ROWPOOL_COMPILE(strips_job);

}  // namespace rowpool::detail
