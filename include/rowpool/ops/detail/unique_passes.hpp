#pragma once

#include <cstdint>

#include <rowpool/ops/detail/select_passes.hpp>

namespace rowpool::ops::detail {

/// Features in groups, each of which has one range of keys.
struct keyed_features {
  index_span bases;   ///< Of each feature's keys, and then their end.
  index_span groups;  ///< The first feature of each.
  index_span offsets;
  std::int64_t batch;
  index_span ids;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t features() const { return bases.size() - 1; }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t feature_at(std::int64_t position) const {
    return last_at_most(features(), position, [&](std::int64_t f) { return offsets[f * batch]; });
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t group_of(std::int64_t feature) const {
    return last_at_most(groups.size() - 1, feature, [&](std::int64_t g) { return groups[g]; });
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool is_in_a_bag(std::int64_t position) const {
    return position < offsets[offsets.size() - 1];
  }
};

/// Ids in no bag get a key above all others.
struct list_id_keys : for_items {
  keyed_features of;
  sort_arrays room;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    room.positions[i] = i;
    room.keys[i] = ~std::uint64_t{0};
    if (!of.is_in_a_bag(i)) {
      return false;
    }
    const std::int64_t feature = of.feature_at(i);
    room.keys[i] = static_cast<std::uint64_t>(wrapping_sum(of.bases[feature], of.ids[i]));
    return is_outside(of.ids[i], 0, last_id(feature));
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t last_id(std::int64_t feature) const {
    return of.bases[of.groups[of.group_of(feature) + 1]] - of.bases[feature] - 1;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return bad_entry(operand::indices, i, of.ids[i], 0, last_id(of.feature_at(i)));
  }
};

struct write_distinct : for_items {
  keyed_features of;
  sort_arrays room;
  const std::int64_t* distinct_before;
  mutable_index_span ids;
  mutable_index_span reverse;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t j) const {
    const std::int64_t position = room.sorted_positions[j];
    if (distinct_before[j + 1] != distinct_before[j]) {
      ids.set(distinct_before[j], of.ids[position]);
    }
    reverse.set(position, of.is_in_a_bag(position) ? distinct_before[j + 1] - 1 : -1);
  }
};

/// Deals each group's distinct ids evenly to its bags, with the remainder first.
struct deal_distinct : for_items {
  keyed_features of;
  const std::int64_t* distinct_before;
  mutable_index_span lengths;
  mutable_index_span offsets;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t bag) const {
    if (bag == lengths.size()) {
      offsets.set(bag, distinct_before[of.ids.size()]);
      return;
    }
    const std::int64_t group = of.group_of(bag / of.batch);
    const std::int64_t first_bag = of.groups[group] * of.batch;
    const std::int64_t bags = of.groups[group + 1] * of.batch - first_bag;
    // Sorting leaves the ids of a group where they were, among each other's places.
    const std::int64_t first = distinct_before[of.offsets[first_bag]];
    const std::int64_t count = distinct_before[of.offsets[first_bag + bags]] - first;
    const std::int64_t place = bag - first_bag;
    lengths.set(bag, count / bags + (place < count % bags ? 1 : 0));
    offsets.set(bag, first + count / bags * place + clamp(place, 0, count % bags));
  }
};

}  // namespace rowpool::ops::detail
