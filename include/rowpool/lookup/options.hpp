#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include <rowpool/backend/faults.hpp>
#include <rowpool/lookup/counters.hpp>

namespace rowpool {

/// What belongs to one lookup call rather than to its plan. A call that refuses its arguments
/// writes nothing here either. On CUDA, all of this memory must be within the device's reach, and
/// belongs to the call until its stream has run.
struct lookup_options {
  bounds_policy bounds = bounds_policy::fatal;
  /// If given, receives the first fault, or `fault_kind::none`. `ignore` and `none` record only
  /// faults that fail the call. On CUDA nothing else reports a fault, so `fatal` requires it.
  fault_record* first_fault = nullptr;
  /// If given, one entry a feature. Receives the bad indices and bags found under `skip` and
  /// `warn`, and zeros under other policies.
  std::span<std::int64_t> fault_counts{};
  /// Scratch: `grouping_bytes()` for a grouping, and `workspace_bytes()` for a lookup, which is 0
  /// on the CPU. CUDA needs that for per-feature requests, VBE and live plans, and with it spreads
  /// each long bag over the device.
  std::span<std::byte> workspace{};

  /// If given, one entry a feature, to which a lookup or a prefetch adds. A grouping does not.
  std::span<feature_counters> counters{};

  /// The most indices that you expect in a bag. Below 512, it saves a pooled lookup on CUDA the
  /// launch that spreads long bags. A longer bag still gets the same result, from one warp.
  std::int64_t longest_bag = std::numeric_limits<std::int64_t>::max();
};

/// The largest request that a workspace is to serve, over all features together.
struct request_limits {
  std::int64_t indices = 0;  ///< For a sparse gradient, its capacity.
  std::int64_t bags = 0;     ///< Of all features, however they are given.
  std::int64_t ranks = 0;    ///< Of a VBE layout.
};

}  // namespace rowpool
