#pragma once

// The sizes that the host's drivers work in. None of them affects results.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/chunk_rows.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail::host {

/// A tile is run once it has this many rows, bags or groups. It stays in the L1 cache.
inline constexpr std::int32_t tile_rows = 256;
inline constexpr std::int32_t tile_bags = 256;
inline constexpr std::int32_t tile_groups = 64;

/// A tile takes bags until it has `tile_rows`, and the last may be a whole chunk.
inline constexpr std::int32_t tile_capacity = tile_rows + chunk_rows;

/// Wider rows are worked on this many columns at a time, which bounds the stack that a call needs.
inline constexpr std::int32_t panel_columns = 1024;

/// Results that are not FP32 wait in a buffer of this many floats.
inline constexpr std::int32_t staging_floats = 2 * panel_columns;

inline constexpr std::int32_t max_lookahead = 64;

/// How much of each row a tile's burst of prefetches covers.
constexpr std::int64_t burst_bytes(row_format format, std::int64_t row_bytes) {
  // Wide FP32 rows take so few instructions a line that their misses overlap unaided.
  if (format == row_format::fp32 && row_bytes >= 256) {
    return 0;
  }
  // Memory serves neighbours together, so a row of a few lines is best not fetched in two goes.
  const bool whole = row_bytes > 128 && row_bytes <= 520 && bits_per_value(format) >= 8;
  return whole ? row_bytes : std::min<std::int64_t>(row_bytes, 65);
}

/// Past this much of a row, the hardware's own prefetcher has taken over.
inline constexpr std::size_t max_prefetch_bytes = 4096;

/// An output this large will not stay in the cache anyway. Non-temporal stores save reading
/// each line first, and leave hot rows where they are.
inline constexpr std::int64_t least_streamed_bytes = std::int64_t{8} << 20;

/// How many rows ahead to prefetch: enough to cover memory's latency.
constexpr std::int32_t lookahead_for(std::int64_t row_bytes) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(16384 / row_bytes, 4, max_lookahead));
}

/// Work is measured in bytes moved, plus this much for each row and bag.
inline constexpr std::int64_t item_overhead = 48;

/// The least work worth a task of its own: some tens of microseconds, the cost of waking a thread.
inline constexpr std::int64_t least_task_work = 512 << 10;

/// More tasks than threads even out slow cores and rows that miss the cache.
inline constexpr int tasks_per_thread = 4;
inline constexpr int max_tasks = 256;

constexpr int task_count(double work, int threads) {
  const int most =
      threads > 1 ? std::min(threads, max_tasks / tasks_per_thread) * tasks_per_thread : 1;
  return static_cast<int>(std::clamp<double>(work / least_task_work, 1, most));
}

}  // namespace rowpool::detail::host
