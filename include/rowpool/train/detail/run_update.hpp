#pragma once

// The steps of an update, which tiered and sharded tables also take.

#include <rowpool/train/detail/erased_optimizer.hpp>
#include <rowpool/train/detail/host/update_kernel.hpp>
#include <rowpool/train/grouping.hpp>

namespace rowpool {

struct backward_options;

namespace detail::train {

/// Refuses bad settings, and tables whose state is not the optimizer's.
ROWPOOL_COMPILED status check_optimizer(const erased_optimizer& optimizer,
                                        const trainer_state& trainer);

/// Refuses the gradients that an update with this step and such an optimizer would, and changes
/// nothing.
ROWPOOL_COMPILED status check_gradient(const device& on, const grouping& grouping,
                                       state_layout state, training_step* step);

/// `through_tiers` admits a grouping of cache slots, and has a GPU wait so that the status tells of
/// any fault.
ROWPOOL_COMPILED status run_update(const device& on, const grouping& grouping,
                                   const erased_optimizer& optimizer, training_step* step,
                                   const backward_options& options, bool through_tiers);

}  // namespace detail::train

}  // namespace rowpool
