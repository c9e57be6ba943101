// The ways into a file store.

#include <random>

#include "src/storage/file/descriptor.hpp"
#include "src/storage/file/log_store.hpp"

namespace rowpool::storage {
namespace detail {
namespace {

using opened_store = result<std::shared_ptr<file_store>>;

opened_store replay(const fs::path& folder, const manifest& commit, catalog rows,
                    const file_store_options& options, locked_folder* lock) {
  ROWPOOL_TRY(rows.replay(commit.schema));
  auto reader = std::make_shared<batch_reader>(largest_entry(commit.schema),
                                               options.io_uring && options.direct_io);
  auto made = std::make_shared<log_store>(folder, commit, std::move(rows), std::move(reader),
                                          options.direct_io);
  ROWPOOL_TRY(lock != nullptr ? made->start_writing(std::move(*lock)) : status{});
  return std::shared_ptr<file_store>(std::move(made));
}

/// Until a reader holds all of a commit's segments, a writer may reclaim one. It then takes the
/// commit that replaced it.
opened_store open_last_commit(const fs::path& folder, const schema* expected,
                              const file_store_options& options, locked_folder* lock) {
  result<manifest> commit = read_manifest(folder);
  while (true) {
    ROWPOOL_TRY(commit.status());
    ROWPOOL_TRY(about(expected != nullptr ? check_same(commit->schema, *expected) : status{},
                      folder.string()));
    catalog rows(commit->schema, commit->segment_bytes);
    const status opened = rows.open(folder, *commit, lock != nullptr, options.direct_io);
    if (opened) {
      return replay(folder, *commit, std::move(rows), options, lock);
    }
    result<manifest> newer = read_manifest(folder);
    if (newer && encode(*newer) == encode(*commit)) {
      return opened;
    }
    commit = std::move(newer);
  }
}

}  // namespace

opened_store open_log_store(const fs::path& folder, const schema* expected,
                            const file_store_options& options, std::shared_ptr<disk> device) {
  ROWPOOL_TRY(expected != nullptr ? check_schema(*expected) : status{});
  ROWPOOL_TRY(check_segment_bytes(options.segment_bytes));
  std::error_code problem;
  const fs::path whole = fs::absolute(folder, problem);
  if (folder.empty() || problem) {
    return invalid("the store's folder is '", folder.string(), "'; expected a path");
  }
  if (options.read_only) {
    return open_last_commit(whole, expected, options, nullptr);
  }
  std::random_device random;
  const manifest blank{.schema = expected != nullptr ? *expected : schema{},
                       .identity = std::uint64_t{random()} << 32 | random(),
                       .segment_bytes = options.segment_bytes};
  result<locked_folder> lock =
      locked_folder::open(whole, std::move(device), expected != nullptr ? &blank : nullptr);
  ROWPOOL_TRY(lock.status());
  return open_last_commit(whole, expected, options, &*lock);
}

}  // namespace detail

result<std::shared_ptr<file_store>> open_file_store(const std::filesystem::path& folder,
                                                    const schema& tables,
                                                    const file_store_options& options) {
  return detail::open_log_store(folder, &tables, options, std::make_shared<detail::disk>());
}

result<std::shared_ptr<file_store>> reopen_file_store(const std::filesystem::path& folder,
                                                      const file_store_options& options) {
  return detail::open_log_store(folder, nullptr, options, std::make_shared<detail::disk>());
}

result<std::shared_ptr<file_store>> open_descriptor(std::string_view descriptor) {
  const result<detail::named_commit> named = detail::from_descriptor(descriptor);
  ROWPOOL_TRY(named.status());
  const file_store_options options;
  detail::catalog rows(named->commit.schema, named->commit.segment_bytes);
  ROWPOOL_TRY(detail::about(rows.open(named->folder, named->commit, false, options.direct_io),
                            "the snapshot may have been reclaimed, if nobody held it"));
  return detail::replay(named->folder, named->commit, std::move(rows), options, nullptr);
}

}  // namespace rowpool::storage
