#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "src/support/disk/disk.hpp"
#include "src/support/disk/locks.hpp"

namespace rowpool::detail {

/// A store's folder, for the one writer that has its lock.
class ROWPOOL_API writable_folder {
 public:
  writable_folder(std::shared_ptr<const directory> folder, std::unique_ptr<writer_lock> lock,
                  std::shared_ptr<disk> drive)
      : folder_(std::move(folder)), lock_(std::move(lock)), disk_(std::move(drive)) {}

  [[nodiscard]] const std::shared_ptr<const directory>& files() const { return folder_; }
  [[nodiscard]] disk& drive() const { return *disk_; }
  [[nodiscard]] std::int64_t free_bytes() const { return disk_->free_bytes(*folder_); }

  // The writer stops at the first change that fails or throws, since the state of its files is
  // unknown from then on. It makes one of these four calls at a time.

  /// Returns `change()`, unless the writer has stopped. A full disk is noted for the next writer.
  template <class Change>
  status guarded(const Change& change) {
    ROWPOOL_TRY(check_running());
    stopped_ = true;
    cause_ = change();
    stopped_ = !cause_;
    note_if_full(cause_);
    return cause_;
  }
  /// Refuses a writer that has stopped, with the store's folder and the cause.
  [[nodiscard]] status check_running() const;
  [[nodiscard]] bool is_stopped() const { return stopped_; }
  /// Takes changes again. The writer must first have dropped all that it knew of its files.
  void restart();

  // The reserve is a file that holds disk space, since reclaiming dead space takes some room first.
  // It has no contents and no commit depends on it, so none of these calls fails.

  [[nodiscard]] std::int64_t reserved_bytes() const;
  /// Holds about `wanted` bytes, or as many as the disk has.
  void refill_reserve(std::int64_t wanted) const;
  void release_reserve() const;
  /// Whether a change has found the disk full since the reserve was last released.
  [[nodiscard]] bool was_disk_full() const;

 private:
  void note_if_full(const status& outcome) const;

  std::shared_ptr<const directory> folder_;
  std::unique_ptr<writer_lock> lock_;
  std::shared_ptr<disk> disk_;
  bool stopped_ = false;
  status cause_;
};

}  // namespace rowpool::detail
