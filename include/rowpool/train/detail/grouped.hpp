#pragma once

// A request's indices, grouped by row, as the kernels of every back end read them.

#include <cstddef>
#include <cstdint>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/bag_source.hpp>
#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/train/optimizer.hpp>

namespace rowpool::detail::train {

/// Numbers the rows of all tables. Frozen tables come last, and so sort after the rows to update.
using key = std::uint64_t;

/// Above every row in the bits that are sorted. A pruned index counts in a mean.
inline constexpr key ignored_key = ~key{0};
inline constexpr key pruned_key = ignored_key - 1;

struct table_entry {
  table_view weights;
  float* state;
  std::int64_t state_stride;
  key first_key;
  std::int64_t first_row;    ///< In a sparse gradient.
  std::int64_t first_value;  ///< In a dense gradient.
  std::int64_t number;       ///< In the caller's order.
  const std::int64_t* ids;   ///< Of the rows that a cache's slots hold; null for a whole table.
  std::uint64_t* changed;    ///< A bit for each row, if the table tracks its changes.
};

struct feature_entry {
  std::int32_t table;
  rowpool::pooling pooling;
  bool weighted;
  bool normalized;
  bool may_skip;  ///< Whether some indices may not count in a mean.
  id_rules rules;
};

/// One index of a pooled request: it adds its bag's gradient, times `coefficient`, to its row's.
struct occurrence {
  std::int32_t bag;
  float coefficient;
};

struct bag_entry {
  const std::byte* gradient;
  std::int32_t begin;
  std::int32_t end;
  std::int32_t feature;
  float factor;  ///< Of a mean, or 1.
};

inline constexpr std::uint64_t no_entry = ~std::uint64_t{0};

/// What is known only once the data has been read.
struct progress {
  bool proceeds;      ///< The call in hand. As the first member, it costs a kernel no address.
  std::int64_t rows;  ///< The distinct rows to update. A GPU counts them only to list them.
  std::int64_t first_entry;  ///< Of a sparse gradient that they are being added to.
  training_step now;
  bool refused;  ///< By the grouping.
  /// Whether that call's quick scan met a large value, and the first entry that its full check
  /// then refused. Both are cleared as the call begins.
  bool suspect = false;
  std::uint64_t first_bad_entry = no_entry;
  std::uint32_t finished_blocks = 0;  ///< Of that check, on a GPU.
};

enum class gradient_kind : std::uint8_t { pooled, by_position, dense };

/// Rows up to this wide are worked on in a team's own memory, and wider ones in `wide_rows`.
inline constexpr std::int64_t narrow_width = 512;

/// A distinct row, and its occurrences among the sorted positions.
struct sorted_row {
  train::key key;
  std::int32_t begin;
  std::int32_t end;
};

/// A position is an index's place in the request, with the spans of its features end to end.
struct grouped {
  const table_entry* tables;  ///< In the order of their keys.
  const feature_entry* features;
  std::int32_t table_count;
  std::int32_t key_bits;
  key trained_keys;
  key all_keys;
  std::int64_t widest;
  std::int64_t dense_size;

  gradient_kind kind;
  bool has_weights;  ///< Whether the request has any.
  row_format gradient_format;
  const std::byte* gradient;
  std::int64_t gradient_stride;

  std::int32_t positions;
  std::int32_t bag_count;  ///< Some may be unused, and then are empty.
  train::progress* progress;
  key* keys;                ///< By position,
  occurrence* occurrences;  ///< as are these.
  bag_entry* bags;
  key* sorted_keys;
  std::int32_t* sorted_positions;  ///< Ascending among equal keys.
  /// On the host, where each distinct row starts among the sorted, and one more. A GPU needs no
  /// such list, and if asked to number the rows puts each one's number here, at its first
  /// occurrence.
  std::int32_t* starts;
  key* spare_keys;         ///< Scratch, with a few more than there are positions.
  float* chunk_sums;       ///< A row for each place of `hot_chunks`.
  std::uint32_t* winners;  ///< A bit for each position and column, if any feature is a max.
  float* wide_rows;        ///< Two rows for each of `wide_teams`.
  std::int32_t wide_teams;

  [[nodiscard]] ROWPOOL_HOST_DEVICE const table_entry& table_of(key row) const {
    return tables[last_at_most(table_count, static_cast<std::int64_t>(row), [&](std::int64_t t) {
      return static_cast<std::int64_t>(tables[t].first_key);
    })];
  }

  /// A GPU keeps keys in 32 bits where they fit, since it then sorts a third fewer bytes.
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool has_narrow_keys() const { return key_bits < 32; }

  /// An entry of `keys` or `sorted_keys`.
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): only on the host could it be.
  [[nodiscard]] ROWPOOL_HOST_DEVICE key key_in(const key* array, std::int64_t i) const {
#if defined(__CUDA_ARCH__)
    if (has_narrow_keys()) {
      return static_cast<key>(std::int64_t{reinterpret_cast<const std::int32_t*>(array)[i]});
    }
#endif
    return array[i];
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE key key_at(std::int64_t position) const {
    return key_in(keys, position);
  }

  ROWPOOL_HOST_DEVICE void set_key(std::int64_t position, key row) const {
#if defined(__CUDA_ARCH__)
    if (has_narrow_keys()) {
      reinterpret_cast<std::uint32_t*>(keys)[position] = static_cast<std::uint32_t>(row);
      return;
    }
#endif
    keys[position] = row;
  }

  /// On the host. A dense gradient has every row.
  [[nodiscard]] key row_key(std::int64_t number) const {
    return kind == gradient_kind::dense ? static_cast<key>(number) : sorted_keys[starts[number]];
  }

  [[nodiscard]] sorted_row row_at(std::int64_t number) const {
    return kind == gradient_kind::dense
               ? sorted_row{row_key(number), 0, 1}
               : sorted_row{row_key(number), starts[number], starts[number + 1]};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::uint32_t* winners_of(std::int64_t position) const {
    return winners + position * ((widest + 31) >> 5);
  }

  /// The floats of a row of `chunk_sums`, which a GPU moves four at a time.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t chunk_stride() const { return (widest + 3) & ~3; }
};

/// Whether a later row of a max takes a column from the best so far. A tie or a second NaN does
/// not.
ROWPOOL_HOST_DEVICE inline bool takes_lead(float value, float best) {
  return value > best || (is_nan(value) && !is_nan(best));
}

/// `limit` is 0 if gradients are not clipped.
ROWPOOL_HOST_DEVICE inline float clipped(float gradient, float limit) {
  return limit > 0 ? clamp(gradient, -limit, limit) : gradient;
}

/// The part of the output's gradient that one position passes to its row.
struct contribution {
  const std::byte* gradient;
  const std::uint32_t* winners;  ///< Null if every column takes part.
  float coefficient;

  ROWPOOL_HOST_DEVICE static contribution at(const grouped& all, std::int32_t position) {
    if (all.kind != gradient_kind::pooled) {
      return {all.gradient + position * all.gradient_stride, nullptr, 1};
    }
    const occurrence own = all.occurrences[position];
    const bag_entry& bag = all.bags[own.bag];
    const bool is_max = all.winners != nullptr && all.features[bag.feature].pooling == pooling::max;
    return {bag.gradient, is_max ? all.winners_of(position) : nullptr, own.coefficient};
  }

  /// One column's gradient, clipped, and 0 where the row lost a maximum. It lacks the coefficient.
  [[nodiscard]] ROWPOOL_HOST_DEVICE float masked(float value, std::int64_t column,
                                                 float limit) const {
    const bool wins = winners == nullptr || (winners[column >> 5] >> (column & 31) & 1U) != 0;
    return !wins ? 0 : clipped(value, limit);
  }
};

/// The sorted occurrences `begin` to `end` of a row that starts at `row_start`.
struct chunk {
  std::int32_t row_start;
  std::int32_t begin;
  std::int32_t end;
};

/// A row with more than `Least` occurrences is hot: it is summed ahead of the others, a chunk at a
/// time. Each window of `chunk_rows` positions has places for the sums of the chunks that start in
/// it: one for a later chunk of some row, and then one for a first chunk in each `Least` positions.
template <int Least>
struct hot_chunks {
  static_assert(chunk_rows % Least == 0);
  static constexpr int least = Least;
  static constexpr int window_places = 1 + chunk_rows / Least;

  ROWPOOL_HOST_DEVICE static std::int64_t places(std::int64_t positions) {
    return window_places * ceil_div(positions, chunk_rows);
  }

  ROWPOOL_HOST_DEVICE static bool is_for_first(std::int32_t place) {
    return place % window_places != 0;
  }

  /// The earliest that the chunk of a place can start.
  ROWPOOL_HOST_DEVICE static std::int32_t start_of(std::int32_t place) {
    return place / window_places * chunk_rows +
           (is_for_first(place) ? (place % window_places - 1) * Least : 0);
  }

  /// The sorted position whose row may have a chunk at a place.
  ROWPOOL_HOST_DEVICE static std::int32_t owner_of(std::int32_t place) {
    return start_of(place) + (is_for_first(place) ? Least - 1 : 0);
  }

  /// That chunk, if the row runs from `start` to `end`; or none, whose `begin` is its `end`.
  ROWPOOL_HOST_DEVICE static chunk at(std::int32_t place, std::int32_t start, std::int32_t end) {
    const bool first = is_for_first(place);
    const std::int32_t from = start_of(place);
    const std::int32_t begin = first ? start : from + start % chunk_rows;
    if (end - start <= Least || begin < from || begin >= end || (begin == start) != first) {
      return {};
    }
    return {start, begin, end - begin > chunk_rows ? begin + chunk_rows : end};
  }

  ROWPOOL_HOST_DEVICE static float* sum_of(const grouped& all, std::int32_t row_start,
                                           std::int32_t begin) {
    const std::int32_t place = begin / chunk_rows * window_places +
                               (begin == row_start ? 1 + begin % chunk_rows / Least : 0);
    return all.chunk_sums + place * all.chunk_stride();
  }
};

/// One of the host's threads sums a single chunk as quickly where it updates the row.
using host_chunks = hot_chunks<chunk_rows>;

/// On a GPU, blocks sum the gradient of a hot row, and a warp that of any other.
using device_chunks = hot_chunks<64>;

}  // namespace rowpool::detail::train
