#pragma once

// A grouping on the host, from a checked job to its status.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/one_thread.hpp>
#include <rowpool/lookup/detail/host/first_fault.hpp>
#include <rowpool/train/detail/bag_steps.hpp>
#include <rowpool/train/detail/host/sort.hpp>

namespace rowpool::detail::host {

/// One bag of a request.
struct bag_to_group {
  int feature;
  bag_range range;
  std::int64_t first_position;  ///< Of the feature's index 0.
  std::int64_t number;          ///< Among the bags of all features, if it is pooled,
  const std::byte* gradient;    ///< as is this.
};

/// Writes a bag's keys and occurrences. Returns how many of its indices are bad.
inline std::int64_t group_bag(const train::grouped& all, const bag_source& source,
                              const bag_to_group& bag, bounds_policy policy) {
  const train::feature_entry how = all.features[bag.feature];
  const train::key_maker key_of(how, all.tables[how.table], policy);
  const index_span indices = source.indices;
  train::key* keys = all.keys + bag.first_position;
  std::int64_t faults = 0;
  for (std::int64_t i = bag.range.begin; i < bag.range.end; ++i) {
    keys[i] = key_of(indices[i], faults);
  }
  if (all.kind == train::gradient_kind::pooled) {
    const float factor =
        train::factor_of(one_thread(), how, all.tables[how.table], source, bag.range);
    train::occurrence* occurrences = all.occurrences + bag.first_position;
    for (std::int64_t i = bag.range.begin; i < bag.range.end; ++i) {
      occurrences[i] = {static_cast<std::int32_t>(bag.number),
                        source.weights != nullptr ? source.weights[i] * factor : factor};
    }
    all.bags[bag.number] = {
        bag.gradient, static_cast<std::int32_t>(bag.first_position + bag.range.begin),
        static_cast<std::int32_t>(bag.first_position + bag.range.end), bag.feature, factor};
  }
  return faults;
}

/// Groups the bags numbered `first` up to `last`, among those of all features.
inline void group_bags(const task_context& context, const train::grouped& all, std::int64_t first,
                       std::int64_t last) {
  const lookup_job& job = context.job;
  std::int64_t first_bag = 0;
  std::int64_t first_position = 0;
  for (int f = 0; f < job.shape().feature_count() && first_bag < last; ++f) {
    const bag_source source = job.source(f);
    const std::int64_t end = std::min(last - first_bag, source.bags);
    std::int64_t bag = std::max<std::int64_t>(first - first_bag, 0);
    std::int64_t position = bag < end ? source.start(bag) : 0;
    std::int64_t faults = 0;
    for (std::int64_t rank = 0; bag < end; ++rank) {
      const output_block block =
          context.sequence() ? output_block{0, end, nullptr, 0} : job.block(f, rank);
      for (; bag < std::min(end, block.first_bag + block.bags); ++bag) {
        const bag_range range = source.bag(bag, position);
        const std::byte* gradient = block.data + (bag - block.first_bag) * block.stride;
        faults += group_bag(all, source, {f, range, first_position, first_bag + bag, gradient},
                            job.options.bounds);
        position = range.end;
      }
    }
    if (faults > 0) {
      context.faults.add_bad_indices(f, faults);
    }
    first_bag += source.bags;
    first_position += job.sequence_rows(f);
  }
}

inline fault_record group_request(train::grouping_job& job, cpu::scheduler* threads) {
  const lookup_job& lookup = *job.lookup;
  train::grouped& all = job.all;
  fault_tally faults(lookup.options);
  const task_context context{lookup, static_cast<const prepared_plan&>(*lookup.plan), faults,
                             false};
  const bounds_policy policy = lookup.options.bounds;
  // Bags that overlapped would have tasks write the same positions, so they are refused first.
  if (const fault_record found = context.sequence() ? first_sequence_bounds_fault(context)
                                                    : first_input_fault(context, false);
      found.kind != fault_kind::none) {
    return context.sequence() || policy != bounds_policy::fatal ? found
                                                                : first_input_fault(context, true);
  }
  const std::int64_t bags = extent_of(lookup).bags;
  all.bag_count = static_cast<std::int32_t>(bags);
  const int tasks =
      task_count(32.0 * all.positions + 64.0 * static_cast<double>(bags), concurrency_of(threads));
  run_tasks(threads, tasks, [&](int task) {
    std::fill(all.keys + std::int64_t{all.positions} * task / tasks,
              all.keys + std::int64_t{all.positions} * (task + 1) / tasks, train::ignored_key);
  });
  run_tasks(threads, tasks, [&](int task) {
    group_bags(context, all, bags * task / tasks, bags * (task + 1) / tasks);
  });
  fault_record found;
  if (faults.bad_indices() && (policy == bounds_policy::fatal ||
                               (counts_faults(policy) && job.options.first_fault != nullptr))) {
    found = first_input_fault(context, true);
    found.tolerated = is_lenient(policy) ? 1 : 0;
  }
  return found;
}

inline fault_record group_sparse(const train::grouping_job& job) {
  fault_record found = job.sparse.count_fault(job.all);
  for (std::int32_t position = 0; position < job.all.positions && found.kind == fault_kind::none;
       ++position) {
    found = job.sparse.group(job.all, position);
  }
  return found;
}

inline status group(train::grouping_job& job, cpu::scheduler* threads) {
  ROWPOOL_TRY(job.trainer.plan().check_device(host_device));
  train::grouped& all = job.all;
  const bool dense = all.kind == train::gradient_kind::dense;
  std::ranges::fill(job.options.fault_counts, 0);
  // An earlier grouping in this workspace must not be usable once it is half overwritten.
  *all.progress = {false, 0, 0, {}, true};
  const fault_record found = dense                   ? fault_record{}
                             : job.lookup != nullptr ? group_request(job, threads)
                                                     : group_sparse(job);
  if (job.options.first_fault != nullptr) {
    *job.options.first_fault = found;
  }
  ROWPOOL_TRY(found.to_status());
  all.progress->rows =
      dense ? static_cast<std::int64_t>(all.trained_keys) : key_sorter(job, threads).run();
  all.progress->refused = false;
  return {};
}

}  // namespace rowpool::detail::host
