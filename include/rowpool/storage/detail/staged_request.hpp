#pragma once

// A batch's own copy of its request, with the slots of a cache in place of the indices.

#include <cstdint>
#include <span>
#include <vector>

#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/storage/detail/mover.hpp>
#include <rowpool/storage/schema.hpp>

namespace rowpool::storage::detail {

/// What a padding index becomes.
inline constexpr std::int64_t padding_slot = -2;

/// Where a feature's ids go.
struct route {
  std::size_t cache;
  std::int64_t first_key;
  std::int64_t last_id;  ///< -1 for an empty table.
  rowpool::detail::id_rules rules;
  bool is_hashed;  ///< Then each index is its own key.
};

/// Reused from batch to batch, so that it seldom allocates.
class ROWPOOL_API staged_request {
 public:
  /// The indices of one feature that are in its bags.
  struct feature_keys {
    std::size_t cache;
    std::span<const std::int64_t>
        keys;             ///< Unless they are hashed, also `pruned` or `padding_slot`.
    std::int32_t* slots;  ///< At first those two, or 0 where a key needs its slot.
  };

  /// Copies a checked job's request, and turns its indices into keys under the job's bounds policy.
  status read(const rowpool::detail::lookup_job& job, std::span<const route> routes, mover& moves);
  [[nodiscard]] std::span<const feature_keys> features() const { return features_; }

  /// The copy, with the indices as they were given.
  [[nodiscard]] request on_host() const { return request_of(copied_); }

  /// To a device, once the slots are written.
  status upload(mover& moves) const;

  /// In the executor's memory.
  [[nodiscard]] request with_slots() const { return request_of(slotted_); }
  [[nodiscard]] index_span all_slots() const {
    return {reinterpret_cast<const std::int32_t*>(device_.get()), std::ssize(keys_)};
  }

 private:
  [[nodiscard]] request request_of(const std::vector<feature_bags>& parts) const;
  status reserve(std::int64_t bytes, mover& moves);
  status copy(const rowpool::detail::lookup_job& job, mover& moves);

  bool per_feature_ = false;
  /// One part for a concatenated request, and else one for each feature.
  std::vector<feature_bags> copied_;
  std::vector<feature_bags> slotted_;
  std::vector<feature_keys> features_;
  std::vector<std::int64_t> keys_;
  std::int64_t capacity_ = 0;
  std::int64_t uploaded_bytes_ = 0;
  rowpool::detail::shared_bytes host_;  ///< The slots first, and the indices last.
  rowpool::detail::shared_bytes device_;
  std::int32_t* slots_ = nullptr;
};

}  // namespace rowpool::storage::detail
