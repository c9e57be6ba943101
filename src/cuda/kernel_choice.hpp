#pragma once

// Which kernel serves a lookup: a lean one where the plan and the output allow, else the general
// one.

#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/lookup_job.hpp>

#include "kernels/cuda/arguments.hpp"

namespace rowpool::detail::gpu {

struct chosen_kernel {
  const void* kernel;
  row_coverage rows;
};

class kernel_choice {
 public:
  /// The tables of a live plan may be swapped for less aligned ones under a captured graph, so it
  /// allows no lean kernel.
  kernel_choice(std::span<const device_feature> features, bool allows_lean);

  [[nodiscard]] chosen_kernel for_job(const lookup_job& job, bool has_weights) const;

  /// Whether sums into aligned floats take a lean kernel.
  [[nodiscard]] bool pools_lean() const { return pool_ != nullptr; }

 private:
  [[nodiscard]] const void* lean_for(const lookup_job& job, bool has_weights) const;

  row_coverage general_{1, 1, 2};
  row_coverage lean_{1, 1, 1};
  // Each is null if the plan rules it out.
  const void* pool_ = nullptr;
  const void* weighted_ = nullptr;
  const void* sequence_ = nullptr;
  row_layout layout_;
  bool one_layout_ = true;
  int values_ = 0;            ///< In a load.
  std::int64_t columns_ = 0;  ///< The bits of all features' first columns.
};

}  // namespace rowpool::detail::gpu
