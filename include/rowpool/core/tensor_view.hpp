#pragma once

#include <cstdint>
#include <type_traits>

#include <rowpool/core/detail/config.hpp>

namespace rowpool {

/// A pointer with a shape and strides in elements. Owns nothing; usable on host and device.
template <class T, int Rank>
struct tensor_view {
  static_assert(Rank >= 1);

  T* data = nullptr;
  // Plain arrays, since std::array's members are not device functions.
  std::int64_t shape[static_cast<unsigned>(Rank)] = {};
  std::int64_t strides[static_cast<unsigned>(Rank)] = {};

  /// The number of elements.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) {
      count *= extent;
    }
    return count;
  }

  /// The element at a position, unchecked.
  template <class... Index>
  ROWPOOL_HOST_DEVICE constexpr T& operator()(Index... index) const {
    static_assert(sizeof...(Index) == Rank);
    std::int64_t offset = 0;
    int axis = 0;
    ((offset += static_cast<std::int64_t>(index) * strides[axis++]), ...);
    return data[offset];
  }

  /// The part that covers `count` positions of `axis` from `first` on, unchecked.
  [[nodiscard]] ROWPOOL_HOST_DEVICE constexpr tensor_view slice(int axis, std::int64_t first,
                                                                std::int64_t count) const {
    tensor_view part = *this;
    part.shape[axis] = count;
    if (part.size() != 0) {
      part.data += first * strides[axis];
    }
    return part;
  }

  /// Any view converts to a read-only one.
  template <class Const, std::enable_if_t<std::is_same_v<Const, const T>, int> = 0>
  ROWPOOL_HOST_DEVICE constexpr operator tensor_view<Const, Rank>() const {
    tensor_view<Const, Rank> readable{data};
    for (int axis = 0; axis < Rank; ++axis) {
      readable.shape[axis] = shape[axis];
      readable.strides[axis] = strides[axis];
    }
    return readable;
  }
};

/// Views `size` consecutive elements.
template <class T>
ROWPOOL_HOST_DEVICE constexpr tensor_view<T, 1> view(T* data, std::int64_t size) {
  return {data, {size}, {1}};
}

/// Views a row-major matrix whose rows are `row_stride` elements apart.
template <class T>
ROWPOOL_HOST_DEVICE constexpr tensor_view<T, 2> view(T* data, std::int64_t rows,
                                                     std::int64_t columns,
                                                     std::int64_t row_stride) {
  return {data, {rows, columns}, {row_stride, 1}};
}

/// Views a dense row-major matrix.
template <class T>
ROWPOOL_HOST_DEVICE constexpr tensor_view<T, 2> view(T* data, std::int64_t rows,
                                                     std::int64_t columns) {
  return view(data, rows, columns, columns);
}

}  // namespace rowpool
