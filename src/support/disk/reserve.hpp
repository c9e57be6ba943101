#pragma once

#include "src/support/disk/disk.hpp"

namespace rowpool::detail {

/// A file that holds disk space for a store, since reclaiming dead space takes some room first. It
/// has no contents and no commit depends on it, so no call here fails.
class ROWPOOL_API reserve {
 public:
  reserve(const directory& folder, disk& drive) : folder_(folder), disk_(drive) {}

  [[nodiscard]] std::int64_t bytes() const;

  /// Holds about `wanted` bytes, or as many as the disk has.
  void refill(std::int64_t wanted) const;
  void release() const;

  /// Leaves word for the next writer if `outcome` says that the disk is full, until `release`.
  void note_if_full(const status& outcome) const;
  [[nodiscard]] bool was_disk_full() const;

 private:
  const directory& folder_;
  disk& disk_;
};

}  // namespace rowpool::detail
