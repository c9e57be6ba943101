#include "src/cuda/live.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "src/cuda/profiler_range.hpp"

namespace rowpool::detail::gpu {

plan_versions::plan_versions(const prepared_plan& plan, shared_bytes state, shared_bytes features)
    : shape_(plan.shape),
      state_memory_(std::move(state)),
      feature_memory_(std::move(features)),
      on_device_{reinterpret_cast<device_versions::state*>(state_memory_.get()),
                 reinterpret_cast<const device_feature*>(feature_memory_.get()),
                 shape_.feature_count()},
      features_(plan.features),
      next_(plan.features) {}

result<bool> plan_versions::is_drained(const device& on) const {
  std::uint32_t readers = 0;
  ROWPOOL_TRY(
      on.copy_and_wait(&readers, on_device_.shared->readers + (current_ ^ 1), sizeof readers));
  return readers == 0;
}

status plan_versions::publish(const device& on, std::span<const table_view> new_tables,
                              std::span<const row_patch> patches) {
  const profiler_range range("publish");
  for (std::size_t f = 0; f < features_.size(); ++f) {
    const feature& each = shape_.features[f];
    if (!new_tables.empty()) {
      features_[f] = prepare_feature(new_tables.data()[each.table], each, shape_.int8_columns[f]);
    }
    next_[f] = with_patch(features_[f], patches.empty() ? row_patch{} : patches.data()[each.table]);
  }
  const std::uint32_t number = current_ ^ 1;
  const std::size_t bytes = next_.size() * sizeof(device_feature);
  ROWPOOL_TRY(on.copy_and_wait(feature_memory_.get() + number * bytes, next_.data(), bytes));
  ROWPOOL_TRY(on.copy_and_wait(&on_device_.shared->current, &number, sizeof number));
  current_ = number;
  return {};
}

status make_live(const device& on, prepared_plan& plan) {
  // A table that is swapped in may be better aligned, and so take fewer lanes a bag.
  for (const device_feature& each : plan.features) {
    table_view aligned = each.table.slice(0, 0);
    aligned.row_stride = 0;
    const device_feature best = prepare_feature(aligned, {});
    plan.piece_floats = std::max(plan.piece_floats, piece_floats(best));
  }
  const auto state = on.allocate(sizeof(device_versions::state), allocation::zeroed);
  ROWPOOL_TRY(state.status());
  const auto features =
      on.allocate(2 * plan.features.size() * sizeof(device_feature), allocation::zeroed);
  ROWPOOL_TRY(features.status());
  plan.versions = std::make_unique<plan_versions>(plan, *state, *features);
  return plan.versions->publish(on, {}, {});
}

}  // namespace rowpool::detail::gpu
