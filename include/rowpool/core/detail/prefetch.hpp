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

ROWPOOL_ALWAYS_INLINE std::byte* writable_at(address where) {
  return reinterpret_cast<std::byte*>(where);  // NOLINT(performance-no-int-to-ptr)
}

inline constexpr std::size_t cache_line = 64;

/// The L2 cache can have about twice as many misses under way as the L1.
enum class cache_level : std::uint8_t { l1, l2 };

template <cache_level Into = cache_level::l2>
ROWPOOL_ALWAYS_INLINE void prefetch([[maybe_unused]] address where) {
#if defined(__GNUC__)
  __builtin_prefetch(bytes_at(where), 0, Into == cache_level::l1 ? 3 : 2);
  // GCC deletes calls to a function that only prefetches, unless it seems to have an effect.
  asm volatile("");
#endif
}

/// Prefetches `bytes` from `first` on, but for a last line that an unaligned range spills into.
template <cache_level Into = cache_level::l2>
ROWPOOL_ALWAYS_INLINE void prefetch_lines(address first, std::size_t bytes) {
  for (std::size_t offset = 0; offset < bytes; offset += cache_line) {
    prefetch<Into>(first + offset);
  }
}

/// Prefetches all of `bytes`, which are at least one. No branch depends on where they start.
template <cache_level Into = cache_level::l2>
ROWPOOL_ALWAYS_INLINE void prefetch_bytes(address first, std::size_t bytes) {
  prefetch_lines<Into>(first, bytes);
  prefetch<Into>(first + (bytes - 1));
}

}  // namespace rowpool::detail::host
