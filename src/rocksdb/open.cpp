// The way into a RocksDB store. Whatever is refused here has been left as it was.

#include "src/rocksdb/open.hpp"

#include "src/rocksdb/reader.hpp"
#include "src/rocksdb/settings.hpp"
#include "src/rocksdb/writer.hpp"

namespace rowpool::storage {
namespace detail::rocks {
namespace {

using opened_store = result<std::shared_ptr<row_store>>;
using shared_folder = std::shared_ptr<const directory>;

/// Parsing takes locks that all of RocksDB shares.
result<rocksdb::Options> parse_between_forks(const rocksdb_options& options) {
  fork_barrier barrier;
  const std::lock_guard lock(barrier);
  return settings_for(options);
}

result<manifest> first_or_last(const locked_folder& folder, bool is_blank, const schema& tables,
                               const rocksdb::Options& options) {
  const std::string path = folder.files()->path();
  if (is_blank ? !options.create_if_missing : options.error_if_exists) {
    return fail(errc::io_error, path,
                is_blank ? ": it is empty, and create_if_missing is false"
                         : ": it is not empty, and error_if_exists is true");
  }
  if (is_blank) {
    return manifest{tables};
  }
  result<stored_commit> found = probe(folder.files(), options);
  ROWPOOL_TRY(found ? about(check_same(found->last.schema, tables), path) : found.status());
  return std::move(found->last);
}

opened_store open_writer(const shared_folder& files, const schema& tables,
                         const rocksdb::Options& options, std::shared_ptr<disk> drive) {
  auto lock = writer_lock::take(*files);
  ROWPOOL_TRY(lock.status());
  auto folder = std::make_unique<locked_folder>(files, std::move(*lock), std::move(drive));
  const result<bool> is_blank = folder->is_blank();
  ROWPOOL_TRY(is_blank.status());
  const result<manifest> last = first_or_last(*folder, *is_blank, tables, options);
  ROWPOOL_TRY(last.status());
  const std::shared_ptr<writer> made(new writer(std::move(folder), options, *last),
                                     delete_in_parent());
  ROWPOOL_TRY(made->start(*is_blank));
  return std::shared_ptr<row_store>(made);
}

}  // namespace

opened_store open_store(const fs::path& folder, const schema& tables,
                        const rocksdb_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(check_schema(tables));

  const result<rocksdb::Options> chosen = parse_between_forks(options);
  ROWPOOL_TRY(chosen.status());
  const result<shared_folder> files =
      directory::open(folder, !options.read_only && chosen->create_if_missing);
  ROWPOOL_TRY(files.status());
  if (!options.read_only) {
    return open_writer(*files, tables, *chosen, std::move(drive));
  }
  opened_store store = open_reader(*files, *chosen);
  ROWPOOL_TRY(store ? about(check_same((*store)->schema(), tables), (*files)->path().string())
                    : store.status());
  return store;
}

}  // namespace detail::rocks

result<std::shared_ptr<row_store>> open_rocksdb_store(const std::filesystem::path& folder,
                                                      const schema& tables,
                                                      const rocksdb_options& options) {
  return detail::rocks::open_store(folder, tables, options, std::make_shared<detail::disk>());
}

}  // namespace rowpool::storage
