#pragma once

// What a host kernel is given: bags of indices, and how an index becomes a row's address.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <rowpool/backend/detail/chunk_rows.hpp>
#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/detail/prefetch.hpp>
#include <rowpool/core/index_span.hpp>

namespace rowpool::detail::host {

/// Index i names the row at `base + i * stride`, if it is below `limit`. By default it is an
/// address.
struct row_addressing {
  address base = 0;
  address stride = 1;
  std::uint64_t limit = std::numeric_limits<std::uint64_t>::max();
};

/// Addresses, as indices for the default `row_addressing`.
inline index_span as_indices(const address* rows, std::int64_t count) {
  return {reinterpret_cast<const std::make_signed_t<address>*>(rows), count};
}

/// Prefetches the first `bytes` of some rows. The fewer instructions lie between two rows, the more
/// of their misses overlap, so the usual sizes have no inner loop.
template <class Index>
ROWPOOL_ALWAYS_INLINE void prefetch_rows(row_addressing rows, const Index* indices,
                                         std::int64_t count, std::size_t bytes) {
  const auto each = [&](auto before_last) {
    for (std::int64_t i = 0; i < count; ++i) {
      const address row = rows.base + static_cast<address>(indices[i]) * rows.stride;
      prefetch_lines(row, before_last);
      prefetch(row + bytes - 1);
    }
  };
  if (bytes == 1) {
    each(std::integral_constant<std::size_t, 0>{});
  } else if (bytes <= cache_line) {
    each(std::integral_constant<std::size_t, cache_line>{});
  } else if (bytes <= 2 * cache_line) {
    each(std::integral_constant<std::size_t, 2 * cache_line>{});
  } else {
    each(bytes);
  }
}

/// What `bag_list::ends` holds.
enum class end_form : std::uint8_t {
  positions,  ///< One past each bag's last index.
  lengths,
  one_length,  ///< Only its size counts: each bag has `bag_list::length` indices.
};

/// A `panel` takes any. A kernel takes only `ends` that are positions of the indices' type, and
/// prefetches for every index that it reads.
struct bag_list {
  index_span indices;
  index_span ends;         ///< By bag.
  std::int64_t begin = 0;  ///< The first bag's first index.
  std::byte* out = nullptr;
  std::int64_t out_stride = 0;
  row_addressing rows{};
  const address* scales = nullptr;  ///< By index, for rows that do not hold their own.
  const float* weights = nullptr;   ///< By index, if any.
  const float* factors = nullptr;   ///< By bag, for a mean that is not over the bag's length.
  std::int64_t prefetch_end = 0;    ///< Each index before this one has another `ahead` later.
  std::int64_t length = 0;
  std::int32_t ahead = 0;  ///< How many rows ahead to prefetch.
  end_form form = end_form::positions;
  bool is_mean = false;
  /// Lets a kernel use non-temporal stores. `kernel_set::fence` must follow.
  bool bypass_cache = false;
};

/// Hides where a loop's counter came from. Compilers would keep its other forms too, and spill
/// them.
template <class T>
ROWPOOL_ALWAYS_INLINE void keep_in_register([[maybe_unused]] T& counter) {
#if defined(__GNUC__)
  asm("" : "+r"(counter));
#endif
}

/// Reads an `index_span` of `T`. With `void`, the type is looked at each time.
template <class T>
class integers {
 public:
  ROWPOOL_ALWAYS_INLINE explicit integers(const index_span& values)
      : first_(address_of(values.data())), wide_(values.element_bytes() == 8) {}

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE bool is_wide() const {
    return std::is_void_v<T> ? wide_ : std::is_same_v<T, std::int64_t>;
  }

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE address place(std::int64_t position) const {
    return first_ + static_cast<address>(position) * (is_wide() ? 8 : 4);
  }

  ROWPOOL_ALWAYS_INLINE std::int64_t operator[](std::int64_t position) const {
    return is_wide() ? reinterpret_cast<const std::int64_t*>(bytes_at(first_))[position]
                     : reinterpret_cast<const std::int32_t*>(bytes_at(first_))[position];
  }

  ROWPOOL_ALWAYS_INLINE void skip(std::int64_t count) {
    first_ = place(count);
    keep_in_register(first_);
  }

 private:
  address first_;
  bool wide_;
};

/// Turns the indices of a `bag_list` into addresses.
template <class Index>
class row_finder {
 public:
  /// The addresses are those of the byte at `offset` in each row.
  ROWPOOL_ALWAYS_INLINE row_finder(const bag_list& bags, address offset)
      : base(bags.rows.base + offset),
        indices_(bags.indices),
        ahead_(bags.indices),
        stride_(bags.rows.stride),
        limit_(bags.rows.limit) {
    ahead_.skip(bags.ahead);
  }

  /// Returns false if the index at `position` names no row.
  ROWPOOL_ALWAYS_INLINE bool find(std::int64_t position, address& row) const {
    const auto index = static_cast<std::uint64_t>(indices_[position]);
    if (index >= limit_) [[unlikely]] {
      return false;
    }
    row = base + static_cast<address>(index) * stride_;
    return true;
  }

  /// Unchecked, since a prefetch cannot fault.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE address row_ahead(std::int64_t position) const {
    return base + static_cast<address>(ahead_[position]) * stride_;
  }

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE address index_address(std::int64_t position) const {
    return indices_.place(position);
  }

  address base;

 private:
  integers<Index> indices_;
  integers<Index> ahead_;
  address stride_;
  std::uint64_t limit_;
};

/// A kernel's place among the bags of a `bag_list`, which it checks as it reads them.
///
/// Few members change. Any more would spill, and a store to the stack waits in line behind the
/// output's cache misses.
template <class Index>
class bag_cursor {
 public:
  ROWPOOL_ALWAYS_INLINE explicit bag_cursor(const bag_list& bags)
      : position(bags.begin),
        out(address_of(bags.out)),
        list_(bags),
        ends_(bags.ends),
        last_(ends_.place(bags.ends.size())) {}

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE bool at_end() const { return ends_.place(0) == last_; }

  /// Returns false if the bag is longer than a chunk, or does not lie within the indices.
  ROWPOOL_ALWAYS_INLINE bool read() {
    end = ends_[0];
    // Unsigned, so that a negative length is a long one.
    return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(position) <= chunk_rows &&
           end <= list_.indices.size();
  }

  ROWPOOL_ALWAYS_INLINE void next() {
    ends_.skip(1);
    out += static_cast<address>(list_.out_stride);
  }

  /// How many bags come before this one.
  [[nodiscard]] ROWPOOL_ALWAYS_INLINE std::int64_t number() const {
    const address bytes = ends_.place(0) - address_of(list_.ends.data());
    return static_cast<std::int64_t>(ends_.is_wide() ? bytes / 8 : bytes / 4);
  }

  [[nodiscard]] ROWPOOL_ALWAYS_INLINE float mean_factor() const {
    if (list_.factors != nullptr) {
      return list_.factors[number()];
    }
    const std::int64_t length = end - (number() == 0 ? list_.begin : list_.ends[number() - 1]);
    return length > 0 ? 1 / static_cast<float>(length) : 0;
  }

  std::int64_t position;  ///< A kernel moves this on to `end`.
  std::int64_t end = 0;
  address out;

 private:
  const bag_list& list_;
  integers<Index> ends_;
  address last_;
};

}  // namespace rowpool::detail::host
