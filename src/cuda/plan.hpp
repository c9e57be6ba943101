#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>

#include "kernels/cuda/arguments.hpp"
#include "src/cuda/kernel_choice.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail::gpu {

struct prepared_plan final : plan_state {
  prepared_plan(plan_shape checked, const device_state& runs_on, bool is_live);

  [[nodiscard]] std::string describe(std::size_t feature, prefetch_style style) const override;
  [[nodiscard]] std::int64_t version_bytes() const override;

  [[nodiscard]] const device_feature* features_on_device() const {
    return reinterpret_cast<const device_feature*>(device_features.get());
  }

  device_state state;
  fork_detector made;
  std::vector<device_feature> features;
  shared_bytes device_features;  ///< A copy of them.
  kernel_choice kernels;
  std::int64_t piece_floats = 0;  ///< The most of any feature.
};

/// Refuses a plan of the CPU, of another device than the current one, or of a parent process.
result<const prepared_plan*> plan_here(const plan_state& plan);

/// Comes after work that uses a plan's rows is queued, even if only in part. If they are slots of
/// tiered tables, none is moved until that work has run.
inline status keep_slots(const prepared_plan& plan, cudaStream_t stream, const status& queued) {
  const status kept =
      plan.slots ? plan.slots->keep_for(device_of(cuda::executor(stream))) : status{};
  return queued ? kept : queued;
}

}  // namespace rowpool::detail::gpu
