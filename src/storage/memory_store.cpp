// The row store in host memory.

#include <algorithm>
#include <cstring>
#include <mutex>

#include <rowpool/storage/detail/checks.hpp>
#include <rowpool/storage/detail/journal.hpp>
#include <rowpool/storage/detail/store_access.hpp>
#include <rowpool/storage/row_store.hpp>

#include "src/storage/id_index.hpp"

namespace rowpool::storage {
namespace {

using namespace detail;

/// One table's records, in pages that snapshots share until they are written.
class paged_table {
 public:
  paged_table(const table_spec& spec, std::int64_t most_ids)
      : index_(most_ids),
        bytes_(spec.record_bytes()),
        page_rows_(ceil_div(std::int64_t{1} << 16, bytes_)) {}

  paged_table share() {
    for (page& each : pages_) {
      each.shared = true;
    }
    paged_table copy = *this;
    copy.index_ = index_.share();
    return copy;
  }

  void read(const rows_to_read& batch) const {
    for_each_id(index_, batch.ids, [&](std::size_t i) {
      const std::int64_t place = index_.find(batch.ids[i]);
      batch.found[i] = place != id_index::nowhere ? 1 : 0;
      if (place != id_index::nowhere && !batch.records.empty()) {
        std::memcpy(&batch.records[i * to_size(bytes_)], record(place), to_size(bytes_));
      }
    });
  }

  void write(const rows_to_write& batch) {
    for_each_id(index_, batch.ids, [&](std::size_t i) {
      std::int64_t place = index_.find(batch.ids[i]);
      if (place == id_index::nowhere) {
        place = take_place();
        index_.assign(batch.ids[i], place);
      }
      if (page& own = pages_[to_size(place / page_rows_)]; own.shared) {
        own = {std::make_shared<std::vector<std::byte>>(*own.records), false};
      }
      std::memcpy(record(place), &batch.records[i * to_size(bytes_)], to_size(bytes_));
    });
  }

  void remove(std::span<const std::int64_t> ids) {
    for (const std::int64_t id : ids) {
      if (const std::int64_t place = index_.erase(id); place != id_index::nowhere) {
        free_.push_back(place);
      }
    }
  }

  [[nodiscard]] std::vector<std::int64_t> ids() const { return index_.ids(); }
  [[nodiscard]] std::int64_t size() const { return index_.size(); }

 private:
  struct page {
    std::shared_ptr<std::vector<std::byte>> records;
    bool shared;
  };

  [[nodiscard]] std::byte* record(std::int64_t place) const {
    return pages_[to_size(place / page_rows_)].records->data() + place % page_rows_ * bytes_;
  }

  std::int64_t take_place() {
    if (!free_.empty()) {
      const std::int64_t place = free_.back();
      free_.pop_back();
      return place;
    }
    if (index_.size() == std::ssize(pages_) * page_rows_) {
      pages_.push_back({std::make_shared<std::vector<std::byte>>(page_rows_ * bytes_), false});
    }
    return index_.size();
  }

  id_index index_;
  std::int64_t bytes_;
  std::int64_t page_rows_;
  std::vector<page> pages_;
  std::vector<std::int64_t> free_;
};

class memory_store final : public row_store {
 public:
  memory_store(const storage::schema& tables, std::vector<paged_table> rows,
               const commit_info& last)
      : row_store(tables), tables_(std::move(rows)), last_(last), journal_(tables) {
    store_access::keep_notes(*this, {});
  }

  [[nodiscard]] commit_info last_commit() const override {
    const std::lock_guard lock(mutex_);
    return last_;
  }

 private:
  status read(std::span<const rows_to_read> batches) const override {
    const std::lock_guard lock(mutex_);
    for (const rows_to_read& each : batches) {
      tables_[to_size(each.table)].read(each);
    }
    return {};
  }

  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override {
    const std::lock_guard lock(mutex_);
    return tables_[to_size(table)].ids();
  }

  status write(const rows_to_write& batch) override {
    const std::lock_guard lock(mutex_);
    journal_.note(batch);
    tables_[to_size(batch.table)].write(batch);
    return journal_.is_long() ? write_journal() : status{};
  }

  status remove(int table, std::span<const std::int64_t> ids) override {
    const std::lock_guard lock(mutex_);
    journal_.note(table, ids);
    tables_[to_size(table)].remove(ids);
    return journal_.is_long() ? write_journal() : status{};
  }

  status persist(const training_step& step) override {
    const std::lock_guard lock(mutex_);
    return commit_changes(step);
  }

  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override {
    const std::lock_guard lock(mutex_);
    ROWPOOL_TRY(commit_changes(step));
    return std::shared_ptr<const row_reader>(
        std::make_shared<memory_store>(schema(), share_tables(), last_));
  }

  status set_savepoint() override {
    const std::lock_guard lock(mutex_);
    ROWPOOL_TRY(journal_.is_empty() ? status{} : write_journal());
    savepoint_ = share_tables();
    return {};
  }

  status roll_back() override {
    const std::lock_guard lock(mutex_);
    if (!savepoint_.empty()) {
      tables_ = std::exchange(savepoint_, {});
    }
    return {};
  }

  status write_journal() {
    paged_table& pages = tables_.back();
    journal_access own{[&](const rows_to_read& batch) { return pages.read(batch), status{}; },
                       [&](const rows_to_write& batch) { return pages.write(batch), status{}; },
                       [&](int /*table*/, std::span<const std::int64_t> ids) {
                         return pages.remove(ids), status{};
                       },
                       -pages.size(), int64_max};
    for (const paged_table& each : tables_) {
      own.rows += each.size();
    }
    return journal_.write(own, first_mark(0, last_));
  }

  status commit_changes(const training_step& step) {
    ROWPOOL_TRY(write_journal());
    journal_.committed();
    last_ = {last_.number + 1, step};
    savepoint_.clear();
    return {};
  }

  std::vector<paged_table> share_tables() {
    std::vector<paged_table> copies;
    std::ranges::transform(tables_, std::back_inserter(copies), &paged_table::share);
    return copies;
  }

  mutable fork_safe_mutex mutex_;
  std::vector<paged_table> tables_;  ///< And then the journal.
  std::vector<paged_table> savepoint_;
  commit_info last_;
  journal journal_;
};

}  // namespace

result<std::shared_ptr<row_store>> make_memory_store(const schema& tables) {
  ROWPOOL_TRY(check_schema(tables));
  std::vector<paged_table> rows;
  for (int t = 0; t <= std::ssize(tables.tables); ++t) {
    rows.emplace_back(spec_of(tables, t), most_ids_of(tables, t));
  }
  return std::shared_ptr<row_store>(
      std::make_shared<memory_store>(tables, std::move(rows), commit_info{}));
}

}  // namespace rowpool::storage
