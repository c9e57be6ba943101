#pragma once

// Reads many records with many reads in flight.

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <rowpool/thread_pool.hpp>

#include "src/storage/file/segment.hpp"

namespace rowpool::storage::detail {

struct wanted_record {
  const segment* in;
  std::int64_t offset;
  std::int64_t id;
  std::span<std::byte> record;
};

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

  std::unique_ptr<ring> take_ring();
  cpu::thread_pool& threads();

  std::int64_t buffer_bytes_;
  bool uses_io_uring_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<ring>> idle_rings_;
  std::unique_ptr<cpu::thread_pool> threads_;
};

}  // namespace rowpool::storage::detail
