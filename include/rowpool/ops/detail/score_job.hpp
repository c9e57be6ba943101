#pragma once

// Scoring, as back ends receive it. The offsets have been checked by then.

#include <cstddef>
#include <cstdint>

#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/ops/detail/best_lists.hpp>

namespace rowpool::ops::detail {

/// How many places a scan of a whole table visits: its ids, or the slots of its map.
ROWPOOL_HOST_DEVICE inline std::int64_t places_of(const table_view& table) {
  const row_remap& remap = table.remap;
  switch (remap.kind) {
    case remap_kind::hash: return remap.entries.size() / 2;
    case remap_kind::keys:
      return ((remap.entries.size() >> 3) - remap.rule_lines) * key_bucket<>::slots;
    default: return table.ids();
  }
}

/// Returns false if the place is empty.
ROWPOOL_HOST_DEVICE inline bool id_at(const table_view& table, std::int64_t place,
                                      std::int64_t& id) {
  const row_remap& remap = table.remap;
  if (remap.kind == remap_kind::keys) {
    const key_bucket<> bucket =
        key_buckets(remap).at(static_cast<std::uint32_t>(place / key_bucket<>::slots));
    const auto slot = static_cast<int>(place % key_bucket<>::slots);
    id = bucket.first[slot];
    return bucket.row(slot) >= 0;
  }
  id = remap.kind == remap_kind::hash ? remap.entries[2 * place] : place;
  return is_below(id, table.ids());
}

struct place_range {
  std::int64_t first;
  std::int64_t end;
};

/// What a kernel needs. Each query's candidates are cut into `slices`, which are the units of work.
struct scoring {
  tensor_view<const float, 2> queries;
  index_span ids;
  index_span offsets;  ///< Empty for a whole table.
  float* scores;       ///< Null if the best are kept instead.
  best_lists best;
  exclusions excluded;
  int feature;
  fault_record* first_fault;
  std::int64_t slices = 1;

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool is_whole_table() const { return offsets.empty(); }

  /// Positions in `ids`, or places of the table.
  [[nodiscard]] ROWPOOL_HOST_DEVICE place_range slice_of(const table_view& table,
                                                         std::int64_t query,
                                                         std::int64_t slice) const {
    const std::int64_t first = is_whole_table() ? 0 : offsets[query];
    const std::int64_t end = is_whole_table() ? places_of(table) : offsets[query + 1];
    const std::int64_t each = round_up(ceil_div(end - first, slices), 32);
    return {clamp(first + slice * each, first, end), clamp(first + (slice + 1) * each, first, end)};
  }
};

/// A back end chooses `work.slices`, so that there are at most `spare_lists` more lists than
/// queries.
struct score_job {
  const plan_state& plan;
  scoring work;
  std::int64_t spare_lists;
  std::byte* version;  ///< Room for a live plan's features on a GPU.
};

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, score_job& job);

}  // namespace rowpool::ops::detail
