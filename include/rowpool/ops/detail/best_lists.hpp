#pragma once

// Keeps the best k of a stream of scores, for one thread or one warp.
//
// A list has room for twice as many. It takes whatever beats the k-th best that it has seen, and
// drops the worse half when it is full. Each slice of a query's candidates has a list, and passes
// then merge those.

#include <algorithm>
#include <cstdint>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/ops/detail/element_type.hpp>

namespace rowpool::ops::detail {

struct alignas(16) ranked {
  std::int64_t id;
  float score;
  std::int32_t order;  ///< Rises with the score. It is least for NaN, and the same for both zeros.

  ROWPOOL_HOST_DEVICE static std::int32_t order_of(float score) {
    const auto size = static_cast<std::int32_t>(to_bits(score) & ~float_sign);
    return is_nan(score) ? -0x7FFF'FFFF : (to_bits(score) & float_sign) != 0 ? -size : size;
  }

  /// Whether it comes first in a ranking.
  ROWPOOL_HOST_DEVICE bool operator<(const ranked& other) const {
    return order != other.order ? order > other.order : id < other.id;
  }
};

/// A warp runs a bitonic network whose every exchange is upward, so any size will do.
template <class Team, class T>
ROWPOOL_HOST_DEVICE void sort_by(T* items, std::int64_t count) {
  if constexpr (Team::size == 1) {
    std::sort(items, items + count);
  } else {
    Team::sync();
    ROWPOOL_ROLLED
    for (std::int64_t half = 1; half < count; half *= 2) {
      ROWPOOL_ROLLED
      for (std::int64_t step = half; step > 0; step /= 2) {
        ROWPOOL_ROLLED
        for (std::int64_t pair = Team::lane(); pair < count; pair += Team::size) {
          const std::int64_t low = pair + (pair & -step);
          if (low >= count) {
            break;
          }
          if (const std::int64_t high = low ^ (step == half ? 2 * half - 1 : step);
              high < count && items[high] < items[low]) {
            const T moved = items[low];
            items[low] = items[high];
            items[high] = moved;
          }
        }
        Team::sync();
      }
    }
  }
}

/// The ids that each query leaves out, in order.
struct exclusions {
  index_span offsets;  ///< Empty if there are none.
  std::int64_t* sorted;

  [[nodiscard]] ROWPOOL_HOST_DEVICE bool has(std::int64_t query, std::int64_t id) const {
    const std::int64_t count = offsets.empty() ? 0 : offsets[query + 1] - offsets[query];
    if (count == 0) {
      return false;
    }
    const std::int64_t* own = sorted + offsets[query];
    return own[last_at_most(count, id, [own](std::int64_t i) { return own[i]; })] == id;
  }
};

struct sort_excluded : for_teams {
  index_span ids;
  exclusions to;

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t query) const {
    const std::int64_t first = to.offsets[query];
    const std::int64_t count = to.offsets[query + 1] - first;
    Team::for_each(count, [&](std::int64_t i) { to.sorted[first + i] = ids[first + i]; });
    sort_by<Team>(to.sorted + first, count);
  }
};

/// What a list keeps beside its entries. Each lane of a warp has a copy.
struct list_state {
  ranked bar;  ///< An entry must come before this.
  std::int64_t count;

  ROWPOOL_HOST_DEVICE static list_state empty() { return {{0, 0, -0x7FFF'FFFF - 1}, 0}; }
};

/// The workspace of the lists, of which each query has `slices`.
struct best_lists {
  list_state* states = nullptr;
  ranked* entries = nullptr;
  std::int64_t k = 0;

  /// A warp adds up to 32 at once.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t capacity() const { return 2 * (k > 32 ? k : 32); }

  [[nodiscard]] ROWPOOL_HOST_DEVICE ranked* of(std::int64_t list) const {
    return entries + list * capacity();
  }

  /// The whole team calls it, and each lane may bring an entry that has passed the bar.
  template <class Team>
  ROWPOOL_HOST_DEVICE void add(std::int64_t list, list_state& state, bool brings,
                               const ranked& entry) const {
    const std::int64_t before = Team::count_before(brings);
    if (brings) {
      of(list)[state.count + before] = entry;
    }
    state.count += Team::count(brings);
    if (state.count > capacity() - Team::size) {
      trim<Team>(list, state);
    }
  }

  /// Keeps the best k. A warp also leaves them in order.
  template <class Team>
  ROWPOOL_HOST_DEVICE void trim(std::int64_t list, list_state& state) const {
    ranked* own = of(list);
    if constexpr (Team::size > 1) {
      sort_by<Team>(own, state.count);
    } else if (state.count >= k) {
      std::nth_element(own, own + k - 1, own + state.count);
    }
    if (state.count >= k) {
      state = {own[k - 1], k};
    }
    Team::sync();
  }
};

/// An item takes in up to `fan_in` lists of one query, which lie `step` apart. In the last round
/// that is all of them, and it writes the ranking.
struct merge_best : for_teams {
  static constexpr std::int64_t fan_in = 32;

  best_lists lists;
  std::int64_t slices;
  std::int64_t step;
  tensor_view<std::int64_t, 2> ids;
  tensor_view<float, 2> scores;
  std::int64_t* counts;

  /// The items of a query.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t groups() const {
    return ceil_div(slices, step * fan_in);
  }

  template <class Team>
  ROWPOOL_HOST_DEVICE void operator()(Team /*team*/, std::int64_t item) const {
    const std::int64_t query = item / groups();
    const std::int64_t list = query * slices + item % groups() * step * fan_in;
    const std::int64_t end = clamp(list + step * fan_in, 0, (query + 1) * slices);
    list_state state = lists.states[list];
    ROWPOOL_ROLLED
    for (std::int64_t other = list + step; other < end; other += step) {
      const std::int64_t count = lists.states[other].count;
      ROWPOOL_ROLLED
      for (std::int64_t first = 0; first < count; first += Team::size) {
        const std::int64_t i = first + Team::lane();
        const ranked entry = lists.of(other)[i < count ? i : first];
        lists.add<Team>(list, state, i < count && entry < state.bar, entry);
      }
    }
    lists.trim<Team>(list, state);
    if (groups() == 1) {
      write<Team>(query, lists.of(list), state.count);
    } else if (Team::lane() == 0) {
      lists.states[list] = state;
    }
  }

 private:
  template <class Team>
  ROWPOOL_HOST_DEVICE void write(std::int64_t query, ranked* best, std::int64_t count) const {
    if constexpr (Team::size == 1) {
      sort_by<Team>(best, count);
    }
    Team::for_each(lists.k, [&](std::int64_t i) {
      ids(query, i) = i < count ? best[i].id : -1;
      if (scores.data != nullptr) {
        scores(query, i) = i < count ? best[i].score : from_bits(float_sign | float_infinity);
      }
    });
    if (counts != nullptr && Team::lane() == 0) {
      counts[query] = count;
    }
  }
};

}  // namespace rowpool::ops::detail
