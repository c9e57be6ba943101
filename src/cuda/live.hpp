#pragma once

// Live plans on CUDA. Kernels count the readers of each version, so replayed graphs are counted
// too. Only the host ever waits: a kernel that waited for another stream's could block it for good.

#include <cstdint>
#include <span>
#include <vector>

#include "src/cuda/kernels.hpp"
#include "src/cuda/plan.hpp"
#include "src/cuda/workspace.hpp"

namespace rowpool::detail::gpu {

class plan_versions final : public live_versions {
 public:
  plan_versions(const prepared_plan& plan, shared_bytes state, shared_bytes features);

  [[nodiscard]] const device_versions& on_device() const { return on_device_; }
  [[nodiscard]] result<bool> is_drained(const device& on) const override;
  status publish(const device& on, std::span<const table_view> new_tables,
                 std::span<const row_patch> patches) override;

 private:
  const plan_shape& shape_;
  shared_bytes state_memory_;
  shared_bytes feature_memory_;
  device_versions on_device_;
  std::uint32_t current_ = 0;
  std::vector<device_feature> features_;  ///< With the tables of today, and no patch.
  std::vector<device_feature> next_;
};

/// Returns `queue(features)`. A live plan's version is pinned before that work, and given up after
/// it.
template <class Queue>
status with_current_version(const prepared_plan& plan, workspace& scratch, cudaStream_t stream,
                            const Queue& queue) {
  if (!plan.versions) {
    return queue(plan.features_on_device());
  }
  const device_versions& all = static_cast<const plan_versions&>(*plan.versions).on_device();
  const pinned_version held{scratch.allocate<std::uint32_t>(1),
                            scratch.allocate<device_feature>(all.count)};
  ROWPOOL_TRY(launch(pin_kernel(), dim3(1), listing_threads, stream, all, held));
  status queued = queue(held.features);
  // Even after a failure, or writers would wait for good.
  ROWPOOL_TRY(launch(unpin_kernel(), dim3(1), 1, stream, all, held));
  return queued;
}

/// Gives a plan its versions.
status make_live(const device& on, prepared_plan& plan);

}  // namespace rowpool::detail::gpu
