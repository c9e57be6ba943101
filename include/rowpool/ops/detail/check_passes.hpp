#pragma once

// The checks of data that operators share.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <rowpool/backend/detail/pass_shapes.hpp>
#include <rowpool/ops/detail/element_type.hpp>

namespace rowpool::ops::detail {

ROWPOOL_HOST_DEVICE inline bool is_outside(std::int64_t value, std::int64_t least,
                                           std::int64_t most) {
  return value < least || value > most;
}

/// Whether any of some entries is negative, or above `limit(entries, i)`, which is -1 or more. It
/// gathers sign bits at the entries' own width, which is vectorized best.
template <class Limit>
bool any_outside(const index_span& values, std::int64_t first, std::int64_t end,
                 const Limit& limit) {
  return with_values(values, [&]<class T>(const T* all) {
    using bits = std::make_unsigned_t<T>;
    bits signs = 0;
    for (std::int64_t i = first; i < end; ++i) {
      signs |= static_cast<bits>(all[i]) |
               (static_cast<bits>(limit(all, i)) - static_cast<bits>(all[i]));
    }
    return static_cast<T>(signs) < 0;
  });
}

inline bool any_above(const index_span& values, std::int64_t first, std::int64_t end,
                      std::int64_t most) {
  return any_outside(
      values, first, end,
      [limit = std::min(most, largest_of(values))](auto... /*any*/) { return limit; });
}

/// Later passes read a checked `uint32_t` as signed.
ROWPOOL_HOST_DEVICE inline std::int64_t limit_for(const index_span& values, std::int64_t most) {
  return values.is_uint32() && most > largest_of(values) ? largest_of(values) : most;
}

/// A check only reads.
inline constexpr std::int64_t check_cost = 2;

/// Every entry is from 0 to `most`.
struct check_range : for_items {
  operand name;
  index_span values;
  std::int64_t most;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return is_outside(values[i], 0, limit_for(values, most));
  }
  [[nodiscard]] bool any_bad(std::int64_t first, std::int64_t end) const {
    return any_above(values, first, end, most);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return bad_entry(name, i, values[i], 0, limit_for(values, most));
  }
};

/// Entries never fall, and are from 0 to `most`. Item i is entry i with the one after it.
struct check_rising : for_items {
  operand name;
  index_span values;
  std::int64_t most;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return is_outside(values[i], 0, limit_for(values, most)) ||
           is_outside(values[i + 1], values[i], limit_for(values, most));
  }
  [[nodiscard]] bool any_bad(std::int64_t first, std::int64_t end) const {
    return is_outside(values[end], 0, limit_for(values, most)) ||
           any_outside(values, first, end,
                       [](const auto* all, std::int64_t i) { return all[i + 1]; });
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t i) const {
    return is_outside(values[i], 0, limit_for(values, most))
               ? bad_entry(name, i, values[i], 0, limit_for(values, most))
               : bad_entry(name, i + 1, values[i + 1], values[i], limit_for(values, most));
  }
};

/// The first entry is 0, and the last is from `least` to `most`.
struct check_ends : for_items {
  operand name;
  index_span values;
  std::int64_t least;
  std::int64_t most;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t i) const {
    return fault(i).kind != fault_kind::none;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t /*only*/) const {
    const std::int64_t last = values.size() - 1;
    if (values[0] != 0) {
      return bad_entry(name, 0, values[0], 0, 0);
    }
    return is_outside(values[last], least, most) ? bad_entry(name, last, values[last], least, most)
                                                 : fault_record{};
  }
};

/// An argument has the rows that the last of some offsets calls for, which go to `size` if given.
struct check_room : for_items {
  operand name;
  index_span offsets;
  std::int64_t rows;
  std::int64_t* size;

  ROWPOOL_HOST_DEVICE bool operator()(std::int64_t /*only*/) const {
    if (size != nullptr) {
      *size = offsets[offsets.size() - 1];
    }
    return offsets[offsets.size() - 1] > rows;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE fault_record fault(std::int64_t /*only*/) const {
    return {fault_kind::too_few_rows,
            static_cast<std::int32_t>(name),
            0,
            0,
            offsets[offsets.size() - 1],
            rows};
  }
};

/// Lengths become offsets.
struct sum_lengths : for_sums {
  index_span lengths;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t term(std::int64_t i) const { return lengths[i]; }
};

}  // namespace rowpool::ops::detail
