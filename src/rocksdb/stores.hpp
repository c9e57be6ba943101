#pragma once

// The two RocksDB stores: the writer, and a reader of one commit that never changes.

#include "src/rocksdb/database.hpp"

namespace rowpool::storage::detail::rocks {

using opened_store = result<std::shared_ptr<row_store>>;

/// What the folder's last commit holds.
struct stored_commit {
  checkpoint contents;
  manifest last;
};

/// Reads the last commit and checks that its files are there. It changes nothing.
result<stored_commit> probe(const std::shared_ptr<const directory>& folder,
                            const rocksdb::Options& options);

/// Opens the last commit, and pins its files for as long as the result lives.
opened_store open_reader(const std::shared_ptr<const directory>& folder,
                         const rocksdb::Options& options);

/// Takes the folder's lock and opens the last commit, or makes a store if the folder is blank.
opened_store open_writer(const std::shared_ptr<const directory>& files, const schema& tables,
                         const rocksdb::Options& options, std::shared_ptr<disk> drive);

/// `options`, but with table files opened when they are first read.
rocksdb::Options opening_lazily(rocksdb::Options options);

}  // namespace rowpool::storage::detail::rocks
