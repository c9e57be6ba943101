#pragma once

// Each case checks a result, throwing if it is wrong, and then times the call.

#include <vector>

#include "benchmarks/gpu/model.hpp"

namespace rowpool::gpu_cases {

/// The most important come first, since a deadline may cut the list short.
std::vector<gpu_case> timed_cases(const settings& given);

/// Some of those again, each under other values of one launch choice.
std::vector<gpu_case> swept_cases(const settings& given);

void time_lookup(rig& on, const shape& wanted, bool has_target, record& out);

/// A step of row-wise Adagrad, or only its `update`.
void time_step(rig& on, const shape& wanted, bool update_alone, record& out);

void time_cumsum(rig& on, record& out);
void time_jagged_to_dense(rig& on, record& out);
void time_permute(rig& on, record& out);
void time_bucketize(rig& on, record& out);

void time_cache_unique(rig& on, record& out);
void time_cache_lookup(rig& on, record& out);
void time_cache_populate(rig& on, record& out);

}  // namespace rowpool::gpu_cases
