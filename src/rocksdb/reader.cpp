// A RocksDB store that is open read-only, or a snapshot.

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/read_only.hpp>
#include <rowpool/storage/detail/store_access.hpp>

#include "src/rocksdb/process_hooks.hpp"
#include "src/rocksdb/stores.hpp"

namespace rowpool::storage::detail::rocks {
namespace {

struct open_commit {
  std::unique_ptr<database> rows;
  stored_commit commit;
};

result<open_commit> open_last(const std::shared_ptr<const directory>& folder,
                              const rocksdb::Options& options) {
  const result<version> state = read_commit(*folder);
  ROWPOOL_TRY(state.status());
  database::opened rows = database::open(folder, nullptr, options, &*state);
  ROWPOOL_TRY(rows.status());
  result<checkpoint> contents = (*rows)->describe();
  ROWPOOL_TRY(contents.status());
  contents->state = *state;
  result<manifest> last = (*rows)->read_manifest();
  ROWPOOL_TRY(last.status());
  return open_commit{std::move(*rows), {std::move(*contents), std::move(*last)}};
}

class reader final : public read_only<row_store> {
 public:
  reader(const manifest& last, segment_pins pins, std::unique_ptr<database> rows)
      : read_only(last.schema), last_(last.commit), pins_(std::move(pins)), rows_(std::move(rows)) {
    store_access::keep_notes(*this, last);
  }
  reader(const reader&) = delete;
  reader& operator=(const reader&) = delete;
  ~reader() override {
    const std::lock_guard lock(delay_forks);
    rows_.reset();
  }

  [[nodiscard]] commit_info last_commit() const override { return last_; }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    const std::lock_guard lock(delay_forks);
    return rows_->read(schema(), batches);
  }
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    const std::lock_guard lock(delay_forks);
    return rows_->list(table);
  }

  commit_info last_;
  segment_pins pins_;
  std::unique_ptr<database> rows_;
};

}  // namespace

rocksdb::Options opening_lazily(rocksdb::Options options) {
  // Any limit has that effect. RocksDB lowers this one to the process's.
  options.max_open_files = options.max_open_files < 0 ? 1 << 20 : options.max_open_files;
  return options;
}

result<stored_commit> probe(const std::shared_ptr<const directory>& folder,
                            const rocksdb::Options& options) {
  const std::lock_guard lock(delay_forks);
  result<open_commit> opened = open_last(folder, opening_lazily(options));
  ROWPOOL_TRY(opened.status());
  return std::move(opened->commit);
}

opened_store open_reader(const std::shared_ptr<const directory>& folder,
                         const rocksdb::Options& options) {
  const std::lock_guard lock(delay_forks);
  // Every file is pinned while the commit is read, so no writer can remove one that it names.
  result<segment_pins> pins = segment_pins::take(*folder);
  ROWPOOL_TRY(pins.status());
  result<open_commit> opened = open_last(folder, options);
  ROWPOOL_TRY(opened.status());
  ROWPOOL_TRY(pins->keep_only(opened->commit.contents.files));
  return std::shared_ptr<row_store>(
      std::make_shared<reader>(opened->commit.last, std::move(*pins), std::move(opened->rows)));
}

}  // namespace rowpool::storage::detail::rocks
