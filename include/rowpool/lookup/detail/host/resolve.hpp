#pragma once

// Lists the stored rows of indices that a kernel cannot take as they are: transformed, remapped,
// padded, pruned or bad ones, and those whose rows are patched or keep their scales apart.

#include <array>
#include <cstdint>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::host {

/// A remapping is as large and as randomly read as its table.
inline void prefetch_remap(const row_remap& remap, const index_span& indices) {
  if (remap.kind == remap_kind::keys) {
    const key_buckets<> buckets(remap.entries);
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      prefetch(address_of(buckets.home_of(indices[i]).first));
    }
    return;
  }
  const address first = address_of(remap.entries.data());
  const auto entry_bytes = static_cast<address>(remap.entries.element_bytes());
  for (std::int64_t i = 0; remap.kind != remap_kind::none && i < indices.size(); ++i) {
    const std::int64_t entry =
        remap.kind == remap_kind::array ? indices[i] : 2 * home_slot(remap.entries, indices[i]);
    prefetch(first + static_cast<address>(entry) * entry_bytes);
  }
}

/// Calls `use(values, row_of)`, with the indices' type and their way to a row chosen outside
/// its loop. `row_of(index)` is a row, `pruned`, or for a fault any other value.
template <class Use>
ROWPOOL_ALWAYS_INLINE void with_rows_of(const prepared_feature& feature, const index_span& indices,
                                        const Use& use) {
  const table_view& table = feature.table;
  const std::int64_t of_unknown = table.remap.unknown == unknown_id::fault ? int64_max
                                  : table.remap.unknown == unknown_id::default_row
                                      ? std::int64_t{table.remap.default_row}
                                      : pruned;
  const auto keyed = [buckets = key_buckets<>(table.remap.entries), of_unknown](std::int64_t index)
                         ROWPOOL_INLINE_LAMBDA {
                           const std::int64_t row = buckets.row_of(index);
                           return row != pruned ? row : of_unknown;
                         };
  const auto remapped = [remap = table.remap](std::int64_t index) ROWPOOL_INLINE_LAMBDA {
    if (!is_below(index, remap.ids)) [[unlikely]] {
      return index == pruned ? pruned : int64_max;
    }
    return remap.kind == remap_kind::array ? remap.entries[index] : remapped_row(remap, index);
  };
  const auto transformed = [&, rules = feature.rules, ids = table.ids()](std::int64_t index) {
    const std::int64_t id = rules.id_among(ids, index);
    return table.remap.kind == remap_kind::none ? id : remapped(id);
  };
  with_values(indices, [&](const auto* values) {
    if (!feature.is_mapped) {
      use(values, [](std::int64_t index) { return index; });
    } else if (table.remap.kind == remap_kind::keys) {
      use(values, keyed);
    } else if (feature.rules.transform != id_transform::none) {
      use(values, transformed);
    } else {
      use(values, remapped);
    }
  });
}

/// Prefetches the first `bytes` of the rows of the indices from `first` up to `last`.
inline void prefetch_rows(const prepared_feature& feature, const index_span& indices,
                          std::int64_t first, std::int64_t last, std::size_t bytes) {
  const table_view& table = feature.table;
  const auto fetch = [&](const auto* rows, std::int64_t count) ROWPOOL_INLINE_LAMBDA {
    prefetch_rows(feature.addressing, rows, count, bytes);
    if (keeps_scales(table.layout, scale_placement::separate)) {
      prefetch_rows({address_of(table.scales), static_cast<address>(table.scale_stride)}, rows,
                    count, 1);
    }
  };
  if (!feature.is_mapped) {
    with_values(indices, [&](const auto* values) { fetch(values + first, last - first); });
    return;
  }
  std::array<std::int64_t, max_lookahead> rows;
  while (first < last) {
    std::int64_t count = 0;
    with_rows_of(feature, indices, [&](const auto* values, auto row_of) {
      for (const std::int64_t end = std::min(first + max_lookahead, last); first < end; ++first) {
        const std::int64_t row = rows.data()[count] = row_of(values[first]);
        count += is_below(row, table.rows) ? 1 : 0;
      }
    });
    fetch(rows.data(), count);
  }
}

class resolver {
 public:
  /// Rewrites a group of bags to name its stored rows. Indices
  /// that read no row are left out, so their bags end sooner. Returns how many were faults.
  std::int64_t rewrite(const task_context& context, const prepared_feature& feature,
                       bag_list& bags) {
    const std::int64_t count = bags.ends[bags.ends.size() - 1];
    // The rows that follow are listed too, for the kernel to prefetch.
    const std::int64_t listed =
        std::clamp(bags.prefetch_end + bags.ahead, count, count + bags.ahead);
    const std::int64_t faults = list_rows(feature, bags, count, listed, context.job.options.bounds);
    const std::int32_t kept = kept_before_.data()[count];
    for (std::int64_t bag = 0; bag < bags.ends.size(); ++bag) {
      ends_.data()[bag] = kept_before_.data()[bags.ends[bag]];
    }
    bags.indices = {rows_.data(), kept};
    const row_patch* patch = context.patch_of(feature);
    if (keeps_scales(feature.table.layout, scale_placement::separate)) {
      list_scales(feature, kept, bags.ahead > 0);
      bags.scales = scales_.data();
    }
    if (patch != nullptr) {
      apply(*patch, feature, kept, kept_before_.data()[listed]);
      bags.rows = {};
    }
    bags.ends = {ends_.data(), bags.ends.size()};
    bags.begin = 0;
    bags.weights = bags.weights != nullptr ? weights_.data() : nullptr;
    bags.prefetch_end = bags.ahead > 0 ? kept_before_.data()[listed] - bags.ahead : 0;
    return faults;
  }

 private:
  std::int64_t list_rows(const prepared_feature& feature, const bag_list& bags, std::int64_t count,
                         std::int64_t listed, bounds_policy policy) {
    // Copies, which the compiler knows that the stores below cannot change.
    const std::int64_t rows = feature.table.rows;
    const float* weights = bags.weights;
    const id_rules rules = feature.rules;
    const std::int64_t begin = bags.begin;
    prefetch_remap(feature.table.remap, bags.indices.subspan(begin, listed - begin));
    std::int64_t faults = 0;
    with_rows_of(feature, bags.indices, [&](const auto* indices, auto row_of) {
      std::int32_t kept = 0;
      for (std::int64_t i = begin; i < listed; ++i) {
        std::int64_t row = row_of(indices[i]);
        row = rules.is_padding(indices[i]) ? pruned : row;
        // One test for a row or `pruned`.
        if (static_cast<std::uint64_t>(row) + 1 > static_cast<std::uint64_t>(rows)) [[unlikely]] {
          row = resolve_index(feature.table, rules, indices[i], policy).row;
          faults += i < count ? 1 : 0;
        }
        // Written either way and kept by counting, since which rows are pruned cannot be predicted.
        kept_before_.data()[i] = kept;
        rows_.data()[kept] = row;
        if (weights != nullptr) {
          weights_.data()[kept] = weights[i];
        }
        kept += row != pruned ? 1 : 0;
      }
      kept_before_.data()[listed] = kept;
    });
    return faults;
  }

  void list_scales(const prepared_feature& feature, std::int32_t count, bool prefetches) {
    const address first = address_of(feature.table.scales);
    const auto stride = static_cast<address>(feature.table.scale_stride);
    for (std::int32_t i = 0; i < count; ++i) {
      scales_.data()[i] = first + static_cast<address>(rows_.data()[i]) * stride;
      if (prefetches) {
        prefetch(scales_.data()[i]);
        prefetch(scales_.data()[i] + feature.pooled.bias_offset());
      }
    }
  }

  /// Turns the listed rows into addresses. Only the first `count` are read.
  void apply(const row_patch& patch, const prepared_feature& feature, std::int32_t count,
             std::int32_t listed) {
    for (std::int32_t i = 0; i < listed; ++i) {
      const std::int64_t offset = rows_.data()[i] * feature.table.row_stride;
      address row = feature.addressing.base + static_cast<address>(offset);
      if (i < count) {
        if (const row_patch::entry& found = patch.find(offset); found.offset != row_patch::vacant) {
          row = stand_in_address(feature.table, found.stand_in);
          scales_.data()[i] = row + static_cast<address>(feature.row_bytes);
        }
      }
      rows_.data()[i] = static_cast<std::int64_t>(row);
    }
  }

  static constexpr std::size_t capacity = group_capacity + max_lookahead;

  std::array<std::int64_t, capacity> rows_;
  std::array<address, capacity> scales_;
  std::array<float, capacity> weights_;
  std::array<std::int32_t, capacity + 1> kept_before_;
  std::array<std::int64_t, group_rows> ends_;
};

}  // namespace rowpool::detail::host
