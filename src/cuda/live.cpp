// Live plans on CUDA. Kernels count the readers of each version, so replayed graphs are counted
// too. Only the host ever waits: a kernel that waited for another stream's could block it for good.

#include <rowpool/cuda.hpp>
#include <rowpool/lookup/detail/live/backend.hpp>

#include "src/cuda/plan.hpp"
#include "src/cuda/profiler_range.hpp"

namespace rowpool::detail::live {
namespace {

using on_cuda = backend<cuda::executor>;

gpu::live_versions& versions_of(const plan_state& run) {
  return *static_cast<const gpu::prepared_plan&>(run).versions;
}

/// A table that is swapped in may be better aligned, and so take fewer lanes a bag.
void allow_any_alignment(gpu::prepared_plan& run) {
  for (const gpu::device_feature& each : run.features) {
    table_view aligned = each.table.slice(0, 0);
    aligned.row_stride = 0;
    const gpu::device_feature best = gpu::prepare_feature(aligned, {});
    run.piece_floats = std::max(run.piece_floats, gpu::piece_floats(best));
    run.most_groups = std::max(run.most_groups, best.groups);
  }
}

}  // namespace

result<plan> on_cuda::prepare(const cuda::executor& exec, const plan_shape& shape) {
  const auto made = gpu::prepare_plan(exec.stream(), shape);
  ROWPOOL_TRY(made.status());
  gpu::prepared_plan& run = **made;
  allow_any_alignment(run);
  using plain = detail::backend<cuda::executor>;
  const auto state = plain::allocate(exec, sizeof(gpu::device_versions::state), false);
  ROWPOOL_TRY(state.status());
  const auto features =
      plain::allocate(exec, 2 * run.features.size() * sizeof(gpu::device_feature), false);
  ROWPOOL_TRY(features.status());
  const gpu::device_versions on_device{
      reinterpret_cast<gpu::device_versions::state*>(state->get()),
      reinterpret_cast<const gpu::device_feature*>(features->get()), shape.feature_count()};
  run.versions = std::make_unique<gpu::live_versions>(
      gpu::live_versions{*state, *features, on_device, 0, run.features, run.features});
  ROWPOOL_TRY(publish(exec, run, {}, {}));
  return plan(*made);
}

/// It also waits for the stream, which may be writing the pinned arrays that an update reads.
status on_cuda::check_caller(const cuda::executor& exec, const plan_state& run) {
  ROWPOOL_TRY(gpu::plan_here(run).status());
  ROWPOOL_TRY(gpu::check_not_capturing(exec.stream(), "changing a live plan"));
  return gpu::wait_for(exec.stream());
}

status on_cuda::check_reach(const cuda::executor& exec, const table_view& table) {
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  return gpu::reach{*device, exec.stream()}.check(table);
}

status on_cuda::check_on_host(std::string_view name, const void* data) {
  return gpu::check_on_host(name, data);
}

status on_cuda::copy(const cuda::executor& exec, void* to, const void* from, std::size_t bytes) {
  return gpu::copy_and_wait(exec.stream(), to, from, bytes);
}

result<bool> on_cuda::is_drained(const cuda::executor& exec, const plan_state& run) {
  const gpu::live_versions& all = versions_of(run);
  std::uint32_t readers = 0;
  ROWPOOL_TRY(
      copy(exec, &readers, all.on_device.shared->readers + (all.current ^ 1), sizeof readers));
  return readers == 0;
}

status on_cuda::publish(const cuda::executor& exec, const plan_state& run,
                        std::span<const table_view> new_tables,
                        std::span<const row_patch> patches) {
  const gpu::profiler_range range("publish");
  gpu::live_versions& all = versions_of(run);
  for (std::size_t f = 0; f < all.features.size(); ++f) {
    const feature& how = run.shape.features[f];
    if (!new_tables.empty()) {
      all.features[f] =
          gpu::prepare_feature(new_tables.data()[how.table], how, run.shape.int8_columns[f]);
    }
    all.next[f] =
        gpu::with_patch(all.features[f], patches.empty() ? row_patch{} : patches.data()[how.table]);
  }
  const std::uint32_t number = all.current ^ 1;
  const std::size_t bytes = all.next.size() * sizeof(gpu::device_feature);
  ROWPOOL_TRY(copy(exec, all.feature_memory.get() + number * bytes, all.next.data(), bytes));
  ROWPOOL_TRY(copy(exec, &all.on_device.shared->current, &number, sizeof number));
  all.current = number;
  return {};
}

}  // namespace rowpool::detail::live
