#pragma once

// The cache's jobs that read no directory and move no rows.

#include <cstdint>

#include <rowpool/backend/detail/passes.hpp>
#include <rowpool/cache/directory.hpp>

namespace rowpool::detail::caching {

using passes::prefix;
using passes::visit_indices;
using passes::visit_optional;

struct linearize_job {
  const cache::key_range* ranges;
  std::int64_t features;
  index_span indices;
  index_span offsets;  ///< Empty if each index names its feature in the next.
  index_span owners;
  index_span first_bags;  ///< Empty if every feature has `batch` bags.
  std::int64_t batch;
  std::int64_t* keys;

  void arrays(const auto& visit) const {
    visit("ranges", ranges, features);
    visit_indices(visit, "indices", indices);
    visit_indices(visit, "offsets", offsets);
    visit_indices(visit, "features", owners);
    visit_indices(visit, "first_bags", first_bags);
    visit("keys", keys, indices.size());
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start_of(std::int64_t feature) const {
    return offsets[clamp(first_bags.empty() ? feature * batch : first_bags[feature], 0,
                         offsets.size() - 1)];
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t feature_of(std::int64_t i) const {
    if (offsets.empty()) {
      return owners.empty() ? cache::none : owners[i];
    }
    return i < start_of(0)
               ? cache::none
               : last_at_most(features + 1, i, [this](std::int64_t f) { return start_of(f); });
  }

  struct add_base {};
  ROWPOOL_HOST_DEVICE void pass(add_base /*tag*/, std::int64_t i) const {
    const std::int64_t feature = feature_of(i);
    const cache::key_range range =
        feature >= 0 && feature < features ? ranges[feature] : cache::key_range{};
    const std::int64_t index = indices[i];
    const bool cached = range.first >= 0 && index >= 0 && index < range.rows;
    keys[i] = cached && index <= int64_max - range.first ? range.first + index : cache::none;
  }

  status run(const auto& machine) const { return machine.each(*this, add_base(), indices.size()); }
};

struct unique_job {
  const std::int64_t* keys;
  std::int64_t size;
  std::int64_t* distinct;
  std::int64_t* count;
  std::int32_t* counts;
  std::int32_t* inverse;
  std::int32_t* order;
  passes::scratch room{};

  void arrays(const auto& visit) const {
    visit("keys", keys, size);
    visit("the distinct keys", distinct, size);
    visit("count", count, 1);
    visit_optional(visit, "counts", counts, size);
    visit_optional(visit, "inverse", inverse, size);
    visit_optional(visit, "order", order, size);
    visit("workspace", room.sums, 1);
  }

  /// Above all keys, and different from them in as few bits as can be.
  static constexpr std::uint64_t skipped = std::uint64_t{1} << 63;

  struct number {};
  ROWPOOL_HOST_DEVICE void pass(number /*tag*/, std::int64_t i) const {
    room.keys[i] = keys[i] < 0 ? skipped : static_cast<std::uint64_t>(keys[i]);
    room.positions[i] = i;
  }

  struct mark_first {};
  ROWPOOL_HOST_DEVICE void pass(mark_first /*tag*/, std::int64_t j) const {
    const std::uint64_t* sorted = room.sorted_keys;
    room.sums[j] =
        j < size && sorted[j] != skipped && (j == 0 || sorted[j] != sorted[j - 1]) ? 1 : 0;
  }

  /// Leaves the start of each run in `room.positions`.
  struct list {};
  ROWPOOL_HOST_DEVICE void pass(list /*tag*/, std::int64_t j) const {
    if (j == size) {
      *count = room.sums[j];
      return;
    }
    const std::int64_t run = room.sums[j + 1] - 1;
    if (room.sums[j] == run) {
      distinct[run] = static_cast<std::int64_t>(room.sorted_keys[j]);
      room.positions[run] = j;
    }
    if (inverse != nullptr) {
      inverse[room.sorted_positions[j]] =
          room.sorted_keys[j] == skipped ? cache::none : static_cast<std::int32_t>(run);
    }
    if (order != nullptr) {
      order[j] = static_cast<std::int32_t>(room.sorted_positions[j]);
    }
  }

  struct measure {};
  ROWPOOL_HOST_DEVICE void pass(measure /*tag*/, std::int64_t j) const {
    const std::uint64_t* sorted = room.sorted_keys;
    if (sorted[j] != skipped && (j + 1 == size || sorted[j + 1] != sorted[j])) {
      const std::int64_t run = room.sums[j + 1] - 1;
      counts[run] = static_cast<std::int32_t>(j + 1 - room.positions[run]);
    }
  }

  status run(const auto& machine) const {
    ROWPOOL_TRY(machine.each(*this, number(), size));
    ROWPOOL_TRY(machine.sort(room, size, 64));
    ROWPOOL_TRY(machine.each(*this, mark_first(), size + 1));
    ROWPOOL_TRY(machine.scan(room, size + 1));
    ROWPOOL_TRY(machine.each(*this, list(), size + 1));
    return machine.each(*this, measure(), counts != nullptr ? size : 0);
  }
};

template <class T>
struct compact_job {
  const T* values;
  index_span mask;
  prefix used;
  T* kept;
  std::int64_t* kept_count;
  passes::scratch room{};

  void arrays(const auto& visit) const {
    visit("values", values, used.capacity);
    visit_indices(visit, "mask", mask);
    visit_optional(visit, "count", used.count);
    visit("kept", kept, used.capacity);
    visit("kept_count", kept_count, 1);
    visit("workspace", room.sums, 1);
  }

  struct mark {};
  ROWPOOL_HOST_DEVICE void pass(mark /*tag*/, std::int64_t i) const {
    room.sums[i] = i < used.size() && mask[i] >= 0 ? 1 : 0;
  }

  struct move {};
  ROWPOOL_HOST_DEVICE void pass(move /*tag*/, std::int64_t i) const {
    if (i == used.capacity) {
      *kept_count = room.sums[i];
    } else if (room.sums[i + 1] != room.sums[i]) {
      kept[room.sums[i]] = values[i];
    }
  }

  status run(const auto& machine) const {
    ROWPOOL_TRY(machine.each(*this, mark(), used.capacity + 1));
    ROWPOOL_TRY(machine.scan(room, used.capacity + 1));
    return machine.each(*this, move(), used.capacity + 1);
  }
};

}  // namespace rowpool::detail::caching
