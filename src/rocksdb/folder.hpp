#pragma once

// The folder of a RocksDB store. It always holds a database that is exactly the last commit, and
// no file of that is ever changed. docs/rocksdb.md lists the files.

#include <mutex>
#include <set>

#include <rowpool/storage/detail/checks.hpp>

#include "src/support/disk/writable_folder.hpp"

namespace rowpool::storage::detail::rocks {

/// A state of the database, with nothing of it left in memtables.
struct version {
  std::string name;  ///< Of RocksDB's manifest, such as "MANIFEST-000005".
  std::string manifest;
};

/// The numbers of some data files, ascending.
using file_numbers = std::vector<std::int64_t>;

/// The number in the name of a table file or a blob file.
std::optional<std::int64_t> data_file_number(std::string_view name);

result<version> read_commit(const directory& folder);

/// The folder, for its one writer.
class locked_folder : public writable_folder {
 public:
  using writable_folder::writable_folder;

  /// Whether it is empty, but for what an unfinished `begin_store` and `finish_store` have left.
  [[nodiscard]] result<bool> is_blank() const;
  /// Marks a blank folder, so that it stays blank until `finish_store`.
  status begin_store();
  status finish_store(const version& first);

  /// Makes a version the last commit, atomically and durably. Its data files must be synced.
  status publish(const version& commit);

  // Any thread may call these three.

  /// Keeps these data files even when the database no longer needs them.
  void keep(const file_numbers& numbers);
  void keep_only(const file_numbers& numbers);
  /// Removes a data file, unless it is kept or a reader has pinned it.
  status discard(const std::string& name);

  /// Discards every data file. No database may be open for writing.
  status sweep();

 private:
  status remove_if_there(const std::string& name);
  status write_file(const std::string& name, std::string_view bytes);

  std::mutex mutex_;
  std::set<std::int64_t> kept_;
};

}  // namespace rowpool::storage::detail::rocks
