#pragma once

// The one place that knows which stored row an index reads.

#include <cstdint>

#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/core/detail/xxhash.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/formats/remap.hpp>
#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/feature.hpp>

namespace rowpool::detail {

/// What a feature does with an index before its table sees it.
struct id_rules {
  std::int64_t padding = pruned;
  bool has_padding = false;
  id_transform transform = id_transform::none;

  static id_rules of(const feature& given) {
    return {given.padding_index.value_or(pruned), given.padding_index.has_value(), given.transform};
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool is_padding(std::int64_t index) const {
    return has_padding && index == padding;
  }

  /// The id among so many that an index names. If there are none, it stays as it is.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t id_among(std::int64_t ids,
                                                          std::int64_t index) const {
    if (transform == id_transform::none || ids == 0) {
      return index;
    }
    const auto value = static_cast<std::uint64_t>(index);
    return static_cast<std::int64_t>(
        (transform == id_transform::hash ? xxh64::of_word(value) : value) %
        static_cast<std::uint64_t>(ids));
  }

  /// An index below this is its own row, unless it is padding.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t direct_ids(const table_view& table) const {
    return table.remap.kind == remap_kind::none && transform == id_transform::none ? table.rows : 0;
  }
};

ROWPOOL_HOST_DEVICE inline bool skips_unknown(const row_remap& remap) {
  return remap.kind == remap_kind::keys && remap.unknown == unknown_id::skip;
}

/// Whether a mean's divisor can be less than its bag's length.
ROWPOOL_HOST_DEVICE inline bool may_skip(const table_view& table, const id_rules& rules) {
  return rules.has_padding || skips_unknown(table.remap);
}

ROWPOOL_HOST_DEVICE inline bool counts_in_mean(const table_view& table, const id_rules& rules,
                                               std::int64_t index) {
  return !rules.is_padding(index) &&
         !(skips_unknown(table.remap) && key_buckets(table.remap).row_of(index) == pruned);
}

struct resolved_index {
  std::int64_t row;  ///< A stored row, or `pruned`.
  fault_kind fault;
  std::int64_t bad_value;
};

/// Checks an index, transforms and remaps it, and checks the result.
ROWPOOL_HOST_DEVICE inline resolved_index resolve_index(const table_view& table,
                                                        const id_rules& rules, std::int64_t index,
                                                        bounds_policy policy) {
  const bool is_keyed = table.remap.kind == remap_kind::keys;
  resolved_index found{pruned, fault_kind::none, 0};
  std::int64_t id = rules.id_among(table.ids(), index);
  if (rules.is_padding(index) || (id == pruned && !is_keyed)) {
    return found;
  }
  if (!is_keyed && !is_below(id, table.ids())) {
    found = {pruned, fault_kind::bad_index, index};
    if (!reads_row_zero(policy) || table.ids() == 0) {
      return found;
    }
    id = 0;
  }
  found.row = remapped_row(table.remap, id);
  if (found.row == pruned && is_keyed) {
    found.row = row_of_unknown(table.remap, index);
    if (table.remap.unknown == unknown_id::fault) {
      found = {found.row, fault_kind::unknown_id, index};
    }
  }
  if (found.row != pruned && !is_below(found.row, table.rows)) {
    if (found.fault == fault_kind::none) {
      found.fault = fault_kind::bad_remap;
      found.bad_value = found.row;
    }
    found.row = reads_row_zero(policy) && table.rows > 0 ? 0 : pruned;
  }
  return found;
}

/// What is wrong with an index, if anything.
ROWPOOL_HOST_DEVICE inline fault_record index_fault(const table_view& table, const id_rules& rules,
                                                    std::int64_t index, int feature,
                                                    std::int64_t bag, std::int64_t position) {
  const resolved_index found = resolve_index(table, rules, index, bounds_policy::fatal);
  if (found.fault == fault_kind::none) {
    return {};
  }
  const std::int64_t limit = found.fault == fault_kind::bad_index ? table.ids() : table.rows;
  return {found.fault, feature, bag, position, found.bad_value, limit};
}

}  // namespace rowpool::detail
