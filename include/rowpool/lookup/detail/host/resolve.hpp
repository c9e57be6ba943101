#pragma once

// Turns a group's indices into the addresses of rows.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/lookup/detail/host/tile.hpp>
#include <rowpool/lookup/detail/row_source.hpp>

namespace rowpool::detail::host {

/// The usual case, in which every index is a stored row. Returns false if one is not.
inline bool locate_all(const kernel_set& kernels, const prepared_feature& feature,
                       const index_span& indices, const std::byte* base, std::int64_t stride,
                       address* out) {
  const auto count = static_cast<std::int32_t>(indices.size());
  const std::int64_t limit = feature.table.rows;
  return indices.element_bytes() == 4
             ? kernels.locate32(static_cast<const std::int32_t*>(indices.data()), count, limit,
                                feature.padding, address_of(base), stride, out)
             : kernels.locate64(static_cast<const std::int64_t*>(indices.data()), count, limit,
                                feature.padding, address_of(base), stride, out);
}

/// A remapping is as large and as randomly read as its table.
inline void prefetch_remap(const row_remap& remap, const index_span& indices) {
  const address first = address_of(remap.entries.data());
  const auto entry_bytes = static_cast<address>(remap.entries.element_bytes());
  for (std::int64_t i = 0; remap.kind != remap_kind::none && i < indices.size(); ++i) {
    const std::int64_t entry =
        remap.kind == remap_kind::array ? indices[i] : 2 * home_slot(remap.entries, indices[i]);
    prefetch(first + static_cast<address>(entry) * entry_bytes);
  }
}

/// The general case. Indices that read no row are left out, so their bags end sooner.
inline std::int32_t resolve_each(const task_context& context, const index_span& indices,
                                 bag_group& group, tile& into) {
  const prepared_feature& feature = *group.feature;
  const table_view table = feature.table;
  const bounds_policy policy = context.job.options.bounds;
  address* rows = into.rows.data() + group.first_row;
  address* scales = into.scales.data() + group.first_row;
  float* weights = into.weights.data() + group.first_row;
  std::int32_t* ends = into.ends.data() + into.bag_count;

  prefetch_remap(table.remap, indices);
  std::array<std::int32_t, tile_capacity + 1> kept_before;
  std::int32_t kept = 0;
  std::int64_t faults = 0;
  for (std::int64_t i = 0; i < indices.size(); ++i) {
    const std::int64_t index = feature.is_padding(indices[i]) ? pruned : indices[i];
    const resolved_index found = resolve_index(table, index, policy);
    const auto row = static_cast<address>(found.row);
    // Written either way and kept by counting, since which rows are pruned cannot be predicted.
    kept_before.data()[i] = kept;
    rows[kept] = address_of(table.data) + row * static_cast<address>(table.row_stride);
    scales[kept] = address_of(table.scales) + row * static_cast<address>(table.scale_stride);
    weights[kept] = group.weights[i];
    kept += found.row != pruned ? 1 : 0;
    faults += found.fault != fault_kind::none ? 1 : 0;
  }
  kept_before.data()[indices.size()] = kept;
  for (std::int32_t bag = 0; bag < group.bags; ++bag) {
    ends[bag] = kept_before.data()[group.ends[bag]];
  }
  group.ends = ends;
  group.weights = weights;
  // Later panels and sweeps of a wide row meet the same indices again.
  const bool first_visit =
      group.part.first_column == 0 && (group.part.measure_only || !context.sweeps_twice(feature));
  if (faults > 0 && first_visit) {
    context.faults.add_bad_indices(feature.number, faults);
  }
  return kept;
}

inline std::int32_t resolve_stored_rows(const task_context& context, const index_span& indices,
                                        bag_group& group, tile& into) {
  const prepared_feature& feature = *group.feature;
  const table_view& table = feature.table;
  address* rows = into.rows.data() + group.first_row;
  if (table.remap.kind != remap_kind::none ||
      !locate_all(context.kernels(), feature, indices, table.data, table.row_stride, rows)) {
    return resolve_each(context, indices, group, into);
  }
  if (feature.separate_scales()) {
    locate_all(context.kernels(), feature, indices, table.scales, table.scale_stride,
               into.scales.data() + group.first_row);
  }
  return static_cast<std::int32_t>(indices.size());
}

inline void apply_patch(const row_patch& patch, const bag_group& group, std::int32_t count,
                        tile& into) {
  const table_view& table = group.feature->table;
  for (std::int32_t i = group.first_row; i < group.first_row + count; ++i) {
    address& row = into.rows.data()[i];
    const row_patch::entry& found =
        patch.find(static_cast<std::int64_t>(row - address_of(table.data)));
    if (found.offset != row_patch::vacant) {
      row = stand_in_address(table, found.stand_in);
      into.scales.data()[i] = row + static_cast<address>(group.feature->row_bytes);
    }
  }
}

/// Writes the rows of `indices` from the group's first row on, and returns how many there are.
inline std::int32_t resolve_rows(const task_context& context, const index_span& indices,
                                 bag_group& group, tile& into) {
  const std::int32_t count = resolve_stored_rows(context, indices, group, into);
  if (context.patches != nullptr) [[unlikely]] {
    if (const row_patch& patch = context.patches[group.feature->table_number];
        patch.entries != nullptr) {
      apply_patch(patch, group, count, into);
    }
  }
  return count;
}

}  // namespace rowpool::detail::host
