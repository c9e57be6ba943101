#pragma once

// One open RocksDB database of rows. It makes nothing last: that is `locked_folder::publish`.

#include <rocksdb/db.h>

#include <rowpool/storage/detail/manifest.hpp>

#include "src/rocksdb/folder.hpp"

namespace rowpool::storage::detail::rocks {

/// A version, and the data files that it needs.
struct checkpoint {
  version state;
  file_numbers files;
  std::int64_t bytes = 0;  ///< Of those files.
};

/// Any number of threads may read, beside one that makes the other calls.
class database {
 public:
  using opened = result<std::unique_ptr<database>>;

  /// Starts from `state`, or empty if that is null. With a `writer`, it discards the data files of
  /// other states. Without one, it has no threads and changes nothing in the folder.
  static opened open(const std::shared_ptr<const directory>& folder, locked_folder* writer,
                     rocksdb::Options options, const version* state);

  database(const std::shared_ptr<const directory>& folder, locked_folder* writer);
  database(const database&) = delete;
  database& operator=(const database&) = delete;
  ~database();

  status read(const schema& tables, std::span<const rows_to_read> batches) const;
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const;
  [[nodiscard]] std::int64_t estimated_rows() const;
  [[nodiscard]] result<manifest> read_manifest() const;
  /// The state that its files hold. Fails if one of them is missing or has the wrong size.
  [[nodiscard]] result<checkpoint> describe() const;

  status write(const schema& tables, const rows_to_write& batch);
  status remove(int table, std::span<const std::int64_t> ids);
  status write_manifest(const manifest& next);
  /// Writes and syncs all changes, and has the folder keep the files of that state.
  result<checkpoint> capture();
  /// Discards the data files that it no longer needs, those that were kept or pinned before too.
  status discard_obsolete();

  /// Merges a few files of the top level into the level below. Returns false if there is none left
  /// to merge. Automatic compactions must be off.
  result<bool> compact_some();

 private:
  [[nodiscard]] status checked(const rocksdb::Status& outcome) const;
  status read_some(const rows_to_read& batch, std::size_t record_bytes, std::size_t first,
                   std::size_t count) const;
  template <class Add>
  status change_each(std::size_t count, const Add& add);

  std::string path_;
  locked_folder* writer_;
  std::unique_ptr<rocksdb::Env> environment_;
  std::unique_ptr<rocksdb::DB> rows_;
};

}  // namespace rowpool::storage::detail::rocks
