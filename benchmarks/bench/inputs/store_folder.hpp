#pragma once

// What the commands that use a file store share. Failures throw `error`.

#include <filesystem>
#include <memory>

#include <rowpool/storage/file_store.hpp>
#include <rowpool/workload/config.hpp>

#include "benchmarks/bench/flags/options.hpp"

namespace rowpool::bench {

class report;

/// Whether a folder holds a file store or a RocksDB one.
bool holds_store(const std::filesystem::path& folder);

/// Null if there is none. One whose filling by this program was cut short counts as none.
std::shared_ptr<storage::file_store> open_filled(const store_flags& flags, bool writes);

/// Marks the store as being written. Refuses tables that would not fit on the disk.
std::shared_ptr<storage::file_store> open_to_fill(const store_flags& flags,
                                                  const storage::schema& tables);

/// Refuses a stored table of which the flags ask something else. `number` counts in their lists,
/// and `asked` is a shape that they give in another way.
void check_table_agrees(const command_options& options, const storage::table_spec& stored,
                        std::size_t number, const std::optional<workload::table_shape>& asked);

/// The layout that the flags ask for, with its scales inside its rows, as a store keeps them.
row_layout stored_layout(const table_flags& flags, const row_layout& source = {});

/// `fill_seconds` is 0 for a store that existed.
void describe_store(const store_flags& flags, const storage::file_store& store, double fill_seconds,
                    report& out);

}  // namespace rowpool::bench
