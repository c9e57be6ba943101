#pragma once

// A batch's own copy of its request, with the slots of a cache in place of the indices.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/storage/detail/mover.hpp>
#include <rowpool/storage/detail/slot_passes.hpp>
#include <rowpool/storage/detail/twin_array.hpp>

namespace rowpool::storage::detail {

/// Whether any of a request's indices are in the memory of a GPU.
result<bool> has_ids_on(const device& on, const request& input);

/// Reused from batch to batch, so that it seldom allocates.
class ROWPOOL_API staged_request {
 public:
  /// The indices of one feature that are in its bags, on the host, as `route::take` makes them.
  struct feature_keys {
    std::span<const std::int64_t> keys;
    std::int32_t* slots;
  };

  /// Copies a checked job's request to the host, turns its indices into keys under the job's bounds
  /// policy, and reports on them.
  status read(const lookup_job& job, std::span<const route> routes, mover& moves);
  /// Queues the same on a device, where `finish` completes it. If it `is_deferred`, the indices are
  /// read in the order of the caller's queue, the host sees them only to explain a fault, and it is
  /// for the caller to `report`.
  status start(const lookup_job& job, std::span<const route> routes, mover& moves,
               bool is_deferred);
  /// Waits for that. Returns the first fault, as `report` does.
  status finish();
  /// Writes the fault record, the fault counts and the counters that `options` has.
  status report(const lookup_options& options) const;

  [[nodiscard]] std::span<const request_feature> features() const { return features_; }
  [[nodiscard]] feature_keys keys_of(int feature) const;

  /// The copy, with the indices as they were given.
  [[nodiscard]] request on_host() const { return request_of(copied_); }

  /// These are in the executor's memory.
  [[nodiscard]] request_keys keys() const;
  [[nodiscard]] request with_slots() const { return request_of(slotted_); }
  [[nodiscard]] index_span all_slots() const { return {keys().slots, positions_}; }

 private:
  [[nodiscard]] request request_of(const std::vector<feature_bags>& parts) const;
  status copy(const lookup_job& job, std::span<const route> routes, mover& moves);
  void make_keys();
  status send_features();
  status queue_keys();

  bool per_feature_ = false;
  bool is_deferred_ = false;
  bool wants_fault_ = false;
  bounds_policy policy_{};
  fault_record first_fault_;
  /// One part for a concatenated request, and else one for each feature.
  std::vector<feature_bags> copied_;
  std::vector<feature_bags> slotted_;
  std::vector<request_feature> features_;  ///< With their arrays on the host.
  twin_array<request_feature> sent_;       ///< With those on the device.
  std::int64_t positions_ = 0;

  /// It has the slots, the keys, the bounds and the weights, and then the indices.
  twin_array<std::byte> memory_;
  std::int64_t keys_offset_ = 0;
  std::int64_t bounds_offset_ = 0;
  std::int64_t indices_offset_ = 0;
  std::int64_t end_offset_ = 0;
  /// Its own, so that it waits for no later part of the caller's queue.
  std::shared_ptr<device> queue_;
};

}  // namespace rowpool::storage::detail
