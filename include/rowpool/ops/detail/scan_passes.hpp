#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <type_traits>

#include <rowpool/ops/detail/check_passes.hpp>
#include <rowpool/ops/detail/elements.hpp>

namespace rowpool::ops::detail {

/// Writes a running sum, and returns whether it has overflowed.
ROWPOOL_HOST_DEVICE inline bool put_sum(const mutable_index_span& out, std::int64_t position,
                                        std::int64_t before, std::int64_t term) {
  const std::int64_t sum = wrapping_sum(before, term);
  out.set(position, sum);
  return out.element_bytes() == 8 ? ((before ^ sum) & (term ^ sum)) < 0
                                  : sum != out.value_of(static_cast<std::int32_t>(sum));
}

ROWPOOL_HOST_DEVICE inline fault_record overflow_at(std::int64_t position, const index_span& out) {
  return {fault_kind::sum_overflow, static_cast<std::int32_t>(operand::values), 0, position, 0,
          8 * out.element_bytes()};
}

/// The sum through `values[first]`, and so on, go to `out[to]` on. Returns the position of the
/// first that overflows, or `int64_max`. Blocks of small values, as lengths are, need no test of
/// each sum.
inline std::int64_t put_sums(const index_span& values, std::int64_t first, std::int64_t end,
                             std::int64_t total, const mutable_index_span& out, std::int64_t to) {
  constexpr std::int64_t block = 1024;
  return with_values(values, [&]<class T>(const T* terms) {
    const auto put_unchecked = [&]<class Sum>(Sum* sums, std::int64_t count) {
      auto sum = static_cast<Sum>(total);
      const T* next = terms + first;
      for (const Sum* eights_end = sums + count / 8 * 8; sums != eights_end; sums += 8, next += 8) {
        for (int i = 0; i < 8; ++i) {
          sums[i] = sum += static_cast<Sum>(next[i]);
        }
      }
      for (int i = 0; i < count % 8; ++i) {
        sums[i] = sum += static_cast<Sum>(next[i]);
      }
      total = sum;
    };
    for (; first < end; first += block, to += block) {
      const std::int64_t count = std::min(block, end - first);
      const T bits = std::accumulate(terms + first, terms + first + count, T(), std::bit_or<>());
      if (bits >= 0 && total >= 0 && bits <= (largest_of(out) - total) / block &&
          total <= largest_of(out)) {
        out.element_bytes() == 8 ? put_unchecked(writable<std::int64_t>(out) + to, count)
                                 : put_unchecked(writable<std::int32_t>(out) + to, count);
        continue;
      }
      for (std::int64_t i = 0; i < count; total += values[first + i++]) {
        if (put_sum(out, to + i, total, values[first + i])) {
          return first + i;
        }
      }
    }
    return int64_max;
  });
}

/// The sum through entry i goes to `out[i + shift]`.
struct running_sums : for_sums {
  index_span values;
  mutable_index_span out;
  std::int64_t shift;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t i) const { return values[i]; }
  [[nodiscard]] ROWPOOL_HOST_DEVICE bool emit(std::int64_t i, std::int64_t before) const {
    return put_sum(out, i + shift, before, values[i]);
  }
  [[nodiscard]] std::int64_t emit_all(std::int64_t first, std::int64_t end,
                                      std::int64_t before) const {
    return put_sums(values, first, end, before, out, first + shift);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return overflow_at(i, out);
  }
};

/// The complete sums of each row of a matrix.
struct row_sums : for_teams {
  index_span values;
  std::int64_t columns;
  mutable_index_span out;

  template <class Team>
  ROWPOOL_HOST_DEVICE bool operator()(Team /*team*/, std::int64_t row) const {
    const std::int64_t to = row * (columns + 1);
    if (Team::lane() == 0) {
      out.set(to, 0);
    }
#if defined(__CUDA_ARCH__)
    bool overflowed = false;
    for (std::int64_t total = 0, first = 0; first < columns; first += Team::size) {
      const std::int64_t column = first + Team::lane();
      const std::int64_t term = column < columns ? values[row * columns + column] : 0;
      const std::int64_t before = wrapping_sum(total, Team::sum_before(term));
      overflowed |= column < columns && put_sum(out, to + 1 + column, before, term);
      total = wrapping_sum(total, Team::sum(term));
    }
    return overflowed;
#else
    return put_sums(values, row * columns, (row + 1) * columns, 0, out, to + 1) != int64_max;
#endif
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t row) const {
    std::int64_t i = row * columns;
    for (std::int64_t total = 0; !put_sum(out, i + row + 1, total, values[i]); ++i) {
      total += values[i];
    }
    return overflow_at(i, out);
  }
};

inline for_segments segments_in(std::int64_t segments, const mutable_index_span& out) {
  return {segments, out.size() * out.element_bytes(), out.element_bytes()};
}

/// Numbers the entries of each segment, from 0 or from `bases[picks[segment]]`. The last segment
/// ends with `out`, unless `offsets` has its end.
struct number_segments : for_segments {
  index_span offsets;
  mutable_index_span out;
  index_span picks{};
  index_span bases{};

  /// In bytes, as are its pieces.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t start(std::int64_t segment) const {
    return (segment < offsets.size() ? offsets[segment] : out.size()) * grain;
  }
  /// Only a device calls it, for one entry.
  ROWPOOL_HOST_DEVICE void piece(std::int64_t segment, std::int64_t first,
                                 std::int64_t /*count*/) const {
    const std::int64_t within = grain == 8 ? first / 8 : first / 4;
    out.set(offsets[segment] + within, base_of(segment) + within);
  }
  void pieces(std::int64_t first, std::int64_t count) const {
    if (grain == 8) {
      number_all<std::int64_t, 24>(first / 8, count / 8);
    } else if (out.size() <= 12 * segments) {
      number_all<std::int32_t, 24>(first / 4, count / 4);
    } else {
      number_all<std::int32_t, 48>(first / 4, count / 4);
    }
  }

  /// Short segments all get the same stores, so as not to branch on their lengths. The next write
  /// over the excess.
  template <class T, std::int64_t ShortLength>
  void number_all(std::int64_t first, std::int64_t count) const {
    with_values(offsets, [&](const auto* starts) {
      const auto start_of = [&](std::int64_t i) -> std::int64_t {
        return i < offsets.size() ? starts[i] : out.size();
      };
      for_parts(segments, start_of, first, count,
                [&](std::int64_t segment, std::int64_t within, std::int64_t some) {
                  using bits = std::make_unsigned_t<T>;
                  bits* to = writable<bits>(out) + starts[segment] + within;
                  const auto next = static_cast<bits>(base_of(segment) + within);
                  some <= ShortLength&& count >= ShortLength ? std::iota(to, to + ShortLength, next)
                                                             : std::iota(to, to + some, next);
                  count -= some;
                });
    });
  }

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t base_of(std::int64_t segment) const {
    return picks.empty() ? 0 : bases[picks[segment]];
  }
};

/// Sums `count` values in an order that depends only on that count.
template <class Sum, class Team, class T>
ROWPOOL_HOST_DEVICE Sum team_sum(const T* values, std::int64_t count) {
  constexpr int chains = Team::size == 1 ? 16 : 1;
  Sum own = 0;
  std::int64_t i = Team::lane();
  if (chains > 1 && count >= chains) {
    Sum parts[chains] = {};
    for (; i + chains <= count; i += chains) {
      for (int chain = 0; chain < chains; ++chain) {
        parts[chain] += static_cast<Sum>(values[i + chain]);
      }
    }
    for (const Sum part : parts) {
      own += part;
    }
  }
  for (; i < count; i += Team::size) {
    own += static_cast<Sum>(values[i]);
  }
  return Team::sum(own);
}

struct sum_segments : for_teams {
  index_span offsets;
  std::int64_t scale;
  element_type type;
  const std::byte* values;
  std::byte* out;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t i) const {
    with_arithmetic(type, [&]<class T, class Sum>(T /*element*/, Sum /*sum*/) {
      const Sum sum = team_sum<Sum, Team>(reinterpret_cast<const T*>(values) + scale * offsets[i],
                                          scale * (offsets[i + 1] - offsets[i]));
      if (Team::lane() == 0) {
        reinterpret_cast<T*>(out)[i] = static_cast<T>(sum);
      }
    });
  }
};

struct fill_entries : for_items {
  static constexpr bool joins = true;

  mutable_index_span out;
  std::int64_t value;

  ROWPOOL_HOST_DEVICE void operator()(std::int64_t i) const { out.set(i, value); }
};

}  // namespace rowpool::ops::detail
