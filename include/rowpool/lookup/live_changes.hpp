#pragma once

// The tables of a `live_plan`, and the changes that it takes.

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include <rowpool/core/detail/internals.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool {

/// Rows on the plan's device. A read-only table can be swapped out, but takes no updates.
class live_table {
 public:
  /// Borrows the rows. If they have an `owner`, a plan keeps it for as long as it may read them.
  live_table(const table_view& rows, std::shared_ptr<const void> owner = {})
      : view_(rows), owner_(std::move(owner)) {}
  live_table(const mutable_table_view& rows, std::shared_ptr<const void> owner = {})
      : view_(rows), owner_(std::move(owner)), writable_(true) {
    if (rows.remap.kind == remap_kind::keys) {
      state_.count_changes();
    }
  }

  /// The rows.
  [[nodiscard]] const table_view& view() const { return view_; }
  /// What keeps the rows alive, or null.
  [[nodiscard]] const std::shared_ptr<const void>& owner() const { return owner_; }
  /// Whether it takes updates.
  [[nodiscard]] bool writable() const { return writable_; }

 private:
  friend struct detail::internals;

  /// What the copies of a table share.
  struct shared_counts {
    /// Deltas and changes of keys, after which the rows are no longer what an earlier copy's index
    /// and publication say.
    std::atomic<std::int64_t> changes = 0;
    std::atomic<int> live_plans = 0;  ///< That have the table now.
  };

  struct provenance {
    std::uint64_t publication = 0;  ///< What a delta must follow, or 0 if none can.
    std::int64_t capacity = 0;      ///< The rows that there is room for, if more than it has.
    std::shared_ptr<const void> rows_owner{};  ///< If the rows can be kept without their index.
    std::shared_ptr<shared_counts> counts{};   ///< Null if it has neither keys nor a publication.
    /// Bars its model's own plan once its keys change, or is null.
    std::shared_ptr<std::atomic<bool>> is_model_stale{};
    std::int64_t seen_changes = 0;
    bool has_own_keys = false;  ///< Whether its keys have changed other than by a delta.

    void count_changes() { counts = counts ? counts : std::make_shared<shared_counts>(); }
  };

  table_view view_;
  std::shared_ptr<const void> owner_;
  bool writable_ = false;
  provenance state_;
};

/// New rows for one table, in host memory.
struct row_update {
  int table = 0;
  /// The table's ids, after any transform. -1 is skipped unless the table has keys, and so is an id
  /// that an array remapping marks as pruned. Of ids that share a row, the last counts.
  index_span ids{};
  /// One for each id: floats, or rows in any format. Those in the table's encoding are copied
  /// exactly. They have no remapping.
  table_view rows{};
  /// Whether to pass over an id that the table's hash map or key index lacks, instead of refusing.
  bool skip_unmapped = false;
  /// Whether a value beyond a float format's range becomes the nearest that it holds.
  bool saturate = false;
  /// For a table with keys: whether an id that it lacks gets a row.
  bool insert = false;
  /// For a table with keys: ids that become unknown, before `ids` are written. They need not be
  /// known.
  index_span erased{};
};

/// A table's replacement, which is borrowed until it is swapped out and the plan has settled.
struct table_swap {
  int table;
  live_table with;  ///< Of the same width and layout, with any rows and remapping.
};

}  // namespace rowpool
