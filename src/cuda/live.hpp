#pragma once

// Live plans on CUDA. Kernels count the readers of each version, so replayed graphs are counted
// too. Only the host ever waits: a kernel that waited for another stream's could block it for good.

#include <cstdint>
#include <span>
#include <vector>

#include "src/cuda/plan.hpp"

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

/// Gives a plan its versions.
status make_live(const device& on, prepared_plan& plan);

}  // namespace rowpool::detail::gpu
