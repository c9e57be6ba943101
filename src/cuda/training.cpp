// Training on CUDA, from checked calls to their launches.

#include <algorithm>
#include <array>
#include <cstring>

#include <rowpool/cuda.hpp>
#include <rowpool/train/detail/gradient_checks.hpp>

#include "src/cuda/kernels.hpp"
#include "src/cuda/listing.hpp"
#include "src/cuda/profiler_range.hpp"
#include "src/cuda/sort.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

/// For a warp each of `items`.
int blocks_for(const prepared_plan& run, std::int64_t items) {
  return warp_per_item_blocks(run.state.model, items);
}

result<std::int64_t> sort_bytes(const train::trainer_state& model, std::int64_t positions) {
  train::grouping_job job{model, model.blank, nullptr, {}, {}, nullptr, nullptr};
  job.all.positions = static_cast<std::int32_t>(positions);
  std::size_t bytes = 0;
  ROWPOOL_TRY(checked(sort_and_encode(job, nullptr, nullptr, bytes, nullptr), "size a sort"));
  return static_cast<std::int64_t>(bytes);
}

status queue_request(const prepared_plan& run, const train::grouping_job& job, workspace& scratch,
                     cudaStream_t stream) {
  const lookup_job& lookup = *job.lookup;
  const std::int64_t bags = extent_of(lookup).most_bags;
  if (run.features.empty() || (bags == 0 && lookup.vbe == nullptr)) {
    return {};
  }
  const auto call = describe_lookup(lookup, listing_of(lookup), scratch, stream);
  ROWPOOL_TRY(call.status());
  if (lookup.kind == lookup_kind::sequence) {
    ROWPOOL_TRY(check_sequence(run, *call, bags, stream));
  }
  ROWPOOL_TRY(clear(stream, job.all.bags, static_cast<std::size_t>(job.all.bag_count)));
  const feature_grid grid =
      feature_grid_for(run.state.model, call->request.features, bags, block_warps);
  return launch(group_request_kernel(), dimensions_of(grid), block_threads, stream, *call, job.all);
}

status queue_sort(const prepared_plan& run, const train::grouping_job& job, std::int32_t* runs,
                  workspace& scratch, cudaStream_t stream) {
  const std::int32_t count = job.all.positions;
  const result<std::int64_t> needed = sort_bytes(job.trainer, count);
  ROWPOOL_TRY(needed.status());
  ROWPOOL_TRY(launch(number_positions_kernel(), blocks_for(run, ceil_div(count + 1, warp_lanes)),
                     stream, job.spare_positions, count + 1));
  auto bytes = static_cast<std::size_t>(*needed);
  return checked(sort_and_encode(job, runs, scratch.allocate<std::byte>(*needed), bytes, stream),
                 "sort the indices");
}

status queue_backward(const prepared_plan& run, const train::backward_call& call,
                      fault_record* record, const void* update_kernel, const void* optimizer,
                      cudaStream_t stream) {
  const train::grouped& all = call.all;
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
  const auto trained = static_cast<std::int64_t>(all.trained_keys);
  const std::int64_t most_rows = all.kind == train::gradient_kind::dense
                                     ? trained
                                     : std::min<std::int64_t>(trained, all.positions);
  if (call.checks_finite) {
    ROWPOOL_TRY(launch(scan_gradient_kernel(), blocks_for(run, train::gradient_scan::items(all)),
                       stream, all));
    // Few blocks, since it nearly always has nothing to do.
    ROWPOOL_TRY(launch(check_rows_kernel(),
                       std::min(blocks_for(run, most_rows), run.state.model.multiprocessors),
                       stream, call));
  }
  ROWPOOL_TRY(launch(begin_backward_kernel(), dim3(1), 1, stream, call, record));
  if (call.what == train::backward_call::kind::check) {
    return {};
  }
  ROWPOOL_TRY(
      clear(stream, of_weights ? call.values : nullptr, static_cast<std::size_t>(all.positions)));
  if (of_weights || all.winners != nullptr) {
    ROWPOOL_TRY(launch(walk_bags_kernel(), blocks_for(run, all.bag_count), stream, call));
  }
  if (of_weights) {
    return {};
  }
  if (all.positions > chunk_rows) {
    ROWPOOL_TRY(launch(long_rows_kernel(), blocks_for(run, train::chunk::places(all.positions)),
                       stream, call));
  }
  const int blocks = blocks_for(
      run, all.wide_teams > 0
               ? std::min<std::int64_t>(most_rows, all.wide_teams / block_warps * block_warps)
               : most_rows);
  if (update_kernel == nullptr) {
    return launch(accumulate_kernel(), blocks, stream, call);
  }
  return launch(update_kernel, blocks, stream, call, *static_cast<const std::byte*>(optimizer));
}

status wait_for_verdict(const train::backward_call& call, const fault_record* record,
                        cudaStream_t stream) {
  train::progress state{};
  ROWPOOL_TRY(copy_and_wait(stream, &state, call.all.progress, sizeof state));
  if (state.proceeds) {
    return {};
  }
  fault_record found;
  ROWPOOL_TRY(copy_and_wait(stream, &found, record, sizeof found));
  const status refusal = found.to_status();
  return refusal ? invalid("the grouping failed, and its fault record has been used again")
                 : refusal;
}

}  // namespace
}  // namespace gpu

using cuda_training = training_backend<cuda::executor>;

status cuda_training::prepare(const cuda::executor& exec, train::trainer_state& made) {
  const auto run = gpu::plan_here(*made.forward.state());
  ROWPOOL_TRY(run.status());
  for (const train::table_entry& each : made.tables) {
    const bool has_state =
        each.weights.rows > 0 && made.given.data()[each.number].state().shape[1] > 0;
    ROWPOOL_TRY(about(gpu::reach{(*run)->state, exec.stream()}.check(
                          "its state", has_state ? each.state : nullptr),
                      "table ", each.number));
  }
  const auto tables = std::as_bytes(std::span(made.tables));
  const auto features = std::as_bytes(std::span(made.features));
  const auto memory = gpu::allocate_on_device(tables.size() + features.size());
  ROWPOOL_TRY(memory.status());
  made.device_copy = *memory;
  made.blank.tables = reinterpret_cast<const train::table_entry*>(memory->get());
  made.blank.features =
      reinterpret_cast<const train::feature_entry*>(memory->get() + tables.size());
  ROWPOOL_TRY(gpu::copy_and_wait(exec.stream(), memory->get(), tables.data(), tables.size()));
  return gpu::copy_and_wait(exec.stream(), memory->get() + tables.size(), features.data(),
                            features.size());
}

result<std::int64_t> cuda_training::own_bytes(const cuda::executor& /*exec*/,
                                              const train::trainer_state& model,
                                              const train::grouping_size& size) {
  ROWPOOL_TRY(gpu::plan_here(*model.forward.state()).status());
  const result<std::int64_t> sort = gpu::sort_bytes(model, size.positions);
  ROWPOOL_TRY(sort.status());
  const std::int64_t features = std::ssize(model.features);
  // For the count of runs, and for rounding.
  constexpr std::int64_t extra = 32;
  return gpu::workspace::listing_bytes({features, features * size.ranks, features + size.bags}) +
         *sort + extra;
}

status cuda_training::group(const cuda::executor& exec, train::grouping_job& job) {
  const gpu::profiler_range range("group");
  const auto here = gpu::plan_here(*job.trainer.forward.state());
  ROWPOOL_TRY(here.status());
  const gpu::prepared_plan& run = **here;
  const train::grouped& all = job.all;
  const lookup_options& options = job.options;
  cudaStream_t stream = exec.stream();
  if (options.first_fault == nullptr) {
    return invalid(
        "a grouping needs first_fault on CUDA, which is where it tells the update whether to go "
        "ahead");
  }
  const gpu::reach memory{run.state, stream};
  if (job.lookup != nullptr) {
    ROWPOOL_TRY(about(gpu::check_reach(memory, *job.lookup), "with the gradient as out"));
  } else {
    ROWPOOL_TRY(memory.check_registered("first_fault", options.first_fault));
    ROWPOOL_TRY(memory.check_registered("workspace", all.progress));
    ROWPOOL_TRY(memory.check("the gradient", all.gradient));
    ROWPOOL_TRY(memory.check("the gradient's rows", job.sparse.rows));
    ROWPOOL_TRY(memory.check("the gradient's count", job.sparse.count));
  }

  ROWPOOL_TRY(gpu::clear(stream, options.first_fault));
  ROWPOOL_TRY(gpu::clear(stream, options.fault_counts.data(), options.fault_counts.size()));
  static_assert(train::ignored_key == ~train::key{0});
  ROWPOOL_TRY(gpu::clear(stream, all.keys, static_cast<std::size_t>(all.positions), 0xFF));
  gpu::workspace scratch(options.workspace);
  if (job.lookup != nullptr) {
    ROWPOOL_TRY(gpu::queue_request(run, job, scratch, stream));
  } else if (job.sparse.count != nullptr) {
    ROWPOOL_TRY(gpu::launch(gpu::group_sparse_kernel(),
                            gpu::blocks_for(run, ceil_div(all.positions, gpu::warp_lanes)), stream,
                            job.sparse, all, options.first_fault));
  }
  auto* runs = scratch.allocate<std::int32_t>(1);
  if (all.positions > 0) {
    ROWPOOL_TRY(gpu::queue_sort(run, job, runs, scratch, stream));
  }
  return gpu::keep_slots(run, stream,
                         gpu::launch(gpu::finish_grouping_kernel(), dim3(1), 1, stream, all, runs,
                                     options.first_fault));
}

status cuda_training::run(const cuda::executor& exec, const train::trainer_state& model,
                          const train::backward_call& call, fault_record* record,
                          const void* update_kernel, const void* optimizer) {
  const gpu::profiler_range range(update_kernel != nullptr ? "update" : "gradient");
  const auto here = gpu::plan_here(*model.forward.state());
  ROWPOOL_TRY(here.status());
  const gpu::prepared_plan& run = **here;
  cudaStream_t stream = exec.stream();
  const gpu::reach memory{run.state, stream};
  const bool of_weights = call.what == train::backward_call::kind::weight_gradient;
  ROWPOOL_TRY(memory.check("step", call.step));
  ROWPOOL_TRY(of_weights ? memory.check_registered("out", call.values)
                         : memory.check("the gradient", call.values));
  ROWPOOL_TRY(memory.check("the gradient's rows", call.entry_rows));
  ROWPOOL_TRY(memory.check("the gradient's count", call.entry_count));

  ROWPOOL_TRY(call.waits ? gpu::check_not_capturing(stream, "updating tiered tables") : status{});

  const status queued = gpu::queue_backward(run, call, record, update_kernel, optimizer, stream);
  ROWPOOL_TRY(gpu::keep_slots(run, stream, queued));
  return call.waits ? gpu::wait_for_verdict(call, record, stream) : status{};
}

}  // namespace rowpool::detail
