#pragma once

// Keeps a RocksDB store going on a disk that is nearly full. RocksDB's own compactions cannot: the
// files that they replace stay until the next commit.

#include "src/rocksdb/database.hpp"

namespace rowpool::storage::detail::rocks {

/// Whether the disk has been full, or is so nearly full that dead records should go now.
bool is_short_of_space(const locked_folder& folder, const checkpoint& commit);

/// Compacts the last commit a few files at a time, publishing it after each step, until there is
/// space or nothing more to gain. No database may be open for writing.
status reclaim(locked_folder& folder, rocksdb::Options options, const checkpoint& commit);

/// Sets aside the space that a step of `reclaim` needs.
void refill_reserve(const locked_folder& folder, const checkpoint& commit);

}  // namespace rowpool::storage::detail::rocks
