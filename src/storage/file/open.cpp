// The ways into a file store.

#include <random>

#include <rowpool/storage/snapshot.hpp>

#include "src/storage/file/descriptor.hpp"
#include "src/storage/file/log_store.hpp"

namespace rowpool::storage {
namespace detail {
namespace {

using opened_store = result<std::shared_ptr<file_store>>;
using shared_folder = std::shared_ptr<const directory>;

constexpr std::int64_t usual_segment_bytes = std::int64_t{256} << 20;

std::shared_ptr<batch_reader> make_reader(const manifest& commit,
                                          const file_store_options& options) {
  return std::make_shared<batch_reader>(largest_entry(commit.schema),
                                        options.io_uring && options.direct_io);
}

result<manifest> read_expected(const directory& folder, const schema* expected,
                               const file_store_options& options) {
  result<manifest> last = read_manifest(folder);
  ROWPOOL_TRY(last.status());
  ROWPOOL_TRY(about(expected != nullptr ? check_same(last->schema, *expected) : status{},
                    folder.path().string()));
  if (options.segment_bytes != 0 && options.segment_bytes != last->segment_bytes) {
    return invalid(folder.path().string(), ": segment_bytes is ", options.segment_bytes,
                   "; expected 0, or the ", last->segment_bytes, " that the store was made with");
  }
  return last;
}

/// `choose()` returns the commit. Every segment is pinned by then, so no writer can remove its
/// ones.
template <class Choose>
opened_store open_commit(const shared_folder& folder, const file_store_options& options,
                         const Choose& choose) {
  result<segment_pins> pins = segment_pins::take(*folder);
  ROWPOOL_TRY(pins.status());
  const result<manifest> commit = choose();
  if (!commit) {
    return commit.status();
  }
  ROWPOOL_TRY(pins->keep_only(commit->segment_numbers()));
  result<catalog> rows = catalog::replay(folder, *commit, options.direct_io);
  ROWPOOL_TRY(rows.status());
  return std::shared_ptr<file_store>(std::make_shared<committed_log>(
      folder, *commit, std::make_shared<const segment_pins>(std::move(*pins)), std::move(*rows),
      make_reader(*commit, options)));
}

opened_store open_writer(const shared_folder& folder, const schema* expected,
                         const file_store_options& options, std::shared_ptr<disk> drive) {
  std::random_device random;
  manifest blank{
      .schema = {},
      .identity = std::uint64_t{random()} << 32 | random(),
      .segment_bytes = options.segment_bytes != 0 ? options.segment_bytes : usual_segment_bytes};
  if (expected != nullptr) {
    blank.schema = *expected;
  }
  result<locked_folder> locked =
      locked_folder::open(folder, std::move(drive), expected != nullptr ? &blank : nullptr);
  ROWPOOL_TRY(locked.status());
  const result<manifest> last = read_expected(*folder, expected, options);
  ROWPOOL_TRY(last.status());
  const std::shared_ptr<writable_log> made(
      new writable_log(std::move(*locked), *last, make_reader(*last, options), options.direct_io),
      delete_in_parent());
  ROWPOOL_TRY(made->replay());
  return std::shared_ptr<file_store>(made);
}

result<manifest> check_still_there(const directory& folder, const manifest& commit) {
  if (const result<manifest> last = read_manifest(folder);
      last && last->identity != commit.identity) {
    return fail(errc::io_error, folder.path().string(),
                ": it holds another store than the snapshot's");
  }
  for (const std::int64_t number : commit.segment_numbers()) {
    if (const std::string name = segment::name_of(number); !folder.stat_of(name)) {
      return fail(errc::io_error, (folder.path() / name).string(),
                  ": it is missing; the snapshot may have been reclaimed, if nobody held it");
    }
  }
  return commit;
}

}  // namespace

opened_store open_log_store(const fs::path& folder, const schema* expected,
                            const file_store_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(expected != nullptr ? check_schema(*expected) : status{});
  ROWPOOL_TRY(options.segment_bytes != 0 ? check_segment_bytes(options.segment_bytes) : status{});
  const result<shared_folder> opened =
      directory::open(folder, expected != nullptr && !options.read_only);
  ROWPOOL_TRY(opened.status());
  return options.read_only ? open_commit(*opened, options,
                                         [&] { return read_expected(**opened, expected, options); })
                           : open_writer(*opened, expected, options, std::move(drive));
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
  const auto folder = detail::directory::open(named->folder, false);
  ROWPOOL_TRY(folder.status());
  return detail::open_commit(*folder, {},
                             [&] { return detail::check_still_there(**folder, named->commit); });
}

result<snapshot> snapshot::open(std::string_view descriptor, unseen_rows unseen) {
  const auto rows = open_descriptor(descriptor);
  ROWPOOL_TRY(rows.status());
  return snapshot(*rows, unseen);
}

}  // namespace rowpool::storage
