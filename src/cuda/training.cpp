// Training on CUDA, from checked calls to their launches.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/train/detail/gradient_checks.hpp>
#include <rowpool/train/detail/jobs.hpp>

#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/listing.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail::gpu {
namespace {

using call_kind = train::backward_call::kind;
using train::device_chunks;

/// For a warp each of `items`.
int blocks_for(const prepared_plan& plan, std::int64_t items) {
  return warp_per_item_blocks(plan.state.traits, items);
}

template <class Key>
status queue_sort(const gpu_traits& device, const train::grouping_job& job,
                  std::span<std::byte> scratch, cudaStream_t stream) {
  const train::grouped& all = job.all;
  return key_sort<Key, std::int32_t>{
      {reinterpret_cast<Key*>(all.keys), nullptr},
      {reinterpret_cast<Key*>(all.spare_keys), job.spare_positions},
      {reinterpret_cast<Key*>(all.sorted_keys), all.sorted_positions},
      all.positions,
      all.key_bits}
      .queue(device, scratch, stream);
}

status queue_request(const prepared_plan& plan, const train::grouping_job& job, workspace& scratch,
                     cudaStream_t stream) {
  const lookup_job& lookup = *job.lookup;
  const request_extent extent = extent_of(lookup);
  if (plan.features.empty() || (extent.most_bags == 0 && lookup.vbe == nullptr)) {
    return {};
  }
  auto call = describe_lookup(lookup, listing_of(lookup), scratch, stream);
  ROWPOOL_TRY(call.status());
  const bool is_sequence = lookup.kind == lookup_kind::sequence;
  ROWPOOL_TRY(is_sequence ? check_sequence(plan, *call, extent.most_bags, stream) : status{});
  const gpu_traits& device = plan.state.traits;
  call->warps = grouping_warps(device, call->request.features, extent.most_bags, extent.indices);
  call->bag_work = is_sequence ? 0 : 1;
  return launch(group_request_kernel(!is_sequence), dealt_grid(call->warps), block_threads, stream,
                *call, job.all, is_sequence || call->request.listed != nullptr);
}

/// Scans the gradient, and sums the chunks of hot rows.
status queue_preparation(const prepared_plan& plan, const train::backward_call& call,
                         bool sums_rows, cudaStream_t stream) {
  const train::grouped& all = call.all;
  const launch_shape scan = call.checks_finite
                                ? scan_shape(plan.state.traits, train::gradient_scan::items(all))
                                : launch_shape{};
  const int summing = sums_rows && all.positions > device_chunks::least
                          ? hot_row_blocks(plan.state.traits, device_chunks::places(all.positions))
                          : 0;
  return scan.blocks + summing > 0
             ? launch(prepare_rows_kernel(), scan.blocks + summing, stream, call, scan)
             : status{};
}

status queue_numbering(const prepared_plan& plan, const train::grouped& all, cudaStream_t stream) {
  const std::int64_t items = std::int64_t{all.positions} + 1;
  ROWPOOL_TRY(clear(stream, all.spare_keys, to_size(scan_words(items))));
  const auto blocks =
      static_cast<unsigned>(resident_blocks(plan.state.traits, ceil_div(items, scan_tile)));
  return launch(number_rows_kernel(), dim3(blocks), scan_threads, stream, all);
}

status queue_backward(const prepared_plan& plan, const train::backward_call& call,
                      fault_record* record, const void* update_kernel, const void* optimizer,
                      cudaStream_t stream) {
  const train::grouped& all = call.all;
  const bool dense = all.kind == train::gradient_kind::dense;
  const std::int64_t positions =
      dense ? static_cast<std::int64_t>(all.trained_keys) : all.positions;
  const bool sums_rows = call.what != call_kind::weight_gradient && call.what != call_kind::check;
  const auto walk_bags = [&] {
    return launch(walk_bags_kernel(), blocks_for(plan, all.bag_count), stream, call);
  };
  ROWPOOL_TRY(sums_rows && all.winners != nullptr ? walk_bags() : status{});
  ROWPOOL_TRY(queue_preparation(plan, call, sums_rows, stream));
  ROWPOOL_TRY(call.what == call_kind::add_sparse && all.positions > 0
                  ? queue_numbering(plan, all, stream)
                  : status{});
  // Few blocks, since they nearly always have nothing to check.
  const int checking = std::min(blocks_for(plan, ceil_div(positions, warp_lanes)),
                                plan.state.traits.multiprocessors);
  ROWPOOL_TRY(
      launch(begin_backward_kernel(), call.checks_finite ? checking : 1, stream, call, record));
  if (call.what == call_kind::weight_gradient) {
    ROWPOOL_TRY(clear(stream, call.values, static_cast<std::size_t>(all.positions)));
    return walk_bags();
  }
  if (!sums_rows) {
    return {};
  }
  const launch_shape shape = update_shape(plan.state.traits, positions, all.widest);
  const int blocks =
      all.wide_teams > 0 ? std::min(shape.blocks, all.wide_teams / block_warps) : shape.blocks;
  return update_kernel == nullptr ? launch(accumulate_kernel(), blocks, stream, call, shape.run)
                                  : launch(update_kernel, blocks, stream, call, shape.run,
                                           *static_cast<const std::byte*>(optimizer));
}

status wait_for_verdict(const train::backward_call& call, const fault_record* record,
                        const device& on) {
  train::progress state{};
  ROWPOOL_TRY(on.copy_and_wait(&state, call.all.progress, sizeof state));
  if (state.proceeds) {
    return {};
  }
  fault_record found;
  ROWPOOL_TRY(on.copy_and_wait(&found, record, sizeof found));
  const status refusal = found.to_status();
  return refusal ? invalid("the grouping failed, and its fault record has been used again")
                 : refusal;
}

}  // namespace

status queue_job(cudaStream_t /*stream*/, train::grouping_size_job& job) {
  const train::grouping_size& size = job.size;
  ROWPOOL_TRY(plan_here(job.trainer.plan()).status());
  // Narrow keys need less, but the size is not to depend on the tables' rows.
  const std::int64_t sort = key_sort<train::key, std::int32_t>::scratch_bytes(size.positions);
  const std::int64_t features = std::ssize(job.trainer.features);
  job.bytes =
      workspace::listing_bytes({features, features * size.ranks, features + size.bags}) + sort;
  job.chunk_places = device_chunks::places(size.positions);
  return {};
}

status queue_job(cudaStream_t stream, const train::grouping_job& job) {
  const profiler_range range("group");
  const auto here = plan_here(job.trainer.plan());
  ROWPOOL_TRY(here.status());
  const prepared_plan& plan = **here;
  const train::grouped& all = job.all;
  const lookup_options& options = job.options;
  if (options.first_fault == nullptr) {
    return invalid(
        "a grouping needs first_fault on CUDA, which is where it tells the update whether to go "
        "ahead");
  }
  const reach memory{plan.state, stream};
  if (job.lookup != nullptr) {
    ROWPOOL_TRY(about(check_reach(memory, *job.lookup), "with the gradient as out"));
  } else {
    ROWPOOL_TRY(memory.check_registered("first_fault", options.first_fault));
    ROWPOOL_TRY(memory.check_registered("workspace", all.progress));
    ROWPOOL_TRY(memory.check_reach("the gradient", all.gradient));
    ROWPOOL_TRY(memory.check_reach("the gradient's rows", job.sparse.rows));
    ROWPOOL_TRY(memory.check_reach("the gradient's count", job.sparse.count));
  }

  const fault_sink faults{options.first_fault, options.fault_counts.data(), options.bounds};
  constexpr int entries_a_thread = 4;
  ROWPOOL_TRY(launch(begin_grouping_kernel(),
                     blocks_for(plan, ceil_div(std::max(all.positions, all.bag_count),
                                               entries_a_thread * warp_lanes)),
                     stream, all, faults, static_cast<int>(options.fault_counts.size())));
  workspace scratch(options.workspace);
  if (job.lookup != nullptr) {
    ROWPOOL_TRY(queue_request(plan, job, scratch, stream));
  } else if (job.sparse.count != nullptr) {
    ROWPOOL_TRY(launch(group_sparse_kernel(), blocks_for(plan, ceil_div(all.positions, warp_lanes)),
                       stream, job.sparse, all, options.first_fault));
  }
  return keep_slots(plan, stream,
                    all.has_narrow_keys()
                        ? queue_sort<std::uint32_t>(plan.state.traits, job, scratch.rest(), stream)
                        : queue_sort<train::key>(plan.state.traits, job, scratch.rest(), stream));
}

status queue_job(cudaStream_t stream, const train::backward_job& job) {
  const train::backward_call& call = job.call;
  const train::erased_optimizer& optimizer = job.optimizer;
  const profiler_range range(optimizer.settings != nullptr ? "update" : "gradient");
  const auto here = plan_here(job.trainer.plan());
  ROWPOOL_TRY(here.status());
  const prepared_plan& plan = **here;
  const reach memory{plan.state, stream};
  const bool of_weights = call.what == call_kind::weight_gradient;
  ROWPOOL_TRY(memory.check_reach("step", call.step));
  ROWPOOL_TRY(of_weights ? memory.check_registered("out", call.values)
                         : memory.check_reach("the gradient", call.values));
  ROWPOOL_TRY(memory.check_reach("the gradient's rows", call.entry_rows));
  ROWPOOL_TRY(memory.check_reach("the gradient's count", call.entry_count));

  ROWPOOL_TRY(call.waits ? check_not_capturing(stream, "updating tiered tables") : status{});

  const void* kernel = optimizer.built_in >= 0 ? built_in_update_kernel(optimizer.built_in)
                                               : optimizer.kernels.general;
  const status queued = queue_backward(plan, call, job.record, kernel, optimizer.settings, stream);
  ROWPOOL_TRY(keep_slots(plan, stream, queued));
  return call.waits ? wait_for_verdict(call, job.record, device_of(cuda::executor(stream)))
                    : status{};
}

}  // namespace rowpool::detail::gpu
