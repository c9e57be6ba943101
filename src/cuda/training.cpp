// Training on CUDA, from checked calls to their launches.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/train/detail/gradient_checks.hpp>

#include "src/cuda/jobs.hpp"
#include "src/cuda/kernels.hpp"
#include "src/cuda/listing.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail::gpu {
namespace {

/// For a warp each of `items`.
int blocks_for(const prepared_plan& plan, std::int64_t items) {
  return warp_per_item_blocks(plan.state.traits, items);
}

result<std::int64_t> sort_bytes(const train::trainer_state& trainer, std::int64_t positions) {
  train::grouping_job job{trainer, trainer.blank, nullptr, {}, {}, nullptr, nullptr};
  job.all.positions = static_cast<std::int32_t>(positions);
  std::size_t bytes = 0;
  ROWPOOL_TRY(checked(sort_and_encode(job, nullptr, nullptr, bytes, nullptr), "size a sort"));
  return static_cast<std::int64_t>(bytes);
}

status queue_request(const prepared_plan& plan, const train::grouping_job& job, workspace& scratch,
                     cudaStream_t stream) {
  const lookup_job& lookup = *job.lookup;
  const std::int64_t bags = extent_of(lookup).most_bags;
  if (plan.features.empty() || (bags == 0 && lookup.vbe == nullptr)) {
    return {};
  }
  const auto call = describe_lookup(lookup, listing_of(lookup), scratch, stream);
  ROWPOOL_TRY(call.status());
  if (lookup.kind == lookup_kind::sequence) {
    ROWPOOL_TRY(check_sequence(plan, *call, bags, stream));
  }
  ROWPOOL_TRY(clear(stream, job.all.bags, static_cast<std::size_t>(job.all.bag_count)));
  const feature_grid grid =
      feature_grid_for(plan.state.traits, call->request.features, bags, block_warps);
  return launch(group_request_kernel(), dimensions_of(grid), block_threads, stream, *call, job.all);
}

status queue_sort(const prepared_plan& plan, const train::grouping_job& job, std::int32_t* runs,
                  workspace& scratch, cudaStream_t stream) {
  const std::int32_t count = job.all.positions;
  const result<std::int64_t> needed = sort_bytes(job.trainer, count);
  ROWPOOL_TRY(needed.status());
  ROWPOOL_TRY(launch(number_positions_kernel(), blocks_for(plan, ceil_div(count + 1, warp_lanes)),
                     stream, job.spare_positions, count + 1));
  auto bytes = static_cast<std::size_t>(*needed);
  return checked(sort_and_encode(job, runs, scratch.allocate<std::byte>(*needed), bytes, stream),
                 "sort the indices");
}

status queue_backward(const prepared_plan& plan, const train::backward_call& call,
                      fault_record* record, const void* update_kernel, const void* optimizer,
                      cudaStream_t stream) {
  const train::grouped& all = call.all;
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
  const auto trained = static_cast<std::int64_t>(all.trained_keys);
  const std::int64_t most_rows = all.kind == train::gradient_kind::dense
                                     ? trained
                                     : std::min<std::int64_t>(trained, all.positions);
  if (call.checks_finite) {
    ROWPOOL_TRY(launch(scan_gradient_kernel(), blocks_for(plan, train::gradient_scan::items(all)),
                       stream, all));
    // Few blocks, since it nearly always has nothing to do.
    ROWPOOL_TRY(launch(check_rows_kernel(),
                       std::min(blocks_for(plan, most_rows), plan.state.traits.multiprocessors),
                       stream, call));
  }
  ROWPOOL_TRY(launch(begin_backward_kernel(), dim3(1), 1, stream, call, record));
  if (call.what == train::backward_call::kind::check) {
    return {};
  }
  ROWPOOL_TRY(
      clear(stream, of_weights ? call.values : nullptr, static_cast<std::size_t>(all.positions)));
  if (of_weights || all.winners != nullptr) {
    ROWPOOL_TRY(launch(walk_bags_kernel(), blocks_for(plan, all.bag_count), stream, call));
  }
  if (of_weights) {
    return {};
  }
  if (all.positions > chunk_rows) {
    ROWPOOL_TRY(launch(long_rows_kernel(), blocks_for(plan, train::chunk::places(all.positions)),
                       stream, call));
  }
  const int blocks = blocks_for(
      plan, all.wide_teams > 0
                ? std::min<std::int64_t>(most_rows, all.wide_teams / block_warps * block_warps)
                : most_rows);
  if (update_kernel == nullptr) {
    return launch(accumulate_kernel(), blocks, stream, call);
  }
  return launch(update_kernel, blocks, stream, call, *static_cast<const std::byte*>(optimizer));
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
  const result<std::int64_t> sort = sort_bytes(job.trainer, size.positions);
  ROWPOOL_TRY(sort.status());
  const std::int64_t features = std::ssize(job.trainer.features);
  // For the count of runs, and for rounding.
  constexpr std::int64_t extra = 32;
  job.bytes = workspace::listing_bytes({features, features * size.ranks, features + size.bags}) +
              *sort + extra;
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

  ROWPOOL_TRY(clear(stream, options.first_fault));
  ROWPOOL_TRY(clear(stream, options.fault_counts.data(), options.fault_counts.size()));
  static_assert(train::ignored_key == ~train::key{0});
  ROWPOOL_TRY(clear(stream, all.keys, static_cast<std::size_t>(all.positions), 0xFF));
  workspace scratch(options.workspace);
  if (job.lookup != nullptr) {
    ROWPOOL_TRY(queue_request(plan, job, scratch, stream));
  } else if (job.sparse.count != nullptr) {
    ROWPOOL_TRY(launch(group_sparse_kernel(), blocks_for(plan, ceil_div(all.positions, warp_lanes)),
                       stream, job.sparse, all, options.first_fault));
  }
  auto* runs = scratch.allocate<std::int32_t>(1);
  if (all.positions > 0) {
    ROWPOOL_TRY(queue_sort(plan, job, runs, scratch, stream));
  }
  return keep_slots(
      plan, stream,
      launch(finish_grouping_kernel(), dim3(1), 1, stream, all, runs, options.first_fault));
}

status queue_job(cudaStream_t stream, const train::backward_job& job) {
  const train::backward_call& call = job.call;
  const train::erased_optimizer& optimizer = job.optimizer;
  const profiler_range range(optimizer.settings != nullptr ? "update" : "gradient");
  const auto here = plan_here(job.trainer.plan());
  ROWPOOL_TRY(here.status());
  const prepared_plan& plan = **here;
  const reach memory{plan.state, stream};
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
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
