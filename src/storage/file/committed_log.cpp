// A file store that is only read: one commit, or a reader that moves from one to the next.

#include <rowpool/storage/detail/follower.hpp>
#include <rowpool/storage/detail/store_access.hpp>

#include "src/storage/file/log_store.hpp"
#include "src/storage/file/logs.hpp"

namespace rowpool::storage::detail {
namespace {

/// One commit, which never changes and so needs no lock.
class committed_log final : public read_only<file_store> {
 public:
  committed_log(shared_folder folder, pinned_commit commit, catalog rows,
                std::shared_ptr<batch_reader> reader, bool direct)
      : read_only(commit.contents.schema),
        folder_(std::move(folder)),
        commit_(std::move(commit.contents)),
        pins_(std::move(commit.pins)),
        rows_(std::move(rows)),
        reader_(std::move(reader)),
        direct_(direct) {
    store_access::keep_notes(*this, commit_);
  }

  /// Null if the store has no newer commit.
  [[nodiscard]] result<std::shared_ptr<committed_log>> newer() const {
    auto last = pinned_commit::take(*folder_, [&] { return read_manifest(*folder_); });
    ROWPOOL_TRY(last.status());
    const manifest& next = last->contents;
    if (next.identity != commit_.identity || next.commit.number < commit_.commit.number) {
      return fail(errc::io_error, folder_->path().string(),
                  ": it now holds another store, or an older commit; open it again");
    }
    if (next.commit.number == commit_.commit.number) {
      return std::shared_ptr<committed_log>();
    }
    ROWPOOL_TRY(about(check_same(next.schema, schema()), folder_->path().string()));
    catalog rows = catalog(rows_).share();
    ROWPOOL_TRY(rows.advance(folder_, next, direct_));
    return std::make_shared<committed_log>(folder_, std::move(*last), std::move(rows), reader_,
                                           direct_);
  }

  status verify() const override { return verify_commit(folder_, commit_, direct_); }

  [[nodiscard]] commit_info last_commit() const override { return commit_.commit; }

  [[nodiscard]] result<std::string> descriptor() const override {
    const result<fs::path> path = folder_->present_path();
    ROWPOOL_TRY(path.status());
    manifest named = commit_;
    named.schema = schema();
    return to_descriptor(*path, named);
  }

  [[nodiscard]] file_store_statistics statistics() const override {
    return statistics_of(schema(), rows_, *reader_);
  }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    result<disk_reads> reads = locate(schema(), rows_, nullptr, batches);
    return reads ? reader_->read(reads->wanted) : reads.status();
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    return rows_.index(table).ids();
  }

  std::shared_ptr<const directory> folder_;
  manifest commit_;
  std::shared_ptr<const segment_pins> pins_;
  catalog rows_;
  std::shared_ptr<batch_reader> reader_;
  bool direct_;
};

class following_log final : public follower<file_store, committed_log> {
 public:
  explicit following_log(commit_pointer first)
      : follower(std::move(first), &committed_log::newer) {}

  [[nodiscard]] file_store_statistics statistics() const override { return now()->statistics(); }
};

result<std::shared_ptr<committed_log>> open_chosen(
    const shared_folder& folder, const file_store_options& options,
    const std::function<result<manifest>()>& choose) {
  result<pinned_commit> commit = pinned_commit::take(*folder, choose);
  ROWPOOL_TRY(commit.status());
  result<catalog> rows = catalog_of(folder, commit->contents, options.direct_io);
  ROWPOOL_TRY(rows.status());
  const auto reader = make_reader(commit->contents, options);
  return std::make_shared<committed_log>(folder, std::move(*commit), std::move(*rows), reader,
                                         options.direct_io);
}

}  // namespace

opened_store open_commit(const shared_folder& folder,
                         const std::function<result<manifest>()>& choose) {
  const auto opened = open_chosen(folder, {}, choose);
  return opened ? opened_store(*opened) : opened.status();
}

opened_store follow_commits(const shared_folder& folder, const file_store_options& options,
                            const std::function<result<manifest>()>& choose) {
  const auto first = open_chosen(folder, options, choose);
  return first ? opened_store(std::make_shared<following_log>(*first)) : first.status();
}

std::shared_ptr<const row_reader> frozen_commit(shared_folder folder, pinned_commit commit,
                                                catalog rows, std::shared_ptr<batch_reader> reader,
                                                bool direct) {
  return std::make_shared<committed_log>(std::move(folder), std::move(commit), std::move(rows),
                                         std::move(reader), direct);
}

}  // namespace rowpool::storage::detail
