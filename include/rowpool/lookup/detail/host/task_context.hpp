#pragma once

#include <cstddef>

#include <rowpool/lookup/detail/host/fault_tally.hpp>
#include <rowpool/lookup/detail/host/plan.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/detail/row_patch.hpp>
#include <rowpool/tables/detail/host/encode.hpp>

namespace rowpool::detail::host {

/// Null unless the feature's table is being updated.
inline const row_patch* patch_among(const row_patch* patches, const prepared_feature& feature) {
  return patches != nullptr && patches[feature.table_number].entries != nullptr
             ? patches + feature.table_number
             : nullptr;
}

/// What all the tasks of one lookup share.
struct task_context {
  const lookup_job& job;
  const prepared_plan& plan;
  fault_tally& faults;
  bool streams;  ///< Whether the output is large enough for non-temporal stores.
  const row_patch* patches = nullptr;  ///< For each table, while a live plan is updated.

  [[nodiscard]] const kernel_set& kernels() const { return *plan.kernels; }
  [[nodiscard]] bool sequence() const { return job.kind == lookup_kind::sequence; }

  /// Whether kernels can store their floats where they belong.
  [[nodiscard]] bool writes_floats() const {
    const lookup_output& out = job.out;
    return out.layout.format == row_format::fp32 &&
           (address_of(out.data) | static_cast<address>(out.row_stride_bytes())) % sizeof(float) ==
               0;
  }

  [[nodiscard]] const row_patch* patch_of(const prepared_feature& feature) const {
    return patch_among(patches, feature);
  }

  /// Whether a feature's results are computed once for their range and again to be quantized.
  [[nodiscard]] bool sweeps_twice(const prepared_feature& feature) const {
    return feature.table.width > panel_columns && wide_row_encoder::needs_range(job.out.layout) &&
           !copies_rows(feature);
  }

  /// Whether a feature's rows are already what the output holds.
  [[nodiscard]] bool copies_rows(const prepared_feature& feature) const {
    return sequence() && same_bytes(feature.table.layout, job.out.layout);
  }

  /// The features in the order in which they are looked up.
  [[nodiscard]] const prepared_feature& feature_at(int step) const {
    const auto at = static_cast<std::size_t>(step);
    return plan.features[sequence() ? at : plan.pooled_order[at]];
  }
};

}  // namespace rowpool::detail::host
