#pragma once

// The tables of a `live_plan`, and the changes that it takes.

#include <rowpool/index_span.hpp>
#include <rowpool/table_view.hpp>

namespace rowpool {

/// Borrowed rows, on the plan's device. A read-only table can be swapped out, but takes no updates.
class live_table {
 public:
  live_table(const table_view& rows) : view_(rows) {}
  live_table(const mutable_table_view& rows) : view_(rows), writable_(true) {}

  [[nodiscard]] const table_view& view() const { return view_; }
  [[nodiscard]] bool writable() const { return writable_; }

 private:
  table_view view_;
  bool writable_ = false;
};

/// New rows for one table, in host memory.
struct row_update {
  int table = 0;
  /// As a lookup has them. Pruned ids are skipped, and of ids that share a row the last counts.
  index_span ids{};
  /// One for each id: floats, or rows in any format. Those in the table's encoding are copied
  /// exactly.
  table_view rows{};
};

/// A table's replacement, which is borrowed until it is swapped out and the plan has settled.
struct table_swap {
  int table;
  live_table with;  ///< Of the same width and layout, with any rows and remapping.
};

}  // namespace rowpool
