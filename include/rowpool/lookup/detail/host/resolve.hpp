#pragma once

// Lists the stored rows of indices that a kernel cannot take as they are: transformed, remapped,
// padded, pruned or bad ones, and those whose rows are patched or keep their scales apart.

#include <array>
#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/host/find_keys.hpp>
#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::host {

/// A remapping is as large and as randomly read as its table.
inline void prefetch_remap(const row_remap& remap, const index_span& indices) {
  if (remap.kind == remap_kind::keys) {
    prefetch_keys(key_buckets(remap), indices);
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

/// Calls `use(values, row_of)`, with the indices' width and their way to a row chosen outside
/// its loop. `row_of(i, index)` is a row, `pruned`, or for a fault any other value. `room` has an
/// entry for each index, and entry i is free once `row_of` has had it.
template <class Use>
ROWPOOL_ALWAYS_INLINE void with_rows_of(const prepared_feature& feature, const index_span& indices,
                                        std::int64_t* room, const Use& use) {
  const table_view& table = feature.table;
  const auto remapped = [remap = table.remap](std::int64_t /*i*/,
                                              std::int64_t index) ROWPOOL_INLINE_LAMBDA {
    if (!is_below(index, remap.ids)) [[unlikely]] {
      return index == pruned ? pruned : int64_max;
    }
    return remap.kind == remap_kind::array ? remap.entries[index] : remapped_row(remap, index);
  };
  const auto transformed = [&, rules = feature.rules, ids = table.ids()](std::int64_t i,
                                                                         std::int64_t index) {
    const std::int64_t id = rules.id_among(ids, index);
    return table.remap.kind == remap_kind::none ? id : remapped(i, id);
  };
  with_values(indices, [&](const auto* values) {
    if (!feature.is_mapped) {
      use(values, [](std::int64_t /*i*/, std::int64_t index) { return index; });
    } else if (table.remap.kind == remap_kind::keys) {
      find_keys(table.remap, indices, room);
      use(values, [room](std::int64_t i, std::int64_t /*index*/) { return room[i]; });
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
  for (; first < last; first += max_lookahead) {
    const index_span some =
        indices.subspan(first, std::min<std::int64_t>(max_lookahead, last - first));
    std::int64_t count = 0;
    with_rows_of(feature, some, rows.data(), [&](const auto* values, auto row_of) {
      for (std::int64_t i = 0; i < some.size(); ++i) {
        const std::int64_t row = rows.data()[count] = row_of(i, some.value_of(values[i]));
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
  std::int64_t rewrite(const prepared_feature& feature, const row_patch* patch,
                       bounds_policy policy, bag_list& bags) {
    const std::int64_t count = bags.ends[bags.ends.size() - 1];
    // The rows that follow are listed too, for the kernel to prefetch.
    const std::int64_t listed =
        std::clamp(bags.prefetch_end + bags.ahead, count, count + bags.ahead);
    const std::int64_t faults = list_rows(feature, bags, count, listed, policy);
    const std::int32_t kept = kept_before_.data()[count];
    for (std::int64_t bag = 0; bag < bags.ends.size(); ++bag) {
      ends_.data()[bag] = kept_before_.data()[bags.ends[bag]];
    }
    bags.indices = {rows_.data(), kept};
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
    const id_rules rules = feature.rules;
    const index_span indices = bags.indices.subspan(bags.begin, listed - bags.begin);
    const float* weights = bags.weights != nullptr ? bags.weights + bags.begin : nullptr;
    const std::int64_t weighted = weights != nullptr ? count - bags.begin : 0;
    std::int32_t* kept_before = kept_before_.data() + bags.begin;
    if (feature.table.remap.kind != remap_kind::keys) {
      prefetch_remap(feature.table.remap, indices);
    }
    std::int64_t faults = 0;
    with_rows_of(feature, indices, rows_.data(), [&](const auto* values, auto row_of) {
      std::int32_t kept = 0;
      for (std::int64_t i = 0; i < indices.size(); ++i) {
        const std::int64_t index = indices.value_of(values[i]);
        std::int64_t row = row_of(i, index);
        row = rules.is_padding(index) ? pruned : row;
        // One test for a row or `pruned`.
        if (static_cast<std::uint64_t>(row) + 1 > static_cast<std::uint64_t>(rows)) [[unlikely]] {
          row = resolve_index(feature.table, rules, index, policy).row;
          faults += bags.begin + i < count ? 1 : 0;
        }
        // Written either way and kept by counting, since which rows are pruned cannot be predicted.
        kept_before[i] = kept;
        rows_.data()[kept] = row;
        if (i < weighted) {
          weights_.data()[kept] = weights[i];
        }
        kept += row != pruned ? 1 : 0;
      }
      kept_before[indices.size()] = kept;
    });
    return faults;
  }

  void list_scales(const prepared_feature& feature, std::int32_t count, bool prefetches) {
    const address first = address_of(feature.table.scales);
    const auto stride = static_cast<address>(feature.table.scale_stride);
    const address last =
        feature.table.biases != nullptr
            ? address_of(feature.table.biases) - first
            : static_cast<address>(scale_bytes(feature.table.layout, feature.table.width) - 1);
    for (std::int32_t i = 0; i < count; ++i) {
      scales_.data()[i] = first + static_cast<address>(rows_.data()[i]) * stride;
      if (prefetches) {
        prefetch(scales_.data()[i]);
        prefetch(scales_.data()[i] + last);
      }
    }
  }

  /// Turns the listed rows into addresses. Only the first `count` are read.
  void apply(const row_patch& patch, const prepared_feature& feature, std::int32_t count,
             std::int32_t listed) {
    const slot_filter<> filter = patch.filter();
    const address base = feature.addressing.base;
    const std::int64_t stride = feature.table.row_stride;
    std::array<std::int32_t, capacity> suspects;
    std::size_t suspected = 0;
    for (std::int32_t i = 0; i < listed; ++i) {
      const std::int64_t offset = rows_.data()[i] * stride;
      suspects[suspected] = i;
      suspected += i < count && filter.may_have(row_patch::hash_of(offset)) ? 1U : 0U;
      rows_.data()[i] = static_cast<std::int64_t>(base + static_cast<address>(offset));
    }
    const auto offset_of = [&](std::int32_t i) {
      return static_cast<std::int64_t>(static_cast<address>(rows_.data()[i]) - base);
    };
    for (const std::int32_t i : std::span(suspects.data(), suspected)) {
      prefetch(address_of(patch.entries + patch.home_of(offset_of(i))));
    }
    for (const std::int32_t i : std::span(suspects.data(), suspected)) {
      if (const row_patch::entry& found = patch.find(offset_of(i));
          found.offset != row_patch::vacant) {
        const address row = stand_in_address(feature.table, found.stand_in);
        rows_.data()[i] = static_cast<std::int64_t>(row);
        scales_.data()[i] = row + static_cast<address>(feature.row_bytes);
      }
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
