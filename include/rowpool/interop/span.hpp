#pragma once

// Checked views between `std::span` and `tensor_view`. Nothing is copied or owned. Indices, offsets
// and weights need no adapter: calls take spans of them as they are.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>

#include <rowpool/core/detail/bits.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool {

/// Views all of a span as a vector.
template <class T, std::size_t Extent>
constexpr tensor_view<T, 1> from_span(std::span<T, Extent> values) {
  return view(values.data(), std::ssize(values));
}

/// Views the start of a span as a matrix whose rows are `row_stride` apart. Fails if the span is
/// too short, or if rows would overlap.
template <class T, std::size_t Extent>
result<tensor_view<T, 2>> from_span(std::span<T, Extent> values, std::int64_t rows,
                                    std::int64_t columns, std::int64_t row_stride) {
  if (rows < 0 || columns < 0 || row_stride < columns ||
      (rows > 0 && columns > 0 &&
       (!detail::product_fits(rows - 1, row_stride) ||
        (rows - 1) * row_stride > std::ssize(values) - columns))) {
    return detail::invalid("a span of ", values.size(), " values cannot hold ", rows, " x ",
                           columns, " with a row stride of ", row_stride);
  }
  return view(values.data(), rows, columns, row_stride);
}

/// Views the start of a span as a matrix with no gap between rows. Fails if the span is too short.
template <class T, std::size_t Extent>
result<tensor_view<T, 2>> from_span(std::span<T, Extent> values, std::int64_t rows,
                                    std::int64_t columns) {
  return from_span(values, rows, columns, columns);
}

/// All values of a view, in order. Fails unless it is dense and row-major.
template <class T, int Rank>
result<std::span<T>> to_span(const tensor_view<T, Rank>& values) {
  std::int64_t size = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = values.shape[axis];
    if (extent < 0 || !detail::product_fits(size, extent) ||
        (extent > 1 && size > 0 && values.strides[axis] != size)) {
      return detail::invalid("axis ", axis, " has ", extent, " entries, ", values.strides[axis],
                             " apart; expected a dense view, with them ", size, " apart");
    }
    size *= extent;
  }
  return std::span<T>(values.data, static_cast<std::size_t>(size));
}

}  // namespace rowpool
