#pragma once

// The file store: a catalog, a reader and perhaps a writer, behind one mutex.

#include <memory>
#include <mutex>
#include <optional>

#include <rowpool/storage/file_store.hpp>

#include "src/storage/file/batch_reader.hpp"
#include "src/storage/file/log_writer.hpp"

namespace rowpool::storage::detail {

/// Opens the store in `folder`, or makes it if `expected` is given.
ROWPOOL_API result<std::shared_ptr<file_store>> open_log_store(const fs::path& folder,
                                                               const schema* expected,
                                                               const file_store_options& options,
                                                               std::shared_ptr<disk> device);

class log_store final : public file_store {
 public:
  log_store(fs::path folder, manifest last, catalog rows, std::shared_ptr<batch_reader> reader,
            bool direct);

  status start_writing(locked_folder folder);

  [[nodiscard]] bool is_read_only() const override { return !writer_; }
  [[nodiscard]] commit_info last_commit() const override;
  [[nodiscard]] result<std::string> descriptor() const override;
  [[nodiscard]] file_store_statistics statistics() const override;

 private:
  status read(std::span<const rows_to_read> batches) const override;
  [[nodiscard]] result<std::vector<std::int64_t>> list(int table) const override;
  status write(const rows_to_write& batch) override;
  status remove(int table, std::span<const std::int64_t> ids) override;
  status persist(const training_step& step) override;
  result<std::shared_ptr<const row_reader>> freeze(const training_step& step) override;

  /// Runs `body` unless the writer has stopped, and stops it if that fails or throws.
  template <class Body>
  status change(const Body& body);

  fs::path folder_;
  std::shared_ptr<batch_reader> reader_;
  bool direct_;
  mutable std::mutex mutex_;
  manifest last_;
  catalog rows_;
  std::optional<log_writer> writer_;
  bool stopped_ = false;
  status cause_;
};

}  // namespace rowpool::storage::detail
