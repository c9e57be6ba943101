#pragma once

// The floor: the least that any lookup must do. It reads one byte of each cache line of each row,
// and computes and writes nothing.

#include <cstddef>
#include <cstdint>

#include <rowpool/core/status.hpp>

/// One table and the rows to touch in it.
struct rowpool_floor_table {
  const std::byte* data;
  std::size_t row_bytes;
  const std::int32_t* indices;
  std::int64_t count;
};

/// Prefetches `distance` rows ahead. If `burst` is above 0, it also prefetches the start of that
/// many rows at a time, which overlaps their TLB misses; with no distance, it prefetches
/// those rows whole.
extern "C" ROWPOOL_API std::uint64_t rowpool_floor(const rowpool_floor_table* tables,
                                                   std::size_t count, std::int64_t distance,
                                                   std::int64_t burst);
