#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/tables/detail/host/panel.hpp>

namespace rowpool::detail::host {

/// All that a lookup needs to know about a feature, in one place.
struct prepared_feature {
  prepared_feature(const kernel_set& kernels, const table_view& rows, const feature& given,
                   int position)
      : number(position),
        table_number(given.table),
        pooling(given.pooling),
        normalized(given.weighting == weighting::normalize),
        has_padding(given.padding_index.has_value()),
        padding(given.padding_index.value_or(pruned)),
        row_bytes(rowpool::row_bytes(rows.layout, rows.width)),
        table(rows),
        pooled(kernels, rows, reduction_for(false), 0),
        sequence(kernels, rows, reduction_for(true), 0) {}

  [[nodiscard]] reduction reduction_for(bool is_sequence) const {
    if (is_sequence) {
      return reduction::single;
    }
    return pooling == pooling::max ? reduction::max : reduction::sum;
  }

  [[nodiscard]] bool separate_scales() const { return pooled.decoding().separate_scales; }
  [[nodiscard]] bool is_padding(std::int64_t index) const {
    return has_padding && index == padding;
  }

  int number;
  int table_number;
  rowpool::pooling pooling;
  bool normalized;
  bool has_padding;
  std::int64_t padding;
  std::int64_t row_bytes;
  table_view table;
  /// The first panel. Rows wide enough to have more can afford to choose those as they go.
  panel pooled;
  panel sequence;
};

struct prepared_plan final : plan_state {
  prepared_plan(plan_shape checked, const kernel_set& chosen)
      : plan_state(std::move(checked), host_device), kernels(&chosen) {
    features.reserve(shape.features.size());
    for (const feature& each : shape.features) {
      const table_view& table = shape.tables[static_cast<std::size_t>(each.table)];
      features.emplace_back(chosen, table, each, static_cast<int>(features.size()));
    }
    pooled_order.resize(features.size());
    std::iota(pooled_order.begin(), pooled_order.end(), std::size_t{0});
    std::ranges::sort(pooled_order, {}, [&](std::size_t f) {
      return std::tuple(features[f].row_bytes, shape.features[f].table, f);
    });
  }

  [[nodiscard]] std::string describe(std::size_t feature) const override {
    const panel& first = features[feature].pooled;
    return concat(first.block_columns() == 0 ? "portable kernel"
                                             : concat(kernels->name, " kernel, ",
                                                      first.block_columns(), " columns at a time"),
                  ", prefetching ", first.decoding().lookahead, " rows ahead");
  }

  const kernel_set* kernels;
  std::vector<prepared_feature> features;
  /// By row size, since a kernel prefetches the next feature's rows as if they were its own; then
  /// by table, so that features that share one find its hot rows in the cache.
  std::vector<std::size_t> pooled_order;
};

}  // namespace rowpool::detail::host
