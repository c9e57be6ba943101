#pragma once

// Reads many records with many reads in flight.

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/thread_pool.hpp>

#include "src/storage/file/blocks.hpp"
#include "src/support/disk/cached_file.hpp"

namespace rowpool::storage::detail {

/// A file that records are read from.
class record_source {
 public:
  record_source() = default;
  record_source(const record_source&) = delete;
  record_source& operator=(const record_source&) = delete;
  virtual ~record_source() = default;

  /// Null if too many files are open, unless it is the first that the caller holds.
  [[nodiscard]] virtual result<cached_file::handle> open(bool is_first) const = 0;
  /// What the file has for a record of so many bytes.
  [[nodiscard]] virtual std::int64_t stored_bytes(std::int64_t record_bytes) const = 0;
  /// Checks that the bytes from `offset` are the record of `id`, and copies that.
  virtual status extract(const std::byte* from, std::int64_t offset, std::int64_t id,
                         std::span<std::byte> record) const = 0;
};

struct wanted_record {
  const record_source* in;
  std::int64_t offset;
  std::int64_t id;
  std::span<std::byte> record;
};

struct extent;

/// Any number of threads may share one.
class batch_reader {
 public:
  batch_reader(std::int64_t largest_entry, bool tries_io_uring);
  batch_reader(const batch_reader&) = delete;
  batch_reader& operator=(const batch_reader&) = delete;
  ~batch_reader();

  [[nodiscard]] bool uses_io_uring() const { return uses_io_uring_; }

  /// Reorders `records`. One that is wanted twice is read once.
  status read(std::span<wanted_record> records);

 private:
  class ring;
  struct queues;

  std::unique_ptr<ring> take_ring();
  cpu::thread_pool& threads();
  status read_extents(std::span<const extent> reads);

  std::int64_t buffer_bytes_;
  bool uses_io_uring_ = false;
  rowpool::detail::per_process<queues> queues_;
};

}  // namespace rowpool::storage::detail
