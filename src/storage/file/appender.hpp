#pragma once

// Gathers entries into whole blocks, and writes one buffer while the next fills.

#include <cstdint>
#include <future>
#include <memory>
#include <mutex>

#include "src/storage/file/folder.hpp"

namespace rowpool::storage::detail {

/// It adds the summaries. After an error it must not be written to again, but `buffered` still
/// finds all that it was given. Other threads may call `current` and `buffered` under `readers`.
class appender {
 public:
  appender(locked_folder& folder, std::mutex& readers, const pace& traffic,
           std::int64_t segment_bytes, std::int64_t largest_entry, bool direct);

  /// `end` is a multiple of the block size. Any segment before must have been synced.
  void start(std::shared_ptr<const segment> next, std::int64_t end, summary open = summary({}));
  void stop() { start(nullptr, 0); }

  /// Null if there is none.
  [[nodiscard]] const segment* current() const { return segment_.get(); }
  [[nodiscard]] std::int64_t end() const { return filling_.offset + filling_.bytes; }

  /// The most that the segment would have, before padding, with one more entry and its summaries.
  [[nodiscard]] std::int64_t end_with(const entry& given) const {
    return end() + given.bytes() + open_.bytes() + summary::most_growth + summary::least_bytes;
  }

  result<listed_entry> append(const entry& given);
  /// Has the summaries list an entry that the segment has already.
  status summarize(const listed_entry& listed, std::int64_t bytes);

  /// Ends a block with a summary, and waits until all is on the disk.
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

  result<std::byte*> claim(std::int64_t bytes);
  status write_summary(std::int64_t alignment);
  void empty_buffers(std::int64_t end);
  status write_blocks();
  status wait();

  status write(const buffer& from, std::int64_t end);

  locked_folder& folder_;
  std::mutex& readers_;
  const pace& traffic_;
  bool direct_;
  std::int64_t overlap_;
  std::int64_t summary_limit_;
  summary open_{{}};  ///< Of the entries since the last one that stands alone.
  std::shared_ptr<const segment> segment_;
  std::optional<file> file_;  ///< Of the segment, once it has been written.
  buffer filling_;
  buffer leaving_;
  bool synced_ = true;
  std::future<status> write_;  ///< Last, so that it ends before the rest goes.
};

}  // namespace rowpool::storage::detail
