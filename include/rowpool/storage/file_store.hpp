#pragma once

// The row store that needs only a folder. docs/store-format.md describes its files.

#include <cstdint>
#include <filesystem>
#include <memory>

#include <rowpool/storage/row_store.hpp>

namespace rowpool::storage {

/// How a file store is opened.
struct file_store_options {
  /// Sees the last commit before it was opened or refreshed, and may be open beside a writer.
  bool read_only = false;
  /// Whether to bypass the page cache, and to read through io_uring. Where the system refuses
  /// either, `pread` threads do the reading.
  bool direct_io = true;
  bool io_uring = true;
  /// The most that a file holds, from 64 KiB to 64 GiB. 0 is 256 MiB for a new store. A store that
  /// exists takes only 0 or the size that it was made with.
  std::int64_t segment_bytes = 0;
};

/// What a file store holds now.
struct file_store_statistics {
  std::int64_t rows = 0;        ///< The stored rows of all tables.
  std::int64_t live_bytes = 0;  ///< The records of those rows, with their headers.
  /// The store's files, with a writer's reserve and without those that only snapshots read.
  std::int64_t disk_bytes = 0;
  std::int64_t index_bytes = 0;    ///< The memory that says where each row is.
  bool direct_io = false;          ///< Whether reads bypass the page cache.
  bool io_uring = false;           ///< Whether reads go through io_uring.
  std::int64_t journal_bytes = 0;  ///< The live records that list the changes, for deltas.
};

/// A row store in a folder, from `open_file_store`. Any number of threads may use it.
///
/// After a failed write or sync, it refuses all further changes. Changes since the last commit are
/// dropped when it is destroyed. It follows its folder if that is moved. A child of `fork` can read
/// a read-only store or a snapshot; a writable store refuses its calls there.
class ROWPOOL_API file_store : public row_store {
 public:
  /// Takes its tables, as any store does.
  using row_store::row_store;

  /// What the store holds now, with its uncommitted changes.
  [[nodiscard]] virtual file_store_statistics statistics() const = 0;
};

/// Opens the store in `folder`, which must have these tables. If the folder is missing or empty, it
/// makes one. Opening reads only the lists of ids. Damage is `bad_file`, with the file's name, from
/// the call that meets it.
ROWPOOL_API result<std::shared_ptr<file_store>> open_file_store(
    const std::filesystem::path& folder, const schema& tables,
    const file_store_options& options = {});

/// Opens a store that exists, whatever its tables.
ROWPOOL_API result<std::shared_ptr<file_store>> reopen_file_store(
    const std::filesystem::path& folder, const file_store_options& options = {});

/// Opens, read-only, the commit that a `descriptor()` names.
ROWPOOL_API result<std::shared_ptr<file_store>> open_descriptor(std::string_view descriptor);

}  // namespace rowpool::storage
