#pragma once

#include <cstdint>
#include <span>

#include <rowpool/faults.hpp>

namespace rowpool {

/// What belongs to one lookup call rather than to its plan. A call that refuses its arguments
/// writes nothing here either.
struct lookup_options {
  bounds_policy bounds = bounds_policy::fatal;
  /// If given, receives the first fault, or `fault_kind::none`. `ignore` and `none` record only
  /// faults that fail the call.
  fault_record* first_fault = nullptr;
  /// If given, one entry a feature. Receives the bad indices and bags found under `skip` and
  /// `warn`, and zeros under other policies.
  std::span<std::int64_t> fault_counts{};
};

}  // namespace rowpool
