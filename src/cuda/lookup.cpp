// A lookup on CUDA, from a checked job to its launches.

#include <algorithm>

#include <rowpool/cuda.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>

#include "src/cuda/kernels.hpp"
#include "src/cuda/listing.hpp"
#include "src/cuda/profiler_range.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

std::int64_t version_bytes(const prepared_plan& run) {
  return run.versions ? workspace::version_bytes(std::ssize(run.features)) : 0;
}

status check_options(const prepared_plan& run, const lookup_options& options,
                     const listing_size& listing) {
  if (options.bounds == bounds_policy::fatal && options.first_fault == nullptr) {
    return invalid(
        "bounds_policy::fatal needs first_fault on CUDA, where a call returns before its data is "
        "read; give a fault_record, or choose another policy");
  }
  const std::int64_t needed = listing.shares > 0 || run.versions
                                  ? workspace::listing_bytes(listing) + version_bytes(run)
                                  : 0;
  if (std::ssize(options.workspace) < needed) {
    return invalid("workspace has ", options.workspace.size(), " bytes; this ",
                   run.versions ? "live plan" : "per-feature or VBE request", " needs at least ",
                   needed, ": see workspace_bytes()");
  }
  return {};
}

status launch_pooled(const prepared_plan& run, const lookup_job& job, const request_extent& extent,
                     device_lookup call, workspace& scratch, cudaStream_t stream) {
  const gpu_traits& device = run.state.model;
  if (extent.bags == 0 && job.vbe == nullptr) {
    return {};
  }
  const launch_shape shape =
      pooled_shape(device, run.most_groups, extent.bags, extent.most_bags, extent.indices);
  call.items = job.vbe != nullptr ? int64_max : extent.bags;
  call.run = shape.run;
  if (splits_long_bags(device, extent.longest_bag)) {
    call.queue = scratch.take_queue(max_pieces(extent.indices), run.piece_floats);
  }
  ROWPOOL_TRY(clear(stream, call.queue.claimed));
  ROWPOOL_TRY(launch(pool_kernel(), shape.blocks, stream, call));
  return call.queue.capacity > 0
             ? launch(long_bag_kernel(), long_bag_blocks(device, call.queue.capacity), stream, call)
             : status{};
}

status launch_sequence(const prepared_plan& run, const request_extent& extent, device_lookup call,
                       cudaStream_t stream) {
  ROWPOOL_TRY(check_sequence(run, call, extent.most_bags, stream));
  call.items = std::min(extent.indices, call.out.rows);
  if (call.items == 0 || extent.most_bags == 0) {
    return {};
  }
  const launch_shape shape = gather_shape(run.state.model, call.items);
  call.run = shape.run;
  return launch(sequence_kernel(), shape.blocks, stream, call);
}

status launch_counting(const prepared_plan& run, const lookup_job& job,
                       const request_extent& extent, const device_lookup& call,
                       cudaStream_t stream) {
  const feature_grid grid =
      feature_grid_for(run.state.model, call.request.features, extent.indices, 8 * block_threads);
  return launch(count_kernel(), dimensions_of(grid), block_threads, stream, call, job.kind,
                job.options.counters.data());
}

status launch_all(const prepared_plan& run, const device_feature* features, const lookup_job& job,
                  const listing_size& listing, workspace& scratch, cudaStream_t stream) {
  const request_extent extent = extent_of(job);
  result<device_lookup> call = describe_lookup(job, listing, scratch, stream);
  ROWPOOL_TRY(call.status());
  call->features = features;
  ROWPOOL_TRY(job.kind == lookup_kind::pooled
                  ? launch_pooled(run, job, extent, *call, scratch, stream)
                  : launch_sequence(run, extent, *call, stream));
  const bool counts = !job.options.counters.empty() && extent.most_bags > 0;
  return counts ? launch_counting(run, job, extent, *call, stream) : status{};
}

status launch_live(const prepared_plan& run, const lookup_job& job, const listing_size& listing,
                   workspace& scratch, cudaStream_t stream) {
  const device_versions& all = run.versions->on_device;
  const pinned_version held{scratch.allocate<std::uint32_t>(1),
                            scratch.allocate<device_feature>(all.count)};
  ROWPOOL_TRY(launch(pin_kernel(), dim3(1), listing_threads, stream, all, held));
  status queued = launch_all(run, held.features, job, listing, scratch, stream);
  // Even after a failure, or writers would wait for good.
  ROWPOOL_TRY(launch(unpin_kernel(), dim3(1), 1, stream, all, held));
  return queued;
}

}  // namespace
}  // namespace gpu

status backend<cuda::executor>::lookup(const cuda::executor& exec, const lookup_job& job) {
  const gpu::profiler_range range(job.kind == lookup_kind::pooled ? "pooled_lookup"
                                                                  : "sequence_lookup");
  const result<const gpu::prepared_plan*> here = gpu::plan_here(*job.plan);
  ROWPOOL_TRY(here.status());
  const gpu::prepared_plan& run = **here;
  const lookup_options& options = job.options;
  const gpu::listing_size listing = gpu::listing_of(job);
  cudaStream_t stream = exec.stream();
  ROWPOOL_TRY(gpu::check_options(run, options, listing));
  ROWPOOL_TRY(gpu::check_reach({run.state, stream}, job));

  ROWPOOL_TRY(gpu::clear(stream, options.first_fault));
  ROWPOOL_TRY(gpu::clear(stream, options.fault_counts.data(), options.fault_counts.size()));
  if (run.features.empty()) {
    return {};
  }
  gpu::workspace scratch(options.workspace);
  return gpu::keep_slots(
      run, stream,
      run.versions ? gpu::launch_live(run, job, listing, scratch, stream)
                   : gpu::launch_all(run, run.features_on_device(), job, listing, scratch, stream));
}

result<std::int64_t> backend<cuda::executor>::workspace_bytes(const plan_state& run,
                                                              const request_limits& most) {
  if (run.device == host_device) {
    return run.check_device(0);
  }
  const std::int64_t features = run.shape.feature_count();
  const auto& prepared = static_cast<const gpu::prepared_plan&>(run);
  return gpu::version_bytes(prepared) +
         gpu::workspace::listing_bytes({features, features * most.ranks, features + most.bags}) +
         gpu::workspace::queue_bytes(gpu::max_pieces(most.indices), prepared.piece_floats);
}

}  // namespace rowpool::detail
