#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace rowpool::storage::detail {

/// A read waits behind whatever the disk has started. So while small reads keep coming, a writer
/// moves its megabytes in small pieces.
class pace {
 public:
  void note_read(std::size_t records) {
    if (records > 0 && records <= most_records) {
      until_.store(clock::now() + memory, std::memory_order_relaxed);
    }
  }

  /// How many of `bytes` to move at once.
  [[nodiscard]] std::int64_t piece(std::int64_t bytes) const {
    return clock::now() < until_.load(std::memory_order_relaxed) ? std::min(bytes, small_piece)
                                                                 : bytes;
  }

 private:
  using clock = std::chrono::steady_clock;

  /// A larger read takes longer than a writer's whole buffer does.
  static constexpr std::size_t most_records = 256;
  static constexpr std::chrono::milliseconds memory{50};
  static constexpr std::int64_t small_piece = 64 << 10;

  std::atomic<clock::time_point> until_{};
};

}  // namespace rowpool::storage::detail
