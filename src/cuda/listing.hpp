#pragma once

// Describes a request to the device, for a lookup or a grouping.

#include <cstdint>

#include <rowpool/lookup/detail/request_extent.hpp>

#include "src/cuda/plan.hpp"
#include "src/cuda/workspace.hpp"

namespace rowpool::detail::gpu {

status check_reach(const reach& memory, const lookup_job& job);

/// All 0 for a request that kernels read as it is.
listing_size listing_of(const lookup_job& job);

/// Queues the listing of a request that needs one, in a workspace that has room for it.
result<device_lookup> describe_lookup(const lookup_job& job, const listing_size& size,
                                      workspace& scratch, cudaStream_t stream);

/// Queues the search for bags that a sequence cannot have, if there is a record to tell.
status check_sequence(const prepared_plan& plan, const device_lookup& call, std::int64_t most_bags,
                      cudaStream_t stream);

}  // namespace rowpool::detail::gpu
