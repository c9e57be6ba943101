#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <tuple>
#include <type_traits>

#include <rowpool/core/detail/config.hpp>

namespace rowpool {

/// An integer of 32 or 64 bits. A `uint64_t` is read as the `int64_t` that has its bits.
template <class T>
concept index_type = std::integral<T> &&(sizeof(T) == 4 || sizeof(T) == 8);

namespace detail {

/// Such as a column of an Eigen matrix, which has `data()` and `size()` but is no array.
template <class Range>
concept may_have_gaps = requires(const Range& range) {
  requires Range::InnerStrideAtCompileTime != 1 || !Range::IsVectorAtCompileTime;
};

template <class Range>
concept index_range = !may_have_gaps<Range> && requires(const Range& range) {
  std::ssize(range);
  requires index_type<std::remove_cvref_t<decltype(*std::data(range))>>;
};

/// An rvalue that takes its elements with it, such as a vector or an array, and unlike a span.
template <class Range>
concept owning_temporary = !std::is_reference_v<Range> && requires(Range & range) {
  std::data(range);
}
&&(!std::is_trivially_destructible_v<Range> || std::is_array_v<Range> ||
   requires { sizeof(std::tuple_size<Range>); });

}  // namespace detail

/// Consecutive integers of 32 or 64 bits: indices, offsets or lengths. Owns nothing.
///
/// The width is a run-time fact, so that one compiled call serves both.
class index_span {
 public:
  index_span() = default;

  template <index_type T>
  ROWPOOL_HOST_DEVICE constexpr index_span(const T* data, std::int64_t size)
      : data_(data),
        size_(size),
        element_bytes_(sizeof(T)),
        sign_bits_(sizeof(T) == 4 && std::is_unsigned_v<T> ? 0 : ~0U) {}

  /// Views a vector, array or span.
  template <detail::index_range Range>
  constexpr index_span(const Range& range) : index_span(std::data(range), std::ssize(range)) {}

  /// The first value.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr const void* data() const { return data_; }
  /// The number of values.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t size() const { return size_; }
  /// Whether it has no values.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr bool empty() const { return size_ == 0; }

  /// 4 or 8.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr int element_bytes() const { return element_bytes_; }
  /// Whether its values are widened without a sign.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr bool is_uint32() const { return sign_bits_ == 0; }

  /// The value at a position, unchecked.
  ROWPOOL_HOST_DEVICE std::int64_t operator[](std::int64_t position) const {
#if defined(__CUDA_ARCH__)
    // Each type has a load that widens it, since work on the value would wait for it here. Two
    // loads of one kind would be merged.
    if (is_uint32()) [[unlikely]] {
      return static_cast<const volatile std::uint32_t*>(data_)[position];
    }
    return element_bytes_ == 8 ? static_cast<const std::int64_t*>(data_)[position]
                               : static_cast<const std::int32_t*>(data_)[position];
#else
    return element_bytes_ == 8 ? static_cast<const std::int64_t*>(data_)[position]
                               : value_of(static_cast<const std::int32_t*>(data_)[position]);
#endif
  }

  /// The value of an element that was read as a signed integer of its width.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t value_of(std::int32_t element) const {
    return element & static_cast<std::int64_t>(std::uint64_t{sign_bits_} << 32 | 0xFFFF'FFFFU);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE static std::int64_t value_of(std::int64_t element) {
    return element;
  }

  /// The `count` values from `first` on, unchecked.
  [[nodiscard]] ROWPOOL_HOST_DEVICE index_span subspan(std::int64_t first,
                                                       std::int64_t count) const {
    index_span part = *this;
    part.data_ = static_cast<const std::byte*>(data_) + first * element_bytes();
    part.size_ = count;
    return part;
  }

  /// As many values of the same type, at another place.
  [[nodiscard]] index_span moved_to(const void* place) const {
    index_span moved = *this;
    moved.data_ = place;
    return moved;
  }

 private:
  const void* data_ = nullptr;
  std::int64_t size_ = 0;
  // Together they leave no padding, which kernels would copy byte by byte.
  std::int32_t element_bytes_ = 4;
  std::uint32_t sign_bits_ = ~0U;  ///< The high bits that a 32-bit element's sign may fill.
};

/// Indices that a struct keeps. It is an `index_span` that refuses a temporary which owns its
/// values.
class borrowed_indices : public index_span {
 public:
  using index_span::index_span;
  borrowed_indices() = default;
  ROWPOOL_HOST_DEVICE constexpr borrowed_indices(const index_span& values) : index_span(values) {}

  template <detail::owning_temporary Range>
  borrowed_indices(Range&& would_dangle) = delete;
};

}  // namespace rowpool
