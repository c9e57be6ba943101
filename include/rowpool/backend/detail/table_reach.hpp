#pragma once

#include <rowpool/core/status.hpp>
#include <rowpool/formats/table_view.hpp>

namespace rowpool::detail {

/// Calls `memory.check_reach(name, pointer)` for each array of a table. That includes the last row,
/// which a wrong shape would put outside its allocation.
template <class Memory>
status check_table_reach(const Memory& memory, const table_view& table) {
  if (table.remap.kind != remap_kind::none && !table.remap.entries.empty()) {
    ROWPOOL_TRY(memory.check_reach("the remapping", table.remap.entries.data()));
  }
  if (table.rows == 0) {
    return {};
  }
  ROWPOOL_TRY(memory.check_reach("data", table.data));
  ROWPOOL_TRY(memory.check_reach("scales", table.scales));
  ROWPOOL_TRY(memory.check_reach("biases", table.biases));
  return memory.check_reach("the end of the last row",
                            table.row(table.rows - 1) + row_bytes(table.layout, table.width) - 1);
}

}  // namespace rowpool::detail
