#pragma once

// What the commands that use a file store share. Failures throw `error`.

#include <filesystem>
#include <memory>

#include <rowpool/storage/file_store.hpp>

#include "benchmarks/cli/options.hpp"

namespace rowpool::bench {

class report;

/// Null if there is none. One that has no commit, as when its filling was cut short, counts as
/// none.
std::shared_ptr<storage::file_store> open_filled(const store_flags& flags, bool writes);

/// Refuses tables that would not fit on the disk.
std::shared_ptr<storage::file_store> open_to_fill(const store_flags& flags,
                                                  const storage::schema& tables);

/// The layout that the flags ask for, with its scales inside its rows, as a store keeps them.
row_layout stored_layout(const table_flags& flags, const row_layout& source = {});

/// `fill_seconds` is 0 for a store that existed.
void describe_store(const store_flags& flags, const storage::file_store& store, double fill_seconds,
                    report& out);

}  // namespace rowpool::bench
