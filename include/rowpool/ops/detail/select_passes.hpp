#pragma once

// Chooses segments: what the permutes and the index selects all are.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/sort_passes.hpp>
#include <rowpool/ops/detail/scan_passes.hpp>

namespace rowpool::ops::detail {

/// The same `chosen` of `choices` segments, in each of some groups.
struct selection {
  index_span chosen;
  std::int64_t choices;
  std::int64_t groups;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t size() const { return groups * chosen.size(); }
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t source_of(std::int64_t i) const {
    return groups == 1 ? chosen[i] : i / chosen.size() * choices + chosen[i % chosen.size()];
  }
};

/// The total of each row of lengths, or of each of its 2^`part_shift` parts.
struct total_lengths : for_teams {
  static constexpr bool joins = true;

  index_span lengths;
  std::int64_t columns;
  std::int64_t* totals;
  int part_shift = 0;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    const std::int64_t first = item * columns >> part_shift;
    const std::int64_t count = ((item + 1) * columns >> part_shift) - first;
    const std::int64_t total = with_values(
        lengths, [&](const auto* all) { return team_sum<std::int64_t, Team>(all + first, count); });
    if (Team::lane() == 0) {
      totals[item] = total;
    }
  }
};

struct sum_chosen : for_sums {
  selection picks;
  index_span lengths;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t i) const {
    return lengths[picks.source_of(i)];
  }
};

struct write_lengths : for_items {
  static constexpr bool joins = true;

  const std::int64_t* offsets;
  mutable_index_span out;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const {
    out.set(i, offsets[i + 1] - offsets[i]);
  }
};

struct copy_chosen_rows : for_rows {
  index_span chosen;
  const std::byte* from;
  std::byte* to;

  ROWPOOL_HOST_DEVICE void piece(std::int64_t row, std::int64_t first, std::int64_t count) const {
    copy_piece(to + row * width + first, from + chosen[row] * width + first, count);
  }
};

struct copy_chosen : for_segments {
  selection picks;
  const std::int64_t* in_offsets;
  const std::int64_t* out_offsets;
  std::int64_t row_bytes;
  const std::byte* from;
  std::byte* to;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t i) const {
    return out_offsets[i] * row_bytes;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE const std::byte* source(std::int64_t i) const {
    return from + in_offsets[picks.source_of(i)] * row_bytes;
  }
  ROWPOOL_HOST_DEVICE void piece(std::int64_t i, std::int64_t first, std::int64_t count) const {
    copy_piece(to + start(i) + first, source(i) + first, count);
  }

  /// Finds and asks for a tile of sources at once, so that no copy waits for its own. Short
  /// segments all get the same stores, so as not to branch on their lengths. The next write over
  /// the excess.
  void pieces(std::int64_t first, std::int64_t count) const {
    constexpr std::int64_t tile = 64;
    constexpr std::int64_t short_bytes = 160;
    const std::byte* sources[tile];
    // Beyond the cache, reading the excess costs more than the branch.
    const std::int64_t from_bytes = in_offsets[picks.groups * picks.choices] * row_bytes;
    const std::byte* cached_end = from + (from_bytes <= 4 << 20 ? from_bytes : 0);
    const std::int64_t last = first + count;
    for (std::int64_t i =
             last_at_most(segments, first, [&](std::int64_t each) { return start(each); });
         first < last; i += tile) {
      const std::int64_t size = std::min(tile, segments - i);
      for (std::int64_t k = 0; k < size; ++k) {
        sources[k] = source(i + k);
        prefetch_piece(sources[k], 0, 128);
      }
      for (std::int64_t k = 0; k < size && first < last; ++k) {
        const std::int64_t end = std::min(start(i + k + 1), last);
        const std::byte* own = sources[k] + (first - start(i + k));
        if (end - first <= short_bytes && std::min(last - first, cached_end - own) >= short_bytes) {
          for_steps(short_bytes, [&](std::int64_t at) { copy_step(to + first + at, own + at); });
        } else {
          copy_piece(to + first, own, end - first);
        }
        first = end;
      }
    }
  }
};

/// The positions that had one key, in order.
struct occurrences {
  const std::int64_t* positions;
  std::int64_t count;

  ROWPOOL_HOST_DEVICE static std::int64_t keys_below(const std::uint64_t* sorted, std::int64_t size,
                                                     std::int64_t key) {
    return last_at_most(size + 1, key, [&](std::int64_t i) {
      return static_cast<std::int64_t>(sorted[i - 1]) + 1;
    });
  }

  ROWPOOL_HOST_DEVICE static occurrences of(const sort_arrays& room, std::int64_t size,
                                            std::int64_t key) {
    const std::int64_t first = keys_below(room.sorted_keys, size, key);
    std::int64_t end = first;
    while (end < size && room.sorted_keys[end] == static_cast<std::uint64_t>(key)) {
      ++end;
    }
    return {room.sorted_positions + first, end - first};
  }
};

/// Each source segment sums its copies, in order. A last segment has the rows after all others.
struct sum_copies : for_segments {
  selection picks;
  sort_arrays sorted;
  const std::int64_t* in_offsets;
  const std::int64_t* out_offsets;
  element_type type;
  std::int64_t row_bytes;
  const std::byte* gradient;
  std::byte* to;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t i) const {
    return i < segments ? in_offsets[i] * row_bytes : most;
  }
  ROWPOOL_HOST_DEVICE void piece(std::int64_t i, std::int64_t first, std::int64_t count) const {
    const bool is_source = i + 1 < segments;
    const std::int64_t group = is_source ? i / picks.choices : 0;
    const occurrences copies =
        is_source ? occurrences::of(sorted, picks.chosen.size(), i - group * picks.choices)
                  : occurrences{};
    sum_pieces(type, to + start(i) + first, count, copies.count, [&](std::int64_t copy) {
      return gradient +
             out_offsets[group * picks.chosen.size() + copies.positions[copy]] * row_bytes + first;
    });
  }
};

/// Entries that repeat write one place, and so leave another unwritten.
struct scatter_positions : for_items {
  index_span permute;
  mutable_index_span out;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const { out.set(permute[i], i); }
};

struct check_inverse : for_items {
  index_span inverse;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const { return inverse[i] < 0; }
  [[nodiscard]] bool any_bad(std::int64_t first, std::int64_t end) const {
    return any_above(inverse, first, end, int64_max);
  }
  ROWPOOL_HOST_DEVICE static fault_record fault(std::int64_t i) {
    return {fault_kind::missing_entry, static_cast<std::int32_t>(operand::permute), 0, 0, i};
  }
};

/// Each output segment is as long as the input segment that it is.
struct check_expansion : for_items {
  index_span permute;
  index_span in_offsets;
  index_span out_offsets;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t end_of(std::int64_t i) const {
    return wrapping_sum(out_offsets[i], in_offsets[permute[i] + 1] - in_offsets[permute[i]]);
  }
  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return out_offsets[i + 1] != end_of(i);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return bad_entry(operand::out_offsets, i + 1, out_offsets[i + 1], end_of(i), end_of(i));
  }
};

}  // namespace rowpool::ops::detail
