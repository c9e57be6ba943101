#pragma once

// Gathers entries into whole blocks, and writes one buffer while the next fills.

#include <cstdint>
#include <future>
#include <memory>

#include "src/storage/file/folder.hpp"

namespace rowpool::storage::detail {

/// After an error it must not be written to again, but `buffered` still finds all that it was
/// given.
class appender {
 public:
  appender(locked_folder& folder, std::int64_t segment_bytes, std::int64_t largest_entry,
           bool direct);

  /// `end` is a multiple of the block size. Any segment before must have been synced.
  void start(std::shared_ptr<const segment> next, std::int64_t end);
  void stop() { start(nullptr, 0); }

  /// Null if there is none.
  [[nodiscard]] const segment* current() const { return segment_.get(); }
  [[nodiscard]] std::int64_t end() const { return filling_.offset + filling_.bytes; }

  /// Returns the entry's offset.
  result<std::int64_t> append(const entry& given);

  /// Pads to the end of a block, and waits until all is on the disk.
  status sync();

  /// The entry at `offset` of the current segment, if the file may not have all of it yet.
  [[nodiscard]] const std::byte* buffered(std::int64_t offset) const;

 private:
  struct buffer {
    blocks memory;
    std::int64_t offset = 0;  ///< In the file.
    std::int64_t bytes = 0;
    std::int64_t repeated = 0;  ///< Its first bytes, which the buffer before has written.
  };

  status write_blocks();
  status wait();

  status write(const buffer& from, std::int64_t end);

  locked_folder& folder_;
  bool direct_;
  std::int64_t overlap_;
  std::shared_ptr<const segment> segment_;
  std::optional<file> file_;  ///< Of the segment, once it has been written.
  buffer filling_;
  buffer leaving_;
  bool synced_ = true;
  std::future<status> write_;  ///< Last, so that it ends before the rest goes.
};

}  // namespace rowpool::storage::detail
