#pragma once

// Copies and arithmetic on a piece of bytes. On a device, that is 1, 2, 4, 8 or 16 aligned bytes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::detail::ops {

#if defined(__CUDA_ARCH__)
inline constexpr int block_of_sums = 1;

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
#else
inline constexpr int block_of_sums = 1024;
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
ROWPOOL_HOST_DEVICE inline void expect_piece([[maybe_unused]] const std::byte* from,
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

inline bool has_arithmetic(element_type type) {
  return type.bytes >= 4 || type.kind >= number_kind::ieee_float;
}

/// Calls `body(element, sum)` with their types. Integers are unsigned there, so they wrap round.
template <class Body>
ROWPOOL_HOST_DEVICE void with_arithmetic(element_type type, const Body& body) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  if (type.kind < number_kind::ieee_float) {
    type.bytes == 8 ? body(std::uint64_t(), std::uint64_t())
                    : body(std::uint32_t(), std::uint32_t());
  } else if (type.bytes == 2) {
    type.kind == number_kind::brain_float ? body(bfloat16(), 0.0F) : body(float16(), 0.0F);
  } else {
    type.bytes == 8 ? body(double(), double()) : body(float(), float());
  }
  // NOLINTEND(bugprone-branch-clone)
}

enum class operation : std::uint8_t { copy, add, multiply };

/// Writes `a`, or its sum or product with `b`. Null stands for zeros, in `a` of a copy and else in
/// `b`.
ROWPOOL_HOST_DEVICE inline void combine_piece(operation how, element_type type, std::byte* to,
                                              const std::byte* a, const std::byte* b,
                                              std::int64_t bytes) {
  if (how == operation::copy) {
    a != nullptr ? copy_piece(to, a, bytes) : fill_piece(to, bytes);
    return;
  }
  with_arithmetic(type, [&]<class T, class Sum>(T /*element*/, Sum /*sum*/) {
    for (std::int64_t i = 0; i < bytes / std::int64_t{sizeof(T)}; ++i) {
      const auto x = static_cast<Sum>(reinterpret_cast<const T*>(a)[i]);
      const auto y = b != nullptr ? static_cast<Sum>(reinterpret_cast<const T*>(b)[i]) : Sum();
      reinterpret_cast<T*>(to)[i] = static_cast<T>(how == operation::add ? x + y : x * y);
    }
  });
}

/// Writes the sum of the pieces at `source(0)`, `source(1)` and so on, in that order.
template <class Source>
ROWPOOL_HOST_DEVICE void sum_pieces(element_type type, std::byte* to, std::int64_t bytes,
                                    std::int64_t sources, const Source& source) {
  if (sources <= 1) {
    combine_piece(operation::copy, type, to, sources == 1 ? source(0) : nullptr, nullptr, bytes);
    return;
  }
  with_arithmetic(type, [&]<class T, class Sum>(T /*element*/, Sum /*sum*/) {
    const std::int64_t elements = bytes / std::int64_t{sizeof(T)};
    for (std::int64_t first = 0; first < elements; first += block_of_sums) {
      const std::int64_t count = block_of_sums == 1 ? 1 : clamp(elements - first, 0, block_of_sums);
      const auto values = [&](std::int64_t s) {
        return reinterpret_cast<const T*>(source(s)) + first;
      };
      Sum sums[block_of_sums];
      const T* a = values(0);
      const T* b = values(1);
      for (std::int64_t i = 0; i < count; ++i) {
        sums[i] = static_cast<Sum>(a[i]) + static_cast<Sum>(b[i]);
      }
      std::int64_t s = 2;
      // Memory is read faster in several streams at once.
      for (; block_of_sums > 1 && s + 3 <= sources; s += 3) {
        const T* next[] = {values(s), values(s + 1), values(s + 2)};
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] = sums[i] + static_cast<Sum>(next[0][i]) + static_cast<Sum>(next[1][i]) +
                    static_cast<Sum>(next[2][i]);
        }
      }
      for (; s < sources; ++s) {
        const T* next = values(s);
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] += static_cast<Sum>(next[i]);
        }
      }
      T* out = reinterpret_cast<T*>(to) + first;
      for (std::int64_t i = 0; i < count; ++i) {
        out[i] = static_cast<T>(sums[i]);
      }
    }
  });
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

}  // namespace rowpool::detail::ops
