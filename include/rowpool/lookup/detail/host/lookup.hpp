#pragma once

// A lookup on the host, from a checked job to its status.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/lookup/detail/counting.hpp>
#include <rowpool/lookup/detail/host/broadcast.hpp>
#include <rowpool/lookup/detail/host/first_fault.hpp>
#include <rowpool/lookup/detail/host/partition.hpp>
#include <rowpool/lookup/detail/host/plan_versions.hpp>
#include <rowpool/lookup/detail/host/task.hpp>
#include <rowpool/lookup/detail/lookup_checks.hpp>

namespace rowpool::detail::host {

inline bool is_large(const lookup_job& job) {
  const lookup_output& out = job.out;
  const std::int64_t columns = needed_columns(job);
  // A sequence lookup's buffer may have room for more rows than this request has.
  const bool few = job.kind == lookup_kind::sequence && !job.request->per_feature();
  const std::int64_t rows = few ? std::min(out.rows, job.request->all().indices.size()) : out.rows;
  return rows * columns * out.element_bytes >= least_streamed_bytes;
}

/// The fault that fails the call, if any.
inline fault_record fatal_fault(const task_context& context) {
  const bounds_policy policy = context.job.options.bounds;
  const fault_tally& found = context.faults;
  const bool checks_indices = policy == bounds_policy::fatal;
  if ((found.bad_bags() && !is_lenient(policy)) || (found.bad_indices() && checks_indices)) {
    return first_input_fault(context, checks_indices);
  }
  return found.refused_output() ? refused_output_fault(context, *found.refused_output())
                                : fault_record{};
}

inline void count(const task_context& context) {
  for (const prepared_feature& feature : context.plan.features) {
    const bag_source source = context.job.source(feature.number);
    feature_counters own = count_indices(feature.table, feature.rules, source.indices,
                                         source.start(0), source.start(source.bags));
    own.bags = source.bags;
    add_atomically(context.job.options.counters.data()[feature.number], own);
  }
}

inline status run_version(const lookup_job& job, const prepared_plan& plan,
                          const row_patch* patches, cpu::scheduler* threads) {
  const lookup_options& options = job.options;
  std::ranges::fill(options.fault_counts, 0);
  fault_tally faults(options);
  const task_context context{job, plan, faults, is_large(job), patches};

  fault_record fatal = context.sequence() ? first_sequence_bounds_fault(context) : fault_record{};
  if (fatal.kind == fault_kind::none) {
    std::array<cut, max_tasks + 1> cuts;
    run_tasks(threads, partition(context, concurrency_of(threads), cuts), [&](int task) {
      lookup_task(context, cuts.data()[task], cuts.data()[task + 1]).run();
    });
    if (plan.has_position_weights && !context.sequence()) {
      count_long_bags(context);
    }
    fatal = fatal_fault(context);
  }
  if (options.first_fault != nullptr) {
    const bool counted = fatal.kind == fault_kind::none && counts_faults(options.bounds) &&
                         (faults.bad_bags() || faults.bad_indices());
    *options.first_fault = counted ? first_input_fault(context, true) : fatal;
    options.first_fault->tolerated = counted ? 1 : 0;
  }
  if (!options.counters.empty()) {
    count(context);
  }
  return job.broadcasts && fatal.kind == fault_kind::none ? broadcast(job, threads)
                                                          : job.shape().explain(fatal);
}

inline status lookup(const lookup_job& job, cpu::scheduler* threads) {
  ROWPOOL_TRY(job.plan->check_device(host_device));
  return with_current_version(*job.plan, [&](const prepared_plan& plan, const row_patch* patches) {
    return run_version(job, plan, patches, threads);
  });
}

}  // namespace rowpool::detail::host
