#pragma once

// Brings the `ends` of a `bag_list` into the one form that kernels read.

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include <rowpool/tables/detail/host/bag_list.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// The ends of up to `group_rows` bags that have one row each.
inline index_span one_row_each(std::int64_t bags) {
  static constexpr auto ends = [] {
    std::array<std::int32_t, group_rows> counted{};
    std::iota(counted.begin(), counted.end(), 1);
    return counted;
  }();
  return {ends.data(), bags};
}

/// Calls `use` with a pointer to the values, so that their width is chosen outside its loop. They
/// are read as signed.
template <class Use>
ROWPOOL_ALWAYS_INLINE auto with_values(const index_span& values, const Use& use) {
  return values.element_bytes() == 8 ? use(static_cast<const std::int64_t*>(values.data()))
                                     : use(static_cast<const std::int32_t*>(values.data()));
}

/// Whether each bag is one index with no weight, and there are that many. There must be a bag.
inline bool has_one_each(const bag_list& bags) {
  const std::int64_t count = bags.ends.size();
  if (bags.weights != nullptr || bags.factors != nullptr ||
      count > bags.indices.size() - bags.begin) {
    return false;
  }
  if (bags.form == end_form::one_length) {
    return bags.length == 1;
  }
  const std::int64_t step = bags.form == end_form::positions ? 1 : 0;
  if (bags.ends[count - 1] != 1 + step * (bags.begin + count - 1)) {
    return false;
  }
  return with_values(bags.ends, [&]<class Entry>(const Entry* entries) {
    using bits = std::make_unsigned_t<Entry>;
    auto expected = static_cast<bits>(1 + step * bags.begin);
    bits wrong = 0;
    // In runs, so that it vectorizes and still stops early.
    for (std::int64_t bag = 0; bag < count && wrong == 0;) {
      for (const std::int64_t end = std::min(bag + group_rows, count); bag < end; ++bag) {
        wrong |= static_cast<bits>(entries[bag]) ^ expected;
        expected += static_cast<bits>(step);
      }
    }
    return wrong == 0;
  });
}

inline bool has_kernel_ends(const bag_list& bags) {
  return bags.form == end_form::positions &&
         bags.ends.element_bytes() == bags.indices.element_bytes();
}

/// Where the first `count` bags end, which a kernel has accepted.
inline std::int64_t position_after(const bag_list& bags, std::int64_t count) {
  if (bags.form == end_form::positions) {
    return count == 0 ? bags.begin : bags.ends[count - 1];
  }
  std::int64_t position =
      bags.begin + (bags.form == end_form::one_length ? count * bags.length : 0);
  for (std::int64_t bag = 0; bags.form == end_form::lengths && bag < count; ++bag) {
    position += bags.ends[bag];
  }
  return position;
}

/// Drops the first `count` bags, which end at `position`. They must not be the last.
inline void skip_bags(bag_list& bags, std::int64_t count, std::int64_t position) {
  bags.ends =
      bags.ends.subspan(bags.form == end_form::one_length ? 0 : count, bags.ends.size() - count);
  bags.begin = position;
  bags.out += count * bags.out_stride;
  bags.factors = bags.factors != nullptr ? bags.factors + count : nullptr;
}

/// Has positions count from the index at `origin`, but for those in `ends`.
inline void move_origin(bag_list& bags, std::int64_t origin) {
  bags.indices = bags.indices.subspan(origin, bags.indices.size() - origin);
  bags.scales = bags.scales != nullptr ? bags.scales + origin : nullptr;
  bags.weights = bags.weights != nullptr ? bags.weights + origin : nullptr;
  bags.begin -= origin;
  bags.prefetch_end -= origin;
}

/// Writes where up to `most` bags end, counted from the first one's start, and returns how many.
/// It stops before one that is longer than a chunk or of negative length, and once they have
/// `enough` indices.
template <class End>
std::int64_t list_ends(const bag_list& bags, std::int64_t most, std::int64_t enough, End* ends) {
  const auto scan = [&](auto length_of) {
    std::int64_t bag = 0;
    for (std::int64_t end = 0; bag < most && end < enough; ++bag) {
      // Unsigned, so that a negative length is a long one.
      const std::uint64_t length = length_of(bag, end);
      if (length > chunk_rows) {
        break;
      }
      end += static_cast<std::int64_t>(length);
      ends[bag] = static_cast<End>(end);
    }
    return bag;
  };
  if (bags.form == end_form::one_length) {
    return scan([length = bags.length](std::int64_t /*bag*/, std::int64_t /*start*/) {
      return static_cast<std::uint64_t>(length);
    });
  }
  const std::int64_t begin = bags.begin;
  return with_values(bags.ends, [&](const auto* entries) {
    if (bags.form == end_form::positions) {
      return scan([=, all = bags.ends](std::int64_t bag, std::int64_t start) {
        return static_cast<std::uint64_t>(all.value_of(entries[bag])) -
               static_cast<std::uint64_t>(begin + start);
      });
    }
    return scan([=](std::int64_t bag, std::int64_t /*start*/) {
      return static_cast<std::uint64_t>(entries[bag]);
    });
  });
}

/// Calls `run(part)`, which may change its argument, for parts of `bags` that a kernel can read.
/// Each call returns how many bags it did, and so does this. It stops at the first that falls
/// short.
template <class Run>
std::int64_t with_kernel_ends(bag_list bags, const Run& run) {
  if (has_kernel_ends(bags)) {
    return run(bags);
  }
  return with_values(bags.indices, [&]<class Index>(const Index* /*indices*/) {
    std::array<Index, group_rows> ends;
    for (std::int64_t before = 0;;) {
      const std::int64_t most = std::min<std::int64_t>(bags.ends.size(), group_rows);
      const std::int64_t listed = list_ends(bags, most, int64_max, ends.data());
      bag_list part = bags;
      move_origin(part, bags.begin);
      part.ends = {ends.data(), listed};
      part.form = end_form::positions;
      const std::int64_t done = run(part);
      before += done;
      if (done < most || done == bags.ends.size()) {
        return before;
      }
      skip_bags(bags, done, bags.begin + ends.data()[done - 1]);
    }
  });
}

}  // namespace rowpool::detail::host
