#pragma once

// Arithmetic on a piece of bytes, as pieces.hpp defines that.

#include <cstddef>
#include <cstdint>

#include <rowpool/backend/detail/pieces.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops::detail {

#if defined(__CUDA_ARCH__)
inline constexpr int block_of_sums = 1;

#else
inline constexpr int block_of_sums = 1024;
#endif

/// An input and the output that its rows go to. One that is left out has no bytes.
struct moved_rows {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::int64_t bytes = 0;

  [[nodiscard]] std::int64_t grain() const { return grain_of(from, to, bytes); }
};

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
      ROWPOOL_ROLLED
      for (; s + 3 <= sources; s += 3) {
        const T* next[] = {values(s), values(s + 1), values(s + 2)};
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] = sums[i] + static_cast<Sum>(next[0][i]) + static_cast<Sum>(next[1][i]) +
                    static_cast<Sum>(next[2][i]);
        }
      }
      ROWPOOL_ROLLED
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

}  // namespace rowpool::ops::detail
