#pragma once

#include <cstdint>

#include <rowpool/core/detail/config.hpp>

#if defined(__clang__)
// Asking Clang outright would warn callers wherever it cannot. It tries any loop that stays one.
#define ROWPOOL_INDEPENDENT _Pragma("clang loop unroll(disable)")
#elif defined(__GNUC__) && !defined(__CUDACC__)
#define ROWPOOL_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 2")
#else
#define ROWPOOL_INDEPENDENT
#endif

namespace rowpool::detail::host {

/// The host's team, where a GPU has a warp. Its loops go in blocks of a fixed size, which compilers
/// vectorize without changing the order of a sum: so every instruction set gives the same bits.
struct one_thread {
  static constexpr int size = 1;
  static constexpr int block = 16;

  ROWPOOL_HOST_DEVICE static int lane() { return 0; }
  ROWPOOL_HOST_DEVICE static void sync() {}
  ROWPOOL_HOST_DEVICE static void set_bits(std::uint32_t& word, std::uint32_t bits) {
    word |= bits;
  }

  template <class T>
  ROWPOOL_HOST_DEVICE static T sum(T value) {
    return value;
  }

  ROWPOOL_HOST_DEVICE static int count(bool vote) { return vote ? 1 : 0; }
  ROWPOOL_HOST_DEVICE static int count_before(bool /*vote*/) { return 0; }

  ROWPOOL_HOST_DEVICE static std::uint64_t greatest(std::uint64_t value) { return value; }

  ROWPOOL_ANY_CALLER
  template <class Visit>
  ROWPOOL_HOST_DEVICE static void for_each(std::int64_t count, const Visit& visit) {
    std::int64_t first = 0;
    for (; first + block <= count; first += block) {
      ROWPOOL_INDEPENDENT
      for (int i = 0; i < block; ++i) {
        visit(first + i);
      }
    }
    for (; first < count; ++first) {
      visit(first);
    }
  }

  template <class Term>
  ROWPOOL_HOST_DEVICE static float sum_over(std::int64_t count, const Term& term) {
    float parts[block] = {};
    std::int64_t first = 0;
    for (; first + block <= count; first += block) {
      ROWPOOL_INDEPENDENT
      for (int i = 0; i < block; ++i) {
        parts[i] += term(first + i);
      }
    }
    float quarters[4];
    for (int i = 0; i < 4; ++i) {
      quarters[i] = (parts[i] + parts[i + 8]) + (parts[i + 4] + parts[i + 12]);
    }
    float total = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    for (; first < count; ++first) {
      total += term(first);
    }
    return total;
  }
};

}  // namespace rowpool::detail::host
