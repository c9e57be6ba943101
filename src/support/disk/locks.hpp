#pragma once

// The locks by which processes share a store's folder.

#include <optional>
#include <span>

#include <rowpool/core/detail/fork.hpp>

#include "src/support/disk/disk.hpp"

namespace rowpool::detail {

/// Keeps out every other writer. A child of `fork` does not hold it.
class ROWPOOL_API writer_lock {
 public:
  /// Fails if another writer has the folder.
  static result<std::unique_ptr<writer_lock>> take(const directory& folder);

  explicit writer_lock(file folder);
  writer_lock(const writer_lock&) = delete;
  writer_lock& operator=(const writer_lock&) = delete;
  ~writer_lock();

 private:
  file folder_;
  fork_hook close_in_child_;
};

/// Keeps writers from removing some segments. It takes one descriptor however many they are, since
/// it locks the bytes of the folder whose offsets are their numbers. A child of `fork` shares it.
class ROWPOOL_API segment_pins {
 public:
  /// Pins every segment, those to come too.
  static result<segment_pins> take(const directory& folder);

  /// Lets go of all but these, which ascend.
  status keep_only(std::span<const std::int64_t> numbers) const;

  /// Whether anyone pins a segment; or if that cannot be told.
  static bool is_pinned(const directory& folder, std::int64_t number);

 private:
  explicit segment_pins(file folder) : folder_(std::move(folder)) {}

  file folder_;
};

}  // namespace rowpool::detail
