#pragma once

#include <cstdint>
#include <memory>

#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/train/detail/trainer_state.hpp>

namespace rowpool {

class grouping;
class trainer;

namespace detail::train {

struct grouping_state {
  std::shared_ptr<const trainer_state> trainer;
  grouped all;
  fault_record* first_fault;
  std::int64_t batch;  ///< The number of the tiered batch whose slots it has, or 0.
  std::int64_t moves;  ///< The trainer's, when it was made.
};

/// Groups a lookup's request. `gradient` is checked as that lookup's output.
ROWPOOL_COMPILED result<grouping> group_lookup(const device& on, const trainer& trainer,
                                               lookup_kind kind, const request& input,
                                               const vbe_part* part, const lookup_output& gradient,
                                               const lookup_options& options);

}  // namespace detail::train

}  // namespace rowpool
