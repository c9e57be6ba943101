#pragma once

// Divides a lookup into tasks of equal work. A task is a range of features and bags, so it mostly
// reads whole tables, whose hot rows then stay in its own core's cache.

#include <algorithm>
#include <cstdint>
#include <span>

#include <rowpool/lookup/detail/host/task_context.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// Where one task ends and the next begins.
struct cut {
  int step;  ///< For `task_context::feature_at`.
  /// A bag of that feature; in a sequence lookup, a count of its indices.
  std::int64_t item;
};

class feature_work {
 public:
  feature_work(const task_context& context, const prepared_feature& feature)
      : source_(context.job.source(feature.number)),
        sequence_(context.sequence()),
        first_(source_.start(0)),
        indices_(std::max<std::int64_t>(source_.start(source_.bags) - first_, 0)),
        per_index_(static_cast<double>(feature.row_bytes + item_overhead)),
        per_result_(static_cast<double>(row_bytes(context.job.out.layout, feature.table.width) +
                                        item_overhead)) {}

  [[nodiscard]] double total() const { return work(sequence_ ? indices_ : source_.bags, indices_); }

  /// The items that make up `share` of the work. It never falls as `share` grows, even if the
  /// offsets are out of order, so no bag is missed or done twice.
  [[nodiscard]] std::int64_t items_in(double share) const {
    if (sequence_) {
      return std::min(indices_, static_cast<std::int64_t>(share / (per_index_ + per_result_)));
    }
    std::int64_t low = 0;
    if (source_.form == bag_form::lengths) {
      for (std::int64_t position = 0; low < source_.bags && work(low, position) < share; ++low) {
        position = source_.bag(low, position).end;
      }
      return low;
    }
    for (std::int64_t high = source_.bags; low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      if (work(middle, source_.start(middle) - first_) < share) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  [[nodiscard]] double work(std::int64_t results, std::int64_t indices) const {
    return static_cast<double>(results) * per_result_ + static_cast<double>(indices) * per_index_;
  }

  bag_source source_;
  bool sequence_;
  std::int64_t first_;
  std::int64_t indices_;
  double per_index_;
  double per_result_;
};

/// Returns the number of tasks, and writes one more cut than that.
inline int partition(const task_context& context, int threads, std::span<cut, max_tasks + 1> cuts) {
  const int features = context.plan.shape.feature_count();
  double total = 0;
  for (int step = 0; threads > 1 && step < features; ++step) {
    total += feature_work(context, context.feature_at(step)).total();
  }
  const int tasks = task_count(total, threads);
  int next = 1;
  double before = 0;
  for (int step = 0; step < features && next < tasks; ++step) {
    const feature_work own(context, context.feature_at(step));
    for (; next < tasks && total * next / tasks < before + own.total(); ++next) {
      cuts.data()[next] = {step, own.items_in(total * next / tasks - before)};
    }
    before += own.total();
  }
  cuts[0] = {0, 0};
  std::fill(cuts.begin() + next, cuts.begin() + tasks + 1, cut{features, 0});
  return tasks;
}

}  // namespace rowpool::detail::host
