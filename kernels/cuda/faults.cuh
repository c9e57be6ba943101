#pragma once

// Reports faults from kernels. The record ends with the fault that the host would find first,
// whichever warp comes first.
//
// A warp votes, and only its first faulty lane goes on to `record_fault`. That lane compares its
// fault with the record's, under a sequence lock, and replaces it if its own is earlier.

#include <cstdint>

#include <rowpool/kernels/cuda/detail/lanes.cuh>
#include <rowpool/lookup/detail/row_source.hpp>

#include "arguments.hpp"

namespace rowpool::detail::gpu {

/// Whether an earlier kernel recorded a fault that forbids this one to write. The whole block asks,
/// and one thread reads the record, which may be in host memory.
ROWPOOL_DEVICE bool has_fatal_fault(const volatile fault_record* record) {
  const fault_kind kind = record != nullptr && threadIdx.x == 0 ? record->kind : fault_kind::none;
  return __syncthreads_or(kind != fault_kind::none && kind != fault_kind::bad_index &&
                          kind != fault_kind::bad_remap && kind != fault_kind::unknown_id &&
                          kind != fault_kind::not_representable) != 0;
}

/// A fault's place in the order that the host finds them in.
struct fault_order {
  int severity;
  int feature;
  std::int64_t bag;
  std::int64_t position;  ///< -1 for a fault of the whole bag.

  template <class Record>
  ROWPOOL_DEVICE explicit fault_order(const Record& of)
      : feature(of.feature), bag(of.bag), position(of.position) {
    const fault_kind kind = of.kind;
    const bool of_layout =
        kind == fault_kind::layout_exceeds_request || kind == fault_kind::layout_exceeds_output;
    severity = kind == fault_kind::none                ? 0
               : of.tolerated != 0                     ? 1
               : kind == fault_kind::not_representable ? 2
               : of_layout                             ? 4
                                                       : 3;
    position = kind == fault_kind::bad_offsets || kind == fault_kind::bad_length ||
                       kind == fault_kind::bag_too_long
                   ? -1
                   : position;
  }

  [[nodiscard]] ROWPOOL_DEVICE bool precedes(const fault_order& other) const {
    if (severity != other.severity) {
      return severity > other.severity;
    }
    if (feature != other.feature) {
      return feature < other.feature;
    }
    return bag != other.bag ? bag < other.bag : position < other.position;
  }
};

/// Keeps `found` unless the record holds an earlier fault. Only one lane of a warp may be in here:
/// before Volta, a lane that waits for another of its warp never lets it finish.
///
/// The guard is odd during a write and grows with each, so most faults lose without taking it.
ROWPOOL_DEVICE void record_fault(fault_record* record, const fault_record& found) {
  volatile fault_record* shared = record;
  while (record != nullptr) {
    const std::uint32_t seen = shared->guard;
    if (seen % 2 != 0) {
      continue;
    }
    __threadfence();
    const bool earlier = fault_order(found).precedes(fault_order(*shared));
    __threadfence();
    if (!earlier && shared->guard == seen) {
      return;
    }
    if (earlier && atomicCAS(&record->guard, seen, seen + 1) == seen) {
      __threadfence();
      shared->kind = found.kind;
      shared->feature = found.feature;
      shared->bag = found.bag;
      shared->position = found.position;
      shared->value = found.value;
      shared->limit = found.limit;
      shared->tolerated = found.tolerated;
      __threadfence();
      shared->guard = seen + 2;
      return;
    }
  }
}

/// The whole warp records the fault of its first lane that has one. Returns whether any lane has.
ROWPOOL_DEVICE bool record_warp_fault(fault_record* record, const fault_record& found) {
  const unsigned faulty = __ballot_sync(all_lanes, found.kind != fault_kind::none);
  if (warp_lane() + 1 == __ffs(static_cast<int>(faulty))) {
    record_fault(record, found);
  }
  __syncwarp();
  return faulty != 0;
}

/// Whether a policy counts or records bad indices.
ROWPOOL_DEVICE bool reports_indices(bounds_policy policy) {
  return policy == bounds_policy::fatal || counts_faults(policy);
}

/// Counts and records the bad indices or bags that lanes found, in order, in one feature.
ROWPOOL_DEVICE void count_and_record(const fault_sink& sink, int feature, fault_record found) {
  const int count = __popc(__ballot_sync(all_lanes, found.kind != fault_kind::none));
  if (count > 0 && warp_lane() == 0 && sink.counts != nullptr && counts_faults(sink.policy)) {
    atomicAdd(reinterpret_cast<unsigned long long*>(sink.counts + feature),
              static_cast<unsigned long long>(count));
  }
  found.tolerated = is_lenient(sink.policy) ? 1 : 0;
  record_warp_fault(sink.policy == bounds_policy::ignore ? nullptr : sink.first, found);
}

/// What is wrong with this lane's index, of those from `first` on.
template <bool Lean = false>
ROWPOOL_DEVICE fault_record fault_of_lane(const device_feature& feature, const index_span& indices,
                                          int number, std::int64_t bag, std::int64_t first,
                                          std::int64_t end) {
  const std::int64_t position = first + warp_lane();
  const auto fault = [&](const table_view& table, const id_rules& rules) ROWPOOL_INLINED {
    return index_fault(table, rules, indices[position], number, bag, position);
  };
  return position < end ? feature.with_id_rules<Lean>(fault) : fault_record{};
}

/// The whole warp scans some indices of a bag, and reports the bad ones.
ROWPOOL_DEVICE void report_bad_indices(const fault_sink& sink, const device_feature& feature,
                                       const index_span& indices, int number, std::int64_t bag,
                                       std::int64_t begin, std::int64_t end) {
#pragma unroll 1
  for (; begin < end && reports_indices(sink.policy); begin += warp_lanes) {
    count_and_record(sink, number, fault_of_lane(feature, indices, number, bag, begin, end));
  }
}

}  // namespace rowpool::detail::gpu
