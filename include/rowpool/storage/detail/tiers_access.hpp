#pragma once

// What sharded tables need of tiered tables and their snapshots, beyond the public calls.

#include <rowpool/io/detail/streamed.hpp>
#include <rowpool/io/detail/table_source.hpp>
#include <rowpool/storage/tiered.hpp>

namespace rowpool::storage::detail {

/// Only `update` checks its arguments.
struct ROWPOOL_API tiers_access {
  static status update(const tiered_tables& tables, const any_executor& exec, const batch& held,
                       const grouping& grouping,
                       const rowpool::detail::train::erased_optimizer& optimizer,
                       const backward_options& options);
  static status restore(const tiered_tables& tables, int table, std::span<const std::int64_t> ids,
                        std::span<const std::byte> records);
  static result<std::int64_t> count_rows(const tiered_tables& tables, int table);
  static result<std::int64_t> refresh(const tiered_tables& tables);
  static std::int64_t decays(const tiered_tables& tables, int table);
  static status set_decays(const tiered_tables& tables, int table, std::int64_t count);
};

struct snapshot_access {
  /// One table, for a checkpoint that reads it as it is written.
  ROWPOOL_API static result<io::detail::streamed_table> stream(const snapshot& from, int table);
  /// All tables, to be published.
  ROWPOOL_API static result<io::detail::table_sources> sources(const snapshot& from);
};

}  // namespace rowpool::storage::detail
