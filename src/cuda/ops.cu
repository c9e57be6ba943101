// The operators' passes, compiled for the device.

#include <rowpool/cuda.hpp>

#include "kernels/cuda/operators.cuh"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/scan_and_sort.hpp"
#include "src/ops_passes.hpp"

namespace rowpool::detail::ops {
namespace {

struct device_runner {
  gpu::gpu_traits model;
  cudaStream_t stream;
  fault_record* record;

  template <class Pass>
  status start(void (*kernel)(Pass, fault_record*), std::int64_t threads, const Pass& pass) const {
    return threads > 0 ? gpu::launch(reinterpret_cast<const void*>(kernel),
                                     gpu::striding_blocks(model, threads), stream, pass, record)
                       : status{};
  }

  template <class Pass>
  status run(const Pass& pass) const {
    if constexpr (std::derived_from<Pass, for_items>) {
      return start(gpu::run_items<Pass>, pass.items, pass);
    } else if constexpr (std::derived_from<Pass, for_teams>) {
      return start(gpu::run_teams<Pass>, pass.items * gpu::warp_lanes, pass);
    } else if constexpr (std::derived_from<Pass, for_segments>) {
      return start(gpu::run_segments<Pass>, ceil_div(pass.most, pass.grain * gpu::pieces_a_lane),
                   pass);
    } else if constexpr (std::derived_from<Pass, for_rows>) {
      return start(gpu::run_rows<Pass>, pass.segments * (pass.width / pass.grain), pass);
    } else {
      std::size_t bytes = pass.own.size();
      ROWPOOL_TRY(start(gpu::list_terms<Pass>, pass.items + 1, pass));
      ROWPOOL_TRY(gpu::queue_scan(pass.sums, pass.items + 1, pass.own.data(), bytes, stream));
      if constexpr (emits_sums<Pass>) {
        ROWPOOL_TRY(start(gpu::emit_sums<Pass>, pass.items, pass));
      }
      return {};
    }
  }

  /// After a fault it sorts whatever the workspace holds, which does no harm.
  status run(const sort_keys& pass) const {
    std::size_t bytes = pass.room.own.size();
    return pass.items > 0 ? gpu::queue_sort(pass.room, pass.items, pass.bits, bytes, stream)
                          : status{};
  }
};

}  // namespace

template <class Pass>
status backend<cuda::executor>::run(const cuda::executor& exec, const Pass& pass,
                                    fault_record* record) {
  const gpu::profiler_range range("operator");
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY((device_runner{device->model, exec.stream(), record}.run(pass)));
  if constexpr (checks_data<Pass>) {
    ROWPOOL_TRY(gpu::launch(reinterpret_cast<const void*>(&gpu::explain_fault<Pass>), dim3(1), 1,
                            exec.stream(), pass, record));
  }
  return {};
}

#define ROWPOOL_COMPILE(pass)                                                                  \
  template ROWPOOL_API status backend<cuda::executor>::run(const cuda::executor&, const pass&, \
                                                           fault_record*);
ROWPOOL_FOR_EACH_PASS(ROWPOOL_COMPILE)

}  // namespace rowpool::detail::ops
