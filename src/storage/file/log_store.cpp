#include "src/storage/file/log_store.hpp"

#include <random>

#include "src/storage/file/logs.hpp"

namespace rowpool::storage {
namespace detail {
namespace {

constexpr std::int64_t usual_segment_bytes = std::int64_t{256} << 20;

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

opened_store open_writer(const shared_folder& folder, const schema* expected,
                         const file_store_options& options, std::shared_ptr<disk> drive) {
  std::random_device random;
  manifest blank{
      .schema = expected != nullptr ? *expected : schema{},
      .identity = std::uint64_t{random()} << 32 | random(),
      .segment_bytes = options.segment_bytes != 0 ? options.segment_bytes : usual_segment_bytes};
  auto lock = writer_lock::take(*folder);
  ROWPOOL_TRY(lock.status());
  locked_folder locked(folder, std::move(*lock), std::move(drive));
  ROWPOOL_TRY(locked.settle(expected != nullptr ? &blank : nullptr));
  const result<manifest> last = read_expected(*folder, expected, options);
  return last ? resume_writing(std::move(locked), *last, options) : last.status();
}

}  // namespace

opened_store open_log_store(const fs::path& folder, const schema* expected,
                            const file_store_options& options, std::shared_ptr<disk> drive) {
  ROWPOOL_TRY(expected != nullptr ? check_schema(*expected) : status{});
  ROWPOOL_TRY(options.segment_bytes != 0 ? check_segment_bytes(options.segment_bytes) : status{});
  const result<shared_folder> opened =
      directory::open(folder, expected != nullptr && !options.read_only);
  ROWPOOL_TRY(opened.status());
  if (!options.read_only) {
    return open_writer(*opened, expected, options, std::move(drive));
  }
  return follow_commits(*opened, options,
                        [&] { return read_expected(**opened, expected, options); });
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

}  // namespace rowpool::storage
