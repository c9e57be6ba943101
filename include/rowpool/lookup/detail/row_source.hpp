#pragma once

// The one place that knows which stored row an index reads.

#include <cstdint>

#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/formats/detail/remapped_row.hpp>
#include <rowpool/formats/remap.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

struct resolved_index {
  std::int64_t row;  ///< A stored row, or `pruned`.
  fault_kind fault;
  std::int64_t bad_value;
};

ROWPOOL_HOST_DEVICE inline bool is_below(std::int64_t value, std::int64_t limit) {
  return static_cast<std::uint64_t>(value) < static_cast<std::uint64_t>(limit);
}

/// Checks an index, remaps it and checks the result. The caller has dealt with a padding index.
ROWPOOL_HOST_DEVICE inline resolved_index resolve_index(const table_view& table, std::int64_t index,
                                                        bounds_policy policy) {
  resolved_index found{pruned, fault_kind::none, 0};
  if (index == pruned) {
    return found;
  }
  if (!is_below(index, table.ids())) {
    found = {pruned, fault_kind::bad_index, index};
    if (!reads_row_zero(policy) || table.ids() == 0) {
      return found;
    }
    index = 0;
  }
  found.row = remapped_row(table.remap, index);
  if (found.row != pruned && !is_below(found.row, table.rows)) {
    if (found.fault == fault_kind::none) {
      found.fault = fault_kind::bad_remap;
      found.bad_value = found.row;
    }
    found.row = reads_row_zero(policy) && table.rows > 0 ? 0 : pruned;
  }
  return found;
}

/// What is wrong with an index, if anything. `padding` is `pruned` for a feature that has none.
ROWPOOL_HOST_DEVICE inline fault_record index_fault(const table_view& table, std::int64_t padding,
                                                    std::int64_t index, int feature,
                                                    std::int64_t bag, std::int64_t position) {
  const resolved_index found =
      resolve_index(table, index == padding ? pruned : index, bounds_policy::fatal);
  if (found.fault == fault_kind::none) {
    return {};
  }
  const std::int64_t limit = found.fault == fault_kind::bad_remap ? table.rows : table.ids();
  return {found.fault, feature, bag, position, found.bad_value, limit};
}

}  // namespace rowpool::detail
