#pragma once

// The sizes that the host's drivers work in. None differs by processor, plan or request.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/chunk_rows.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail::host {

/// Bags whose ends or rows must be listed first go in groups, whose lists stay in the L1 cache. A
/// group takes bags until it has this many of them or of rows, and the last may be a whole chunk.
inline constexpr std::int32_t group_rows = 256;
inline constexpr std::int32_t group_capacity = group_rows + chunk_rows;

/// Each further pass over a bag costs about as much as this many columns.
inline constexpr std::int32_t pass_overhead_columns = 32;

/// With fewer bags, it does not pay to look whether each has one index.
inline constexpr std::int32_t least_one_each_bags = 16;

/// Wider rows are worked on this many columns at a time, which bounds the stack that a call needs.
inline constexpr std::int32_t panel_columns = 1024;

/// Results that are not FP32 wait in a buffer of this many floats.
inline constexpr std::int32_t staging_floats = 2 * panel_columns;

/// Rows without scales go in strips from this size on, if their bags are this long on average.
inline constexpr std::int64_t least_strip_bytes = 1280;
inline constexpr std::int64_t least_strip_rows = 5;

inline constexpr std::int32_t max_lookahead = 64;

/// Past this much of a row, the hardware's own prefetcher has taken over.
inline constexpr std::size_t max_prefetch_bytes = 4096;

/// The most of a row that is prefetched outside a kernel, all at once.
inline constexpr std::size_t max_head_bytes = 512;

/// How many rows ahead to prefetch, to cover memory's latency. A kernel takes a wide row a block at
/// a time, and the smaller the block, the more of them must be under way. Wide rows of floats are
/// left to the processor's prefetcher.
constexpr std::int32_t lookahead_for(std::int64_t row_bytes, int bits_per_value) {
  const bool streams = bits_per_value >= 16 && row_bytes >= least_strip_bytes;
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(
      8192 / row_bytes, streams ? 2 : std::min(256 / bits_per_value, 32), max_lookahead));
}

/// How many features ahead to prefetch a feature's first rows.
constexpr int features_ahead(std::int64_t batch) { return batch <= 1 ? 8 : batch <= 4 ? 2 : 1; }

/// A prefetch that misses the TLB holds up the instructions behind it until its page is found. So
/// where a row takes many instructions, few misses overlap, unless they come in a burst.
constexpr bool gains_by_bursts(std::int64_t width, int bits_per_value, double plan_bytes) {
  return width >= 128 && width <= 512 && bits_per_value <= 8 && plan_bytes > (64 << 20);
}

/// A burst reaches this many rows past its group.
inline constexpr std::int32_t burst_lead = 32;

/// An output this large will not stay in the cache anyway. Non-temporal stores save reading each
/// line first, and leave hot rows where they are.
inline constexpr std::int64_t least_streamed_bytes = 8 << 20;

/// A scan of a whole table shows all its queries this many bytes of rows, which stay in the L1
/// cache.
inline constexpr std::int64_t scanned_bytes = 16 << 10;

/// How many rows ahead it prefetches, where a map scatters them.
inline constexpr std::int32_t scanned_lead = 8;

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
