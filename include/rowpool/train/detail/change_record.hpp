#pragma once

// What has changed in a table in memory. An update sets a bit for each of its rows, and the bits go
// into a log whenever a checkpoint or a publication needs a mark.

#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/detail/epoch.hpp>
#include <rowpool/tables/detail/change_log.hpp>

namespace rowpool::detail::train {

/// No update of its table may run during a call. Others take turns by `mutex`.
class change_record {
 public:
  change_record() { restart({}); }

  std::mutex mutex;
  /// For a hashed table, the id that each row has or last had. Otherwise a row is its own id.
  std::vector<std::int64_t> row_ids;

  [[nodiscard]] std::uint64_t* bits() const {
    return reinterpret_cast<std::uint64_t*>(bits_.get());
  }
  [[nodiscard]] std::span<const std::int64_t> log() const { return log_; }
  [[nodiscard]] change_mark mark() const { return {log_[log_.size() - 2], log_.back()}; }

  static std::size_t bytes_for(std::int64_t rows) { return to_size(8 * ceil_div(rows, 64) + 8); }

  /// Takes zeros of `bytes_for(rows)` as its bits. The old ones must have been folded.
  void use(shared_bytes zeros, std::int64_t rows) {
    bits_ = std::move(zeros);
    rows_ = rows;
  }

  /// Moves the bits to the log, after the work that `on` has queued.
  status fold(const device& on) {
    std::vector<std::uint64_t> copy(on.is_host() ? 0 : bytes_for(rows_) / 8);
    ROWPOOL_TRY(on.copy_and_wait(copy.data(), bits(), 8 * copy.size()));
    const std::uint64_t* words = on.is_host() ? bits() : copy.data();
    std::vector<std::int64_t> ids;
    for (std::int64_t first = 0; first < rows_; first += 64) {
      for (std::uint64_t word = words[first / 64]; word != 0; word &= word - 1) {
        const std::int64_t row = first + std::countr_zero(word);
        ids.push_back(row < std::ssize(row_ids) ? row_ids.data()[row] : row);
      }
    }
    ROWPOOL_TRY(note(ids));
    ROWPOOL_TRY(ids.empty() ? status{}
                            : on.clear("the record of changes", bits(), bytes_for(rows_)));
    return on.wait();
  }

  /// Logs a change that no update makes.
  status note(std::span<const std::int64_t> ids) {
    if (is_worth_tidying(std::ssize(log_), tidy_words_, rows_)) {
      result<std::vector<std::int64_t>> shorter = tidied(log_, 1, longest_log(rows_));
      ROWPOOL_TRY(shorter.status());
      log_ = std::move(*shorter);
      tidy_words_ = std::ssize(log_);
    }
    if (!ids.empty()) {
      change_group{ids, 0, {epoch_.value(), mark().version + 1}}.append_to(log_);
    }
    return {};
  }

  /// Goes on from a checkpoint's log, or if that is empty starts anew. The bits must have been
  /// folded.
  void restart(std::vector<std::int64_t> saved) {
    log_ = std::move(saved);
    epoch_ = {};
    if (log_.empty()) {
      change_group{{}, 0, {epoch_.value(), 0}}.append_to(log_);
    }
  }

 private:
  shared_bytes bits_;
  std::int64_t rows_ = 0;
  std::vector<std::int64_t> log_;
  std::int64_t tidy_words_ = 0;
  writer_epoch epoch_;
};

}  // namespace rowpool::detail::train
