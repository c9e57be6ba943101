#pragma once

// The cache's passes that read no directory and move no rows.

#include <cstdint>

#include <rowpool/backend/detail/sort_passes.hpp>
#include <rowpool/cache/directory.hpp>

namespace rowpool::cache::detail {

/// The first entries of some arrays. How many may be known only where a pass runs.
struct prefix {
  std::int64_t capacity = 0;
  const std::int64_t* count = nullptr;  ///< Null for all.

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t size() const {
    return count != nullptr ? clamp(*count, 0, capacity) : capacity;
  }
};

struct make_keys : for_items {
  const key_range* ranges;
  std::int64_t features;
  index_span indices;
  index_span offsets;  ///< Empty if `owners` has each index's feature.
  index_span owners;
  index_span first_bags;  ///< Empty if every feature has `batch` bags.
  std::int64_t batch;
  std::int64_t* keys;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start_of(std::int64_t feature) const {
    return offsets[clamp(first_bags.empty() ? feature * batch : first_bags[feature], 0,
                         offsets.size() - 1)];
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t feature_of(std::int64_t i) const {
    if (offsets.empty()) {
      return owners.empty() ? none : owners[i];
    }
    return i < start_of(0)
               ? none
               : last_at_most(features + 1, i, [this](std::int64_t f) { return start_of(f); });
  }

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    const std::int64_t feature = feature_of(i);
    const key_range range = feature >= 0 && feature < features ? ranges[feature] : key_range{};
    const std::int64_t index = indices[i];
    const bool cached = range.first >= 0 && index >= 0 && index < range.rows;
    keys[i] = cached && index <= int64_max - range.first ? range.first + index : none;
  }
};

/// Has an item more than there are keys. Leaves the start of each run in `room.positions`.
struct list_runs : for_items {
  sort_arrays room;
  const std::int64_t* runs_before;
  std::int64_t* distinct;
  std::int64_t* count;
  std::int32_t* inverse;
  std::int32_t* order;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t j) const {
    if (j + 1 == items) {
      *count = runs_before[j];
      return;
    }
    const std::int64_t run = runs_before[j + 1] - 1;
    if (runs_before[j] == run) {
      distinct[run] = static_cast<std::int64_t>(room.sorted_keys[j]);
      room.positions[run] = j;
    }
    if (inverse != nullptr) {
      inverse[room.sorted_positions[j]] =
          is_skipped(room.sorted_keys[j]) ? none : static_cast<std::int32_t>(run);
    }
    if (order != nullptr) {
      order[j] = static_cast<std::int32_t>(room.sorted_positions[j]);
    }
  }
};

struct measure_runs : for_items {
  sort_arrays room;
  const std::int64_t* runs_before;
  std::int32_t* counts;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t j) const {
    const std::uint64_t* sorted = room.sorted_keys;
    if (!is_skipped(sorted[j]) && (j + 1 == items || sorted[j + 1] != sorted[j])) {
      const std::int64_t run = runs_before[j + 1] - 1;
      counts[run] = static_cast<std::int32_t>(j + 1 - room.positions[run]);
    }
  }
};

struct count_kept : for_sums {
  index_span mask;
  prefix used;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t i) const {
    return i < used.size() && mask[i] >= 0 ? 1 : 0;
  }
};

/// Has an item more than there are values.
struct move_kept : for_items {
  index_span values;
  const std::int64_t* kept_before;
  void* kept;  ///< As wide as `values`.
  std::int64_t* kept_count;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    if (i + 1 == items) {
      *kept_count = kept_before[i];
    } else if (kept_before[i + 1] != kept_before[i]) {
      with_values(values,
                  [&]<class T>(const T* all) { static_cast<T*>(kept)[kept_before[i]] = all[i]; });
    }
  }
};

}  // namespace rowpool::cache::detail
