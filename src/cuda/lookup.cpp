// A lookup on CUDA, from a checked job to its launches.

#include <algorithm>
#include <cstdint>

#include <rowpool/lookup/detail/broadcast.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>

#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/listing.hpp"
#include "src/cuda/live.hpp"
#include "src/cuda/profiler_range.hpp"

namespace rowpool::detail::gpu {
namespace {

status check_options(const prepared_plan& plan, const lookup_options& options,
                     const listing_size& listing) {
  if (options.bounds == bounds_policy::fatal && options.first_fault == nullptr) {
    return invalid(
        "bounds_policy::fatal needs first_fault on CUDA, where a call returns before its data is "
        "read; give a fault_record, or choose another policy");
  }
  const std::int64_t needed = listing.shares > 0 || plan.versions
                                  ? workspace::listing_bytes(listing) + plan.version_bytes()
                                  : 0;
  if (std::ssize(options.workspace) < needed) {
    return invalid("workspace has ", options.workspace.size(), " bytes; this ",
                   plan.versions ? "live plan" : "per-feature or VBE request", " needs at least ",
                   needed, ": see workspace_bytes()");
  }
  return {};
}

/// The main kernel clears counts that it will not add to. This is for a lookup that has none.
status clear_unused_counts(const device_lookup& call, cudaStream_t stream) {
  return clear(stream, counts_faults(call.faults.policy) ? nullptr : call.faults.counts,
               to_size(call.request.features));
}

status launch_main(const chosen_kernel& chosen, const device_lookup& call, cudaStream_t stream) {
  return launch(chosen.kernel, dealt_grid(call.warps, chosen.rows.panels), block_threads, stream,
                call);
}

status launch_pooled(const prepared_plan& plan, const lookup_job& job, const request_extent& extent,
                     device_lookup call, workspace& scratch, cudaStream_t stream) {
  const gpu_traits& device = plan.state.traits;
  if (extent.bags == 0 && job.vbe == nullptr) {
    return clear_unused_counts(call, stream);
  }
  const chosen_kernel chosen = plan.kernels.for_job(job, extent.has_weights);
  call.warps =
      pooled_warps(device, chosen.rows, call.request.features, extent.most_bags, extent.indices);
  call.bag_work = device.choices.bag_work;
  if (splits_long_bags(device, std::min(extent.longest_bag, job.options.longest_bag))) {
    call.queue = scratch.take_queue(max_pieces(extent.indices), plan.piece_floats);
  }
  ROWPOOL_TRY(clear(stream, call.queue.claimed));
  ROWPOOL_TRY(launch_main(chosen, call, stream));
  return call.queue.capacity > 0
             ? launch(long_bag_kernel(), long_bag_blocks(device, call.queue.capacity), stream, call)
             : status{};
}

status launch_sequence(const prepared_plan& plan, const lookup_job& job,
                       const request_extent& extent, device_lookup call, cudaStream_t stream) {
  ROWPOOL_TRY(check_sequence(plan, call, extent.most_bags, stream));
  const std::int64_t rows = std::min(extent.indices, call.out.rows);
  if (rows == 0 || extent.most_bags == 0) {
    return clear_unused_counts(call, stream);
  }
  const chosen_kernel chosen = plan.kernels.for_job(job, false);
  call.warps = sequence_warps(plan.state.traits, chosen.rows, call.request.features, rows);
  return launch_main(chosen, call, stream);
}

status launch_broadcast(const prepared_plan& plan, const lookup_job& job, cudaStream_t stream) {
  return for_each_broadcast_copy(job, [&](const broadcast_copy& copy) {
    constexpr int thread_bytes = 64;
    const feature_grid grid =
        feature_grid_for(plan.state.traits, copy.count, copy.samples * copy.sample_bytes,
                         thread_bytes * block_threads);
    // The kernel does not stride over the stretches, so each has its own blocks.
    return launch(broadcast_kernel(), dimensions_of({grid.blocks_per_feature, copy.count}),
                  block_threads, stream, copy);
  });
}

status launch_counting(const prepared_plan& plan, const lookup_job& job,
                       const request_extent& extent, const device_lookup& call,
                       cudaStream_t stream) {
  const feature_grid grid =
      feature_grid_for(plan.state.traits, call.request.features, extent.indices, 8 * block_threads);
  return launch(count_kernel(), dimensions_of(grid), block_threads, stream, call, job.kind,
                job.options.counters.data());
}

status launch_all(const prepared_plan& plan, const device_feature* features, const lookup_job& job,
                  const listing_size& listing, workspace& scratch, cudaStream_t stream) {
  const request_extent extent = extent_of(job);
  result<device_lookup> call = describe_lookup(job, listing, scratch, stream);
  ROWPOOL_TRY(call.status());
  call->features = features;
  ROWPOOL_TRY(job.kind == lookup_kind::pooled
                  ? launch_pooled(plan, job, extent, *call, scratch, stream)
                  : launch_sequence(plan, job, extent, *call, stream));
  ROWPOOL_TRY(launch_broadcast(plan, job, stream));
  const bool counts = !job.options.counters.empty() && extent.most_bags > 0;
  return counts ? launch_counting(plan, job, extent, *call, stream) : status{};
}

}  // namespace

status queue_job(cudaStream_t stream, const lookup_job& job) {
  const profiler_range range(job.kind == lookup_kind::pooled ? "pooled_lookup" : "sequence_lookup");
  const result<const prepared_plan*> here = plan_here(*job.plan);
  ROWPOOL_TRY(here.status());
  const prepared_plan& plan = **here;
  const lookup_options& options = job.options;
  const listing_size listing = listing_of(job);
  ROWPOOL_TRY(check_options(plan, options, listing));
  ROWPOOL_TRY(check_reach({plan.state, stream}, job));

  ROWPOOL_TRY(clear(stream, options.first_fault));
  if (counts_faults(options.bounds)) {
    ROWPOOL_TRY(clear(stream, options.fault_counts.data(), options.fault_counts.size()));
  }
  if (plan.features.empty()) {
    return {};
  }
  workspace scratch(options.workspace);
  return keep_slots(
      plan, stream,
      with_current_version(plan, scratch, stream, [&](const device_feature* features) {
        return launch_all(plan, features, job, listing, scratch, stream);
      }));
}

status queue_job(cudaStream_t /*stream*/, lookup_size_job& job) {
  if (job.plan.device == host_device) {
    return job.plan.check_device(0);
  }
  const std::int64_t features = job.plan.shape.feature_count();
  const auto& plan = static_cast<const prepared_plan&>(job.plan);
  job.bytes = plan.version_bytes() +
              workspace::listing_bytes(
                  {features, features * job.limits.ranks, features + job.limits.bags}) +
              workspace::queue_bytes(max_pieces(job.limits.indices), plan.piece_floats);
  return {};
}

}  // namespace rowpool::detail::gpu
