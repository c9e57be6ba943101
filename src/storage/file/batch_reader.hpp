#pragma once

// Reads many records with many reads in flight.

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/thread_pool.hpp>

#include "src/storage/file/segment.hpp"

namespace rowpool::storage::detail {

struct wanted_record {
  const segment* in;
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

  /// Reorders `records`.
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
