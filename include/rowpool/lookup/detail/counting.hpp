#pragma once

// Counting is a step of its own after a lookup, so that the kernels know nothing of it.

#include <cstdint>

#include <rowpool/core/detail/atomics.hpp>
#include <rowpool/lookup/counters.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail {

ROWPOOL_HOST_DEVICE inline void add_atomically(feature_counters& total,
                                               const feature_counters& own) {
  add_atomically(total.bags, own.bags);
  add_atomically(total.lookups, own.lookups);
  add_atomically(total.bad, own.bad);
  add_atomically(total.pruned, own.pruned);
  add_atomically(total.missed, own.missed);
}

/// Counts every `step`th index from `first` up to `end`.
ROWPOOL_HOST_DEVICE inline feature_counters count_indices(const table_view& table,
                                                          const id_rules& rules,
                                                          const index_span& indices,
                                                          std::int64_t first, std::int64_t end,
                                                          std::int64_t step = 1) {
  feature_counters found;
  for (std::int64_t i = first; i < end; i += step) {
    const std::int64_t index = indices[i];
    ++found.lookups;
    if (!rules.is_padding(index) || index == pruned) {
      const resolved_index row = resolve_index(table, rules, index, bounds_policy::skip);
      found.bad += row.fault != fault_kind::none ? 1 : 0;
      found.pruned += row.fault == fault_kind::none && row.row == pruned ? 1 : 0;
    }
  }
  return found;
}

}  // namespace rowpool::detail
