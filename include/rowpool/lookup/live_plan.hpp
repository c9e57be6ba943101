#pragma once

// Tables that change while they are served. docs/serving.md shows how.

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/lookup/live_changes.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool {

namespace detail::live {
struct state;
}

/// A plan whose tables can be updated and swapped while any number of lookups run. Those never
/// wait, and each sees all of a change or none of it.
///
/// Copies share it. Any thread may change it, and changes take turns. One that is refused changes
/// nothing. On CUDA a change waits for the executor's stream, so give changes a stream of their
/// own.
///
/// A child of `fork` has its own copy of a plan on the CPU. It can look rows up, and can change
/// them unless a change was under way during the fork.
class live_plan {
 public:
  /// The plan to give any lookup, which on CUDA needs its workspace. Its `tables()` stay those that
  /// it was made with.
  [[nodiscard]] const rowpool::plan& plan() const& { return plan_; }
  [[nodiscard]] rowpool::plan plan() const&& { return plan_; }

  /// The tables as they are now, after any swaps and growth.
  [[nodiscard]] ROWPOOL_COMPILED std::vector<live_table> tables() const;

  /// Writes rows into their tables' own memory, and inserts and erases keys. A table that outgrows
  /// its memory moves to some that the plan owns. It waits for the lookups that are running as it
  /// starts, and those that start after it returns see the new rows. It refuses ids out of range,
  /// ids that a remapping gives no row, and the rows that `quantize_into` refuses.
  ROWPOOL_COMPILED status update(const any_executor& exec,
                                 std::span<const row_update> updates) const;
  status update(const any_executor& exec, std::initializer_list<row_update> updates) const {
    return update(exec, std::span(updates.begin(), updates.size()));
  }

  /// Replaces tables for the lookups that start from now on, those of captured graphs too.
  /// Allocates nothing. It first waits for the change before to settle.
  ROWPOOL_COMPILED status swap(const any_executor& exec, std::span<const table_swap> swaps) const;
  status swap(const any_executor& exec, std::initializer_list<table_swap> swaps) const {
    return swap(exec, std::span(swaps.begin(), swaps.size()));
  }

  /// Whether no lookup can still be reading a table that was swapped out, so that it may be freed.
  [[nodiscard]] ROWPOOL_COMPILED result<bool> is_settled(const any_executor& exec) const;

  /// Waits until no lookup can still be reading a table that was swapped out.
  ROWPOOL_COMPILED status settle(const any_executor& exec) const;

 private:
  friend struct detail::internals;

  ROWPOOL_COMPILED explicit live_plan(const std::shared_ptr<detail::live::state>& made);

  std::shared_ptr<detail::live::state> state_;
  rowpool::plan plan_;
};

/// Checks tables and features as `make_plan` does, and makes a plan that can change. While a table
/// takes updates, only this plan may read its memory.
ROWPOOL_COMPILED result<live_plan> make_live_plan(const any_executor& exec,
                                                  std::vector<live_table> tables,
                                                  std::vector<feature> features);

/// Makes a live plan with one summed feature for each table.
ROWPOOL_COMPILED result<live_plan> make_live_plan(const any_executor& exec,
                                                  std::vector<live_table> tables);

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/lookup/detail/live_plan.ipp>
#endif
