#pragma once

// How a lookup prefetches a table's rows, from their size, the table's and the processor's caches.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include <rowpool/formats/table_view.hpp>
#include <rowpool/lookup/detail/prefetch_style.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

struct row_fetching {
  std::int16_t ahead = 0;       ///< In rows.
  std::int16_t head_bytes = 0;  ///< Of each of a feature's first rows, before its turn.
  bool bursts = false;
};

class fetching_rules {
 public:
  /// `plan_bytes` is the size of all the plan's tables.
  fetching_rules(const table_view& table, double plan_bytes, const processor& runs_on) {
    const std::int64_t bytes = row_bytes(table.layout, table.width);
    const int bits = bits_per_value(table.layout.format);
    const auto l2_bytes = static_cast<double>(runs_on.l2_bytes);
    if (plan_bytes <= l2_bytes) {
      warm_after_ = 0;
    } else if (static_cast<double>(table.rows) * static_cast<double>(bytes) <= l2_bytes / 2) {
      warm_after_ = 4 * table.rows;
    }
    const std::int32_t ahead = lookahead_for(bytes, bits);
    const bool bursts = runs_on.bursts && gains_by_bursts(table.width, bits, plan_bytes);
    const auto with = [&](std::int32_t rows, bool in_bursts) {
      return row_fetching{static_cast<std::int16_t>(std::min(rows, max_lookahead)),
                          static_cast<std::int16_t>(std::min(to_size(bytes), max_head_bytes)),
                          in_bursts};
    };
    by_style_ = {with(ahead, bursts),     row_fetching{},     with(ahead / 2, bursts),
                 with(2 * ahead, bursts), with(ahead, false), with(ahead, true)};
  }

  /// For a feature that reads so many rows. Prefetching only slows down those in the cache.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE row_fetching of(prefetch_style style,
                                                      std::int64_t rows) const {
    const bool always = style == prefetch_style::nearer || style == prefetch_style::further;
    return rows < warm_after_ || always ? by_style_[static_cast<std::size_t>(style)]
                                        : row_fetching{};
  }

  [[nodiscard]] std::string describe(prefetch_style style) const {
    const row_fetching own = of(style, 0);
    return own.ahead == 0 ? "no prefetch"
                          : concat("prefetch ", int{own.ahead}, " rows ahead",
                                   own.bursts ? " and in bursts" : "");
  }

 private:
  std::int64_t warm_after_ = int64_max;  ///< The reads that bring most of the table into the cache.
  std::array<row_fetching, prefetch_style_names.size()> by_style_;
};

}  // namespace rowpool::detail::host
