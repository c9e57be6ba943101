// Scoring on CUDA.

#include <algorithm>
#include <cstdint>

#include <rowpool/ops/detail/score_job.hpp>

#include "src/cuda/jobs.hpp"
#include "src/cuda/live.hpp"
#include "src/cuda/profiler_range.hpp"

namespace rowpool::detail::gpu {

status queue_job(cudaStream_t stream, ops::detail::score_job& job) {
  const profiler_range range("score");
  const result<const prepared_plan*> here = plan_here(job.plan);
  ROWPOOL_TRY(here.status());
  const prepared_plan& plan = **here;
  const gpu_traits& device = plan.state.traits;
  ops::detail::scoring& work = job.work;
  const std::int64_t queries = work.queries.shape[0];
  const std::int64_t warps = std::int64_t{device.full_grid()} * block_warps;
  // A live table may have grown since the plan was made.
  const std::int64_t places =
      !work.is_whole_table() ? work.ids.size() / queries
      : plan.versions        ? int64_max
                             : ops::detail::places_of(plan.features[to_size(work.feature)].table);
  // A slice that keeps its best must be long enough to drop some.
  const std::int64_t shortest = work.scores != nullptr ? warp_lanes : 2 * work.best.capacity();
  work.slices =
      std::min({ceil_div(warps, queries), 1 + places / shortest, 1 + job.spare_lists / queries});
  workspace scratch({job.version, to_size(plan.version_bytes())});
  return keep_slots(
      plan, stream,
      with_current_version(plan, scratch, stream, [&](const device_feature* features) {
        return launch(score_kernel(), warp_per_item_blocks(device, queries * work.slices), stream,
                      work, features);
      }));
}

}  // namespace rowpool::detail::gpu
