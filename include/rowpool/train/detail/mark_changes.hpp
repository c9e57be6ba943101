#pragma once

#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/detail/atomics.hpp>
#include <rowpool/train/detail/grouped.hpp>

namespace rowpool::detail::train {

/// After an update, sets the bit of each of its rows in the tables that track their changes. An
/// item is `span` of the sorted keys, or of a dense gradient's rows.
struct mark_changes : for_items {
  grouped all;
  std::int64_t keys;
  std::int64_t span;

  /// A thread of the host takes many keys, since it then needs almost no atomics.
  static mark_changes of(const grouped& all, bool on_host) {
    const std::int64_t keys = all.kind == gradient_kind::dense
                                  ? static_cast<std::int64_t>(all.trained_keys)
                                  : all.positions;
    const std::int64_t span = on_host ? 4096 : 1;
    return {{ceil_div(keys, span), 8 * span}, all, keys, span};
  }

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t item) const {
    const std::int64_t end = all.progress->proceeds ? clamp((item + 1) * span, 0, keys) : 0;
    std::int64_t i = item * span;
    const key before = i > 0 && i < end ? key_at(i - 1) : ignored_key;
    while (i < end && key_at(i) == before) {
      ++i;
    }
    while (i < end && key_at(i) < all.trained_keys) {
      i = mark_table(all.table_of(key_at(i)), i, end);
    }
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE key key_at(std::int64_t i) const {
    return all.kind == gradient_kind::dense ? static_cast<key>(i) : all.key_in(all.sorted_keys, i);
  }

  /// Marks the keys from `first` on that are one table's, and returns where they end. Only their
  /// first and last words can be another item's too.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t mark_table(const table_entry& table,
                                                            std::int64_t first,
                                                            std::int64_t end) const {
    const key start = table.first_key;
    const auto last_key = static_cast<std::int64_t>(start) + table.weights.rows - 1;
    end = first + 1 + last_at_most(end - first, last_key, [&](std::int64_t i) {
            return static_cast<std::int64_t>(key_at(first + i) & static_cast<key>(int64_max));
          });
    std::uint64_t* words = table.changed;
    const key first_word = (key_at(first) - start) / 64;
    const key last_word = (key_at(end - 1) - start) / 64;
    for (std::int64_t i = first; words != nullptr && i < end; ++i) {
      const key row = key_at(i) - start;
      if (const std::uint64_t bit = std::uint64_t{1} << row % 64;
          row / 64 == first_word || row / 64 == last_word) [[unlikely]] {
        set_atomically(words[row / 64], bit);
      } else {
        words[row / 64] |= bit;
      }
    }
    return end;
  }
};

}  // namespace rowpool::detail::train
