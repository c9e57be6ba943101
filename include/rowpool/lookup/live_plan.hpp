#pragma once

// Tables that change while they are served. docs/serving.md shows how.

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/lookup/detail/live/writer.hpp>
#include <rowpool/lookup/live_changes.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool {

/// A plan whose tables can be updated and swapped while any number of lookups run. Those never
/// wait, and each sees all of a change or none of it.
///
/// Copies share it. Any thread may change it, and changes take turns. One that is refused changes
/// nothing. On CUDA they wait for the executor's stream, which is best one of their own.
///
/// A child of `fork` has its own copy of a plan on the CPU. It can look rows up, and can change
/// them unless a change was under way during the fork.
class live_plan {
 public:
  /// For `make_live_plan`.
  explicit live_plan(const std::shared_ptr<detail::live::state>& made)
      : state_(made), plan_(std::shared_ptr<const detail::plan_state>(made, made->run.state())) {}

  /// For any lookup, which on CUDA needs its workspace. Its `tables()` stay those that it was made
  /// with.
  [[nodiscard]] const rowpool::plan& plan() const& { return plan_; }
  [[nodiscard]] rowpool::plan plan() const&& { return plan_; }

  /// As they are now.
  [[nodiscard]] std::vector<live_table> tables() const {
    const std::lock_guard lock(state_->listing);
    return state_->tables;
  }

  /// Writes rows into their tables' own memory. It waits for the lookups that are running as it
  /// starts, and those that start after it returns see the new rows. It refuses ids out of range,
  /// ids that a remapping gives no row, and the rows that `quantize_into` refuses.
  template <executor Executor>
  status update(const Executor& exec, std::span<const row_update> updates) const {
    return detail::live::writer(exec, *state_).update(updates);
  }
  template <executor Executor>
  status update(const Executor& exec, std::initializer_list<row_update> updates) const {
    return update(exec, std::span(updates.begin(), updates.size()));
  }

  /// Replaces tables for the lookups that start from now on, those of captured graphs too.
  /// Allocates nothing. It first waits for the change before to settle.
  template <executor Executor>
  status swap(const Executor& exec, std::span<const table_swap> swaps) const {
    return detail::live::writer(exec, *state_).swap(swaps);
  }
  template <executor Executor>
  status swap(const Executor& exec, std::initializer_list<table_swap> swaps) const {
    return swap(exec, std::span(swaps.begin(), swaps.size()));
  }

  /// Whether no lookup can still be reading a table that was swapped out, so that it may be freed.
  template <executor Executor>
  result<bool> is_settled(const Executor& exec) const {
    return detail::live::writer(exec, *state_).is_settled();
  }

  /// Waits until that is so.
  template <executor Executor>
  status settle(const Executor& exec) const {
    return detail::live::writer(exec, *state_).settle();
  }

 private:
  std::shared_ptr<detail::live::state> state_;
  rowpool::plan plan_;
};

/// Like `make_plan`. While a table takes updates, only this plan may read its memory.
template <executor Executor>
result<live_plan> make_live_plan(const Executor& exec, std::vector<live_table> tables,
                                 std::vector<feature> features) {
  const auto made = detail::live::make_state(exec, std::move(tables), std::move(features));
  ROWPOOL_TRY(made.status());
  return live_plan(*made);
}

/// A live plan with one summed feature for each table.
template <executor Executor>
result<live_plan> make_live_plan(const Executor& exec, std::vector<live_table> tables) {
  const std::size_t count = tables.size();
  return make_live_plan(exec, std::move(tables), detail::one_feature_each(count));
}

}  // namespace rowpool
