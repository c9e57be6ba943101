#pragma once

#include <cstddef>
#include <cstdint>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::detail::host {

/// An integer, because scales and prefetches reach outside the array that a row belongs to.
using address = std::uintptr_t;

inline address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }

ROWPOOL_ALWAYS_INLINE const std::byte* bytes_at(address where) {
  return reinterpret_cast<const std::byte*>(where);  // NOLINT(performance-no-int-to-ptr)
}

inline constexpr std::size_t cache_line = 64;

/// Into the L2 cache, which can have about twice as many misses under way as the L1.
ROWPOOL_ALWAYS_INLINE void prefetch([[maybe_unused]] address where) {
#if defined(__GNUC__)
  __builtin_prefetch(bytes_at(where), 0, 2);
  // GCC deletes calls to a function that only prefetches, unless it seems to have an effect.
  asm volatile("");
#endif
}

/// Prefetches `bytes` from `first` on, but for a last line that an unaligned range spills into.
ROWPOOL_ALWAYS_INLINE void prefetch_lines(address first, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += cache_line) {
    prefetch(first + offset);
  }
}

}  // namespace rowpool::detail::host
