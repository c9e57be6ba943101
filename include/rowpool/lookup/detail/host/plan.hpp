#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <rowpool/lookup/detail/feature_rules.hpp>
#include <rowpool/lookup/detail/host/row_fetching.hpp>
#include <rowpool/lookup/detail/plan_state.hpp>
#include <rowpool/lookup/detail/row_source.hpp>
#include <rowpool/tables/detail/host/panel.hpp>

namespace rowpool::detail::host {

/// What the `direct_runner` reads of a feature.
struct direct_feature {
  row_addressing addressing;
  std::int64_t out_offset;  ///< In a row of floats, in bytes.
  int number;
  bool is_direct;  ///< Its indices are all that a kernel needs, and a mean is over a bag's length.
  bool is_nearly_direct;  ///< It would be, but for any padding.
  bool is_mean;
  bool takes_weights;
  fetching_rules fetching;
  panel pooled;
};

/// All that a lookup needs to know about a feature.
struct prepared_feature : direct_feature {
  /// `plan_bytes` is the size of all the plan's tables.
  prepared_feature(const kernel_set& kernels, const table_view& rows, const feature& given,
                   int position, double plan_bytes)
      : direct_feature{{address_of(rows.data), static_cast<address>(rows.row_stride),
                        static_cast<std::uint64_t>(rows.rows)},
                       given.column.value_or(0) * std::int64_t{sizeof(float)},
                       position,
                       false,
                       false,
                       given.pooling == pooling::mean,
                       given.weighting != weighting::ignore,
                       {rows, plan_bytes, kernels.processor},
                       {kernels, rows,
                        given.pooling == pooling::max ? reduction::max : reduction::sum}},
        pooling(given.pooling),
        is_mapped(rows.remap.kind != remap_kind::none || given.transform != id_transform::none),
        is_plain(!is_mapped && !keeps_scales(rows.layout, scale_placement::separate)),
        normalized(given.weighting == weighting::normalize),
        table_number(given.table),
        rules(id_rules::of(given)),
        row_bytes(rowpool::row_bytes(rows.layout, rows.width)),
        position_weights(given.position_weights),
        table(rows),
        sequence(kernels, rows, reduction::single),
        copy(kernels, rows, reduction::copy) {
    is_nearly_direct = is_plain && !(is_mean && normalized) && position_weights.empty();
    is_direct = is_nearly_direct && !rules.has_padding;
  }

  [[nodiscard]] reduction reduction_for(bool is_sequence) const {
    if (is_sequence) {
      return reduction::single;
    }
    return pooling == pooling::max ? reduction::max : reduction::sum;
  }

  /// Whether any index from `begin` up to `end` is padding.
  [[nodiscard]] bool pads(const index_span& indices, std::int64_t begin, std::int64_t end) const {
    const auto search = [&]<class Index>(const Index* values) {
      // Without an early exit, so that it vectorizes.
      Index found = 0;
      for (std::int64_t i = begin; i < end; ++i) {
        found |= values[i] == static_cast<Index>(rules.padding) ? 1 : 0;
      }
      return found != 0;
    };
    return rules.has_padding && with_values(indices, search);
  }

  rowpool::pooling pooling;
  bool is_mapped;  ///< Whether a transform or a remapping stands between an index and its row.
  bool is_plain;   ///< An index that is in the table and no padding is all that a kernel needs.
  bool normalized;
  int table_number;
  id_rules rules;
  std::int64_t row_bytes;
  std::span<const float> position_weights;
  table_view table;
  panel sequence;
  panel copy;
};

struct prepared_plan final : plan_state {
  prepared_plan(plan_shape checked, const kernel_set& chosen)
      : plan_state(std::move(checked), host_device), kernels(&chosen) {
    pooled_order.resize(shape.features.size());
    std::iota(pooled_order.begin(), pooled_order.end(), std::size_t{0});
    std::ranges::sort(pooled_order, {},
                      [&](std::size_t f) { return std::pair(shape.features[f].table, f); });
    features.reserve(shape.features.size());
    direct.reserve(shape.features.size());
    prepare(shape.tables);
  }

  /// Has the features read `tables`. Allocates nothing.
  void prepare(std::span<const table_view> tables) {
    double bytes = 0;
    for (const table_view& each : tables) {
      bytes +=
          static_cast<double>(each.rows) * static_cast<double>(row_bytes(each.layout, each.width));
    }
    features.clear();
    for (const feature& each : shape.features) {
      features.emplace_back(*kernels, tables.data()[each.table], each,
                            static_cast<int>(features.size()), bytes);
    }
    direct.clear();
    for (const std::size_t f : pooled_order) {
      direct.push_back(static_cast<const direct_feature&>(features[f]));
    }
    has_remaps = std::ranges::any_of(
        tables, [](const table_view& each) { return each.remap.kind != remap_kind::none; });
    has_position_weights = std::ranges::any_of(
        shape.features, [](const feature& each) { return !each.position_weights.empty(); });
    is_cached = bytes <= static_cast<double>(kernels->processor.l2_bytes);
  }

  [[nodiscard]] std::string describe(std::size_t feature, prefetch_style style) const override {
    const std::int32_t columns = features[feature].pooled.block_columns();
    return concat(columns == 0 ? "portable kernel"
                               : concat(kernels->name, " kernel, ", columns, " columns at a time"),
                  ", ", features[feature].fetching.describe(style));
  }

  const kernel_set* kernels;
  std::vector<prepared_feature> features;
  /// By table, so that features that share one find its hot rows in the cache.
  std::vector<std::size_t> pooled_order;
  std::vector<direct_feature> direct;  ///< In that order, and close together.
  bool has_remaps = false;
  bool has_position_weights = false;
  bool is_cached = false;  ///< Whether all the tables fit in the L2 cache.
};

}  // namespace rowpool::detail::host
