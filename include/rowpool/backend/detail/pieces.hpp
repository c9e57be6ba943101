#pragma once

// Copies of a piece of bytes. On a GPU, a piece is 1, 2, 4, 8 or 16 aligned bytes.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/prefetch.hpp>

namespace rowpool::detail {

#if defined(__CUDA_ARCH__)
/// Calls `body(word)`, with a word of `bytes`.
template <class Body>
__device__ void with_word(std::int64_t bytes, const Body& body) {
  switch (bytes) {
    case 16: return body(ulonglong2());
    case 8: return body(std::uint64_t());
    case 4: return body(std::uint32_t());
    case 2: return body(std::uint16_t());
    default: return body(std::uint8_t());
  }
}
#endif

/// Copies 32 bytes, in the widest vectors that the caller is compiled for.
inline void copy_step(std::byte* to, const std::byte* from) {
#if defined(__GNUC__) && !defined(__CUDACC__)
  using vector [[gnu::vector_size(32), gnu::aligned(1), gnu::may_alias]] = char;
  *reinterpret_cast<vector*>(to) = *reinterpret_cast<const vector*>(from);
#else
  std::memcpy(to, from, 32);
#endif
}

/// Covers 32 or more bytes with such steps, of which the last overlaps. For small pieces, this
/// starts quicker than the C library's routines.
template <class Step>
void for_steps(std::int64_t bytes, const Step& step) {
  for (std::int64_t done = 0; done < bytes - 32; done += 32) {
    step(done);
  }
  step(bytes - 32);
}

/// Asks the host for the start of a piece that it will soon read, and could not foresee.
ROWPOOL_HOST_DEVICE inline void prefetch_piece([[maybe_unused]] const std::byte* from,
                                               [[maybe_unused]] std::int64_t ahead,
                                               [[maybe_unused]] std::int64_t bytes) {
#if !defined(__CUDA_ARCH__)
  const host::address first = host::address_of(from) + static_cast<host::address>(ahead);
  host::prefetch_lines(first, static_cast<std::size_t>(std::min<std::int64_t>(bytes, 4096)));
#endif
}

ROWPOOL_HOST_DEVICE inline void copy_piece(std::byte* to, const std::byte* from,
                                           std::int64_t bytes) {
#if defined(__CUDA_ARCH__)
  with_word(bytes, [&]<class Word>(Word) {
    *reinterpret_cast<Word*>(to) = *reinterpret_cast<const Word*>(from);
  });
#else
  if (bytes > 256 && bytes <= 8192) {
    for_steps(bytes, [&](std::int64_t at) { copy_step(to + at, from + at); });
  } else {
    std::memcpy(to, from, static_cast<std::size_t>(bytes));
  }
#endif
}

/// `pattern` is an element, repeated.
ROWPOOL_HOST_DEVICE inline void fill_piece(std::byte* to, std::int64_t bytes,
                                           std::uint64_t pattern = 0) {
#if defined(__CUDA_ARCH__)
  with_word(bytes, [&]<class Word>(Word) {
    if constexpr (sizeof(Word) == 16) {
      *reinterpret_cast<Word*>(to) = {pattern, pattern};
    } else {
      *reinterpret_cast<Word*>(to) = static_cast<Word>(pattern);
    }
  });
#else
  if (const std::uint64_t words[] = {pattern, pattern, pattern, pattern};
      bytes >= 32 && bytes <= 1024) {
    for_steps(bytes, [&](std::int64_t at) {
      copy_step(to + at, reinterpret_cast<const std::byte*>(words));
    });
    return;
  }
  if (pattern == (pattern & 0xFF) * 0x0101'0101'0101'0101U) {
    std::memset(to, static_cast<int>(pattern & 0xFF), static_cast<std::size_t>(bytes));
    return;
  }
  std::int64_t done = 0;
  for (; done + 8 <= bytes; done += 8) {
    store(to + done, pattern);
  }
  std::memcpy(to + done, &pattern, static_cast<std::size_t>(bytes - done));
#endif
}

/// Writes copies of the `period` bytes at `from`, starting `skipped` bytes into the first.
ROWPOOL_HOST_DEVICE inline void repeat_piece(std::byte* to, std::int64_t bytes,
                                             const std::byte* from, std::int64_t period,
                                             std::int64_t skipped) {
#if defined(__CUDA_ARCH__)
  copy_piece(to, from + skipped, bytes);
#else
  if (period == 4 && skipped == 0) {
    fill_piece(to, bytes, load<std::uint32_t>(from) * 0x1'0000'0001U);
    return;
  }
  std::int64_t done = std::min(bytes, period - skipped);
  copy_piece(to, from + skipped, done);
  copy_piece(to + done, from, std::min(bytes - done, skipped));
  // Doubling, since a period may be only a few bytes.
  for (done = period; done < bytes; done *= 2) {
    copy_piece(to + done, to, std::min(done, bytes - done));
  }
#endif
}

/// The base-2 logarithm of the threads that a GPU gives to a row of so many pieces. With a power of
/// two, it finds a thread's row without dividing.
constexpr int row_shift(std::int64_t pieces) {
  return static_cast<int>(
      std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(pieces, 1) - 1)));
}

/// The widest piece that keeps all these addresses and sizes aligned.
inline std::int64_t grain_of(const auto&... places) {
  const auto bits_of = []<class T>(T place) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<std::uintptr_t>(place);
    } else {
      return static_cast<std::uintptr_t>(place);
    }
  };
  const std::uintptr_t bits = (bits_of(places) | ... | 16U);
  return static_cast<std::int64_t>(bits & (~bits + 1));
}

}  // namespace rowpool::detail
