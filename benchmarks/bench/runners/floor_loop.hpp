#pragma once

// The floor: the least that any lookup must do. It reads one byte of each cache line of each row,
// computes nothing, and fills the output if it is given one.

#include <cstddef>
#include <cstdint>

#include <rowpool/core/status.hpp>

/// One table and the rows to touch in it.
struct rowpool_floor_table {
  const std::byte* data;
  std::size_t row_bytes;
  const std::int32_t* indices;
  std::int64_t count;
  std::int64_t results = 0;
  std::byte* out = nullptr;
  std::size_t out_bytes = 0;  ///< Of one result.
  std::size_t out_stride = 0;
};

struct rowpool_floor_setting {
  /// How many rows ahead to prefetch, from one table into the next.
  std::int64_t distance;
  /// If above 0, the start of this many rows is prefetched at a time, which overlaps their TLB
  /// misses. With no distance, those rows are prefetched whole.
  std::int64_t burst;
  bool into_l1 = false;
  bool streams = false;  ///< Non-temporal stores, for results that are whole cache lines.
};

extern "C" ROWPOOL_API std::uint64_t rowpool_floor(const rowpool_floor_table* tables,
                                                   std::size_t count,
                                                   const rowpool_floor_setting* setting);
