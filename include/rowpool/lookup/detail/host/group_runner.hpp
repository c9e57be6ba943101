#pragma once

// Takes a feature's ordinary bags to the kernels: those that are neither long nor clamped. They go
// as they are for as long as a kernel takes them, and then in groups whose rows are listed first.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/host/resolve.hpp>
#include <rowpool/lookup/detail/host/result_writer.hpp>

namespace rowpool::detail::host {

/// What a mean multiplies the sum of the indices from `begin` up to `end` by.
inline float mean_factor_of(const prepared_feature& feature, const bag_list& bags,
                            std::int64_t begin, std::int64_t end) {
  auto divisor = static_cast<double>(end - begin);
  const bool by_weight = feature.normalized && bags.weights != nullptr;
  if (by_weight || may_skip(feature.table, feature.rules)) {
    divisor = 0;
    for (std::int64_t i = begin; i < end; ++i) {
      const double share = by_weight ? bags.weights[i] : 1;
      divisor += counts_in_mean(feature.table, feature.rules, bags.indices[i]) ? share : 0;
    }
  }
  return mean_factor(divisor);
}

class group_runner {
 public:
  explicit group_runner(const task_context& context) : writer_(context), context_(context) {}

  /// Returns how many bags come before the first that is not ordinary. It changes `bags`.
  std::int64_t run(bag_group group, bag_list& bags, bool bursts) {
    const std::int64_t all = bags.ends.size();
    std::int64_t done = 0;
    if (!bursts && group.feature.is_direct && context_.patch_of(group.feature) == nullptr) {
      done = writer_.run(group, bags);
      if (done == all) {
        return all;
      }
      skip_bags(bags, done, position_after(bags, done));
    }
    for (std::int64_t burst_end = bags.begin;;) {
      std::int64_t count =
          list_ends(bags, std::min<std::int64_t>(all - done, group_rows), group_rows, ends_.data());
      while (count > 0 && ends_.data()[count - 1] > bags.indices.size() - bags.begin) {
        --count;
      }
      if (count == 0) {
        return done;
      }
      const std::int64_t end = bags.begin + ends_.data()[count - 1];
      if (const std::int64_t last = std::min(end + burst_lead, bags.prefetch_end + bags.ahead);
          bursts && burst_end < last) {
        prefetch_rows(group.feature, bags.indices, burst_end, last, 1);
        burst_end = last;
      }
      bag_group some = group;
      some.first_bag += done;
      run_group(some, bags, {ends_.data(), count});
      done += count;
      if (done == all) {
        return all;
      }
      skip_bags(bags, count, end);
    }
  }

  /// Runs one group of the bags that `from` starts with. Their `ends` count from its `begin`.
  void run_group(const bag_group& group, const bag_list& from, const index_span& ends) {
    const prepared_feature& feature = group.feature;
    bag_list bags = from;
    move_origin(bags, from.begin);
    bags.ends = ends;
    bags.form = end_form::positions;
    if (!feature.position_weights.empty() && !context_.sequence()) [[unlikely]] {
      weigh_by_position(group, bags);
    }
    // Such a mean is over the rows that are listed, unless there are faults among them.
    const bool counts_rows = skips_unknown(feature.table.remap) && !feature.normalized;
    const bool needs_factors = bags.is_mean && bags.factors == nullptr;
    if (needs_factors && !counts_rows) {
      bags.factors = find_factors(feature, bags);
    }
    const bool may_be_plain = feature.is_plain && context_.patch_of(feature) == nullptr &&
                              !feature.pads(bags.indices, 0, ends[ends.size() - 1]);
    const std::int64_t done = may_be_plain ? writer_.run(group, bags) : 0;
    if (done == ends.size()) {
      return;
    }
    skip_bags(bags, done, position_after(bags, done));
    const index_span indices = bags.indices;
    const std::int64_t faults =
        resolver_.rewrite(feature, context_.patch_of(feature), context_.job.options.bounds, bags);
    if (needs_factors && counts_rows && faults > 0) [[unlikely]] {
      bags.factors = find_factors(feature, {.indices = indices, .ends = ends});
    }
    writer_.run({feature, group.columns, group.first_bag + done, group.part, group.in_place}, bags);
    // Later panels and sweeps of a wide row meet the same indices again.
    if (faults > 0 && group.part.first_column == 0 &&
        (group.part.measure_only || !context_.sweeps_twice(feature))) {
      context_.faults.add_bad_indices(feature.number, faults);
    }
  }

 private:
  const float* find_factors(const prepared_feature& feature, const bag_list& bags) {
    for (std::int64_t bag = 0; bag < bags.ends.size(); ++bag) {
      factors_.data()[bag] =
          mean_factor_of(feature, bags, bag == 0 ? 0 : bags.ends[bag - 1], bags.ends[bag]);
    }
    return factors_.data();
  }

  void weigh_by_position(const bag_group& group, bag_list& bags) {
    const std::span<const float> weights = group.feature.position_weights;
    for (std::int64_t bag = 0, i = 0; bag < bags.ends.size(); ++bag) {
      for (auto position = to_size(group.part.first_position); i < bags.ends[bag];
           ++i, ++position) {
        weights_.data()[i] = position < weights.size() ? weights[position] : 0;
      }
    }
    bags.weights = weights_.data();
  }

  result_writer writer_;
  const task_context& context_;
  resolver resolver_;
  std::array<std::int32_t, group_rows> ends_;
  std::array<float, group_rows> factors_;
  std::array<float, group_capacity> weights_;
};

}  // namespace rowpool::detail::host
