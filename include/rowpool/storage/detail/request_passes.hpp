#pragma once

// Turns the indices of a request into the keys of caches.

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/detail/atomics.hpp>
#include <rowpool/lookup/detail/bag_source.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::storage::detail {

using namespace rowpool::detail;

/// What a padding index becomes.
inline constexpr std::int32_t padding_slot = -2;

struct routed_index {
  std::int64_t key;   ///< Unless it is hashed, also `pruned` or `padding_slot`.
  std::int32_t slot;  ///< One of those two, or 0 if the key needs a slot.
  bool is_bad;
};

/// Where a feature's ids go.
struct route {
  std::int32_t cache;
  std::int64_t first_key;
  std::int64_t last_id;  ///< -1 for an empty table.
  id_rules rules;
  bool is_hashed;  ///< Then each index is its own key.
  std::uint16_t space = 0;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t ids() const {
    return last_id < int64_max ? last_id + 1 : last_id;
  }

  /// Applies the bounds policy as a lookup of a whole table would.
  [[nodiscard]] ROWPOOL_HOST_DEVICE ROWPOOL_ALWAYS_INLINE routed_index
  take(std::int64_t index, bounds_policy policy) const {
    if (rules.is_padding(index)) {
      return {is_hashed ? index : padding_slot, padding_slot, false};
    }
    const std::int64_t id = rules.id_among(ids(), index);
    if (is_hashed || (id >= 0 && id <= last_id)) [[likely]] {
      return {is_hashed ? index : first_key + id, 0, false};
    }
    return id != pruned && reads_row_zero(policy) && last_id >= 0
               ? routed_index{first_key, 0, true}
               : routed_index{pruned, pruned, id != pruned};
  }
};

/// One feature of a request. Positions count the indices of all features.
struct request_feature {
  bag_source source;
  route to;
  std::int64_t first_position;   ///< Of index 0 of `source`.
  std::int64_t first_share = 0;  ///< Among the items of `measure_bags`.

  // What is found out about it.
  std::int64_t begin = 0;  ///< The positions that are in its bags.
  std::int64_t end = 0;
  std::int64_t bad_bags = 0;
  std::int64_t bad_indices = 0;
  std::int64_t pruned_indices = 0;
};

struct request_features {
  request_feature* all;
  std::int64_t count;

  /// Null if the position is in no bag.
  [[nodiscard]] ROWPOOL_HOST_DEVICE request_feature* at(std::int64_t position) const {
    request_feature* found =
        all + last_at_most(count, position, [this](std::int64_t f) { return all[f].begin; });
    return position >= found->begin && position < found->end ? found : nullptr;
  }
};

/// An item is a share of one feature's bags. Each feature has at least one.
struct measure_bags : for_teams {
  static constexpr std::int64_t share = 512;

  request_features features;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    request_feature& own = features.all[last_at_most(
        features.count, item, [this](std::int64_t f) { return features.all[f].first_share; })];
    const bag_source source = own.source;
    const bool has_lengths = source.form == bag_form::lengths;
    const std::int64_t first = (item - own.first_share) * share;
    std::int64_t bad = 0;
    std::int64_t length = 0;
    for (std::int64_t bag = first + Team::lane(); bag < clamp(first + share, 0, source.bags);
         bag += Team::size) {
      const bag_range range = source.bag(bag, 0);
      bad += range.clamped ? 1 : 0;
      length += has_lengths ? range.size() : 0;
    }
    bad = Team::sum(bad);
    length = Team::sum(length);
    if (Team::lane() == 0) {
      if (first == 0) {
        own.begin = own.first_position + source.start(0);
        length += own.first_position + (has_lengths ? 0 : source.start(source.bags));
      }
      add_atomically(own.bad_bags, bad);
      add_atomically(own.end, length);
    }
  }
};

/// An item is a position. With bad bags its results mean nothing, but it stays within its arrays.
struct route_indices : for_items {
  request_features features;
  bounds_policy policy;
  std::int64_t* keys;
  std::int32_t* slots;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t position) const {
    request_feature* own = features.at(position);
    if (own == nullptr || position - own->first_position >= own->source.indices.size()) {
      slots[position] = pruned;
      return;
    }
    const routed_index found =
        own->to.take(own->source.indices[position - own->first_position], policy);
    keys[position] = found.key;
    slots[position] = found.slot;
    add_atomically(own->bad_indices, found.is_bad ? 1 : 0);
    add_atomically(own->pruned_indices, found.slot == pruned && !found.is_bad ? 1 : 0);
  }
};

}  // namespace rowpool::storage::detail
