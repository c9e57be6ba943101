#pragma once

#include <rowpool/kernels/cuda/detail/tuning.hpp>

namespace rowpool::test {

using detail::gpu::launch_choices;

/// Plans and trainers that are made while it lives have these choices.
class chosen_launches {
 public:
  explicit chosen_launches(const launch_choices& choices) {
    detail::gpu::override_choices(choices);
  }
  chosen_launches(const chosen_launches&) = delete;
  chosen_launches& operator=(const chosen_launches&) = delete;
  ~chosen_launches() { detail::gpu::override_choices({}); }
};

/// Gives each warp as much as a large request would, and more.
inline constexpr launch_choices long_runs{.busy_warps = 1,
                                          .run_work = 1500,
                                          .sequence_rows = 700,
                                          .least_batches = 100,
                                          .grouping_work = 900};

}  // namespace rowpool::test
