#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include <rowpool/backend/detail/fault_rules.hpp>
#include <rowpool/lookup/options.hpp>

namespace rowpool::detail::host {

/// What the tasks of one lookup find wrong. They only count; the first fault is looked for
/// afterwards, which keeps the hot path short and the answer independent of threads.
class fault_tally {
 public:
  /// A feature, and a bag of it or in a sequence lookup a position.
  using place = std::pair<int, std::int64_t>;

  explicit fault_tally(const lookup_options& options)
      : counts_(counts_faults(options.bounds) ? options.fault_counts : std::span<std::int64_t>{}) {}

  ROWPOOL_COLD void add_bad_indices(int feature, std::int64_t count) {
    const std::lock_guard lock(mutex_);
    bad_indices_ = true;
    count_for(feature, count);
  }

  ROWPOOL_COLD void add_bad_bag(int feature) {
    const std::lock_guard lock(mutex_);
    bad_bags_ = true;
    count_for(feature, 1);
  }

  ROWPOOL_COLD void add_refused_output(place where) {
    const std::lock_guard lock(mutex_);
    refused_ = refused_ ? std::min(*refused_, where) : where;
  }

  /// Read these once the tasks have ended.
  [[nodiscard]] bool bad_indices() const { return bad_indices_; }
  [[nodiscard]] bool bad_bags() const { return bad_bags_; }
  [[nodiscard]] const std::optional<place>& refused_output() const { return refused_; }

 private:
  void count_for(int feature, std::int64_t count) {
    if (!counts_.empty()) {
      counts_.data()[feature] += count;
    }
  }

  std::mutex mutex_;
  std::span<std::int64_t> counts_;
  bool bad_indices_ = false;
  bool bad_bags_ = false;
  std::optional<place> refused_;
};

}  // namespace rowpool::detail::host
