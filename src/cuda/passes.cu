// Every pass, compiled for the device.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include <rowpool/cache/detail/directory_passes.hpp>
#include <rowpool/cache/detail/row_passes.hpp>
#include <rowpool/dist/detail/output_blocks.hpp>
#include <rowpool/lookup/detail/live/passes.hpp>
#include <rowpool/ops/detail/block_passes.hpp>
#include <rowpool/ops/detail/bucketize_passes.hpp>
#include <rowpool/ops/detail/expand_passes.hpp>
#include <rowpool/ops/detail/jagged_passes.hpp>
#include <rowpool/ops/detail/reorder_passes.hpp>
#include <rowpool/ops/detail/unique_passes.hpp>

#include "kernels/cuda/passes.cuh"
#include "src/cuda/jobs.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/scan_and_sort.hpp"

namespace rowpool::detail::gpu {
namespace {

struct device_runner {
  gpu_traits traits;
  cudaStream_t stream;
  fault_record* record;

  template <class Pass>
  status start(void (*kernel)(Pass, fault_record*), std::int64_t threads, const Pass& pass) const {
    return threads > 0 ? launch(reinterpret_cast<const void*>(kernel),
                                striding_blocks(traits, threads), stream, pass, record)
                       : status{};
  }

  template <class Pass>
  status run(const Pass& pass) const {
    if constexpr (std::derived_from<Pass, for_items>) {
      return start(run_items<Pass>, pass.items, pass);
    } else if constexpr (std::derived_from<Pass, for_teams>) {
      return start(run_teams<Pass>, pass.items * warp_lanes, pass);
    } else if constexpr (std::derived_from<Pass, for_segments>) {
      return start(run_segments<Pass>, ceil_div(pass.most, pass.grain * pieces_a_lane), pass);
    } else if constexpr (std::derived_from<Pass, for_rows>) {
      return start(run_rows<Pass>, pass.segments * (pass.width / pass.grain), pass);
    } else {
      std::size_t bytes = pass.own.size();
      ROWPOOL_TRY(start(list_terms<Pass>, pass.items + 1, pass));
      ROWPOOL_TRY(queue_scan(pass.sums, pass.items + 1, pass.own.data(), bytes, stream));
      if constexpr (emits_sums<Pass>) {
        ROWPOOL_TRY(start(emit_sums<Pass>, pass.items, pass));
      }
      return {};
    }
  }

  /// After a fault it sorts whatever the workspace holds, which does no harm.
  status run(const sort_keys& pass) const {
    std::size_t bytes = pass.room.own.size();
    return pass.items > 0 ? queue_sort(pass.room, pass.items, pass.bits, bytes, stream) : status{};
  }
};

}  // namespace

status queue_pass(cudaStream_t stream, const pass_ref& pass, fault_record* record) {
  const profiler_range range("operator");
  const auto device = current_device_state();
  ROWPOOL_TRY(device.status());
  const device_runner runner{device->traits, stream, record};
  return pass.visit([&]<class Pass>(const Pass& each) -> status {
    if constexpr (checks_data<Pass>) {
      if (record == nullptr) {
        return invalid("first_fault is null; on CUDA, nothing else can report bad data");
      }
      ROWPOOL_TRY(runner.run(each));
      return launch(reinterpret_cast<const void*>(&explain_fault<Pass>), dim3(1), 1, stream, each,
                    record);
    } else {
      return runner.run(each);
    }
  });
}

}  // namespace rowpool::detail::gpu
