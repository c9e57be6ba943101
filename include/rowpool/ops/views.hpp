#pragma once

// The arguments of operators. Like `index_span`, they own nothing and know their type only at run
// time, so that one compiled operator serves all types.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>

#include <rowpool/backend/faults.hpp>
#include <rowpool/core/float16.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/ops/detail/element_type.hpp>

namespace rowpool::ops {

/// A batch, five jagged levels and columns.
inline constexpr int max_rank = 7;

/// Numbers of any arithmetic type, `float16` or `bfloat16`, in any shape. A `tensor_view`, vector,
/// array or span converts to it, but for an output no temporary that owns its values. One made from
/// nothing is an argument that is left out.
template <class Byte>
struct basic_any_view {
  Byte* data = nullptr;
  detail::element_type type{};
  int rank = 0;
  std::array<std::int64_t, max_rank> shape{};
  std::array<std::int64_t, max_rank> strides{};  ///< In elements.

  basic_any_view() = default;

  template <detail::element T, int Rank>
  requires(Rank <= max_rank && (std::is_const_v<Byte> || !std::is_const_v<T>))
      basic_any_view(const tensor_view<T, Rank>& given)
      : data(reinterpret_cast<Byte*>(given.data)), type(detail::type_of<T>()), rank(Rank) {
    std::copy_n(given.shape, Rank, shape.begin());
    std::copy_n(given.strides, Rank, strides.begin());
  }

  template <class Range, class T = detail::element_in<Range>>
  requires(detail::element<T> && (std::is_const_v<Byte> || detail::output_range<Range>))
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only ranges.
      basic_any_view(Range&& range)
      : basic_any_view(view(std::data(range), std::ssize(range))) {}

  /// A mutable view converts to a read-only one.
  template <std::same_as<std::byte> Mutable>
  requires std::is_const_v<Byte> basic_any_view(const basic_any_view<Mutable>& given)
      : data(given.data),
        type(given.type),
        rank(given.rank),
        shape(given.shape),
        strides(given.strides) {}

  /// False for an argument that was left out.
  [[nodiscard]] bool is_given() const { return rank > 0; }
  /// The extent of the first axis.
  [[nodiscard]] std::int64_t rows() const { return shape[0]; }
};

/// An input of an operator.
using any_view = basic_any_view<const std::byte>;

/// An output of an operator.
using any_mutable_view = basic_any_view<std::byte>;

/// Views a dense row-major tensor of any rank, such as `dense_view(data, batch, length, width)`.
template <class T, std::integral... Extent>
constexpr tensor_view<T, sizeof...(Extent)> dense_view(T* data, Extent... shape) {
  tensor_view<T, sizeof...(Extent)> made{data, {static_cast<std::int64_t>(shape)...}};
  // Unsigned, so that an impossible shape reaches the operator that refuses it.
  std::uint64_t stride = 1;
  for (int axis = sizeof...(Extent); axis-- > 0;) {
    made.strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(made.shape[axis]);
  }
  return made;
}

/// Consecutive integers that an operator writes. It refuses a temporary that
/// owns them.
class mutable_index_span : public index_span {
 public:
  mutable_index_span() = default;

  template <index_type T>
  requires(!std::is_const_v<T>) ROWPOOL_HOST_DEVICE
      constexpr mutable_index_span(T* data, std::int64_t size)
      : index_span(data, size) {}

  template <class Range, class T = detail::element_in<Range>>
  requires(index_type<T>&& detail::output_range<Range>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it takes only ranges.
      constexpr mutable_index_span(Range&& range)
      : index_span(range) {}

  /// Writes the value at a position, unchecked.
  ROWPOOL_HOST_DEVICE void set(std::int64_t position, std::int64_t value) const {
    if (element_bytes() == 8) {
      detail::writable<std::int64_t>(*this)[position] = value;
    } else {
      detail::writable<std::int32_t>(*this)[position] = static_cast<std::int32_t>(value);
    }
  }
};

/// Segments of rows, one after another. Rows past the last segment are ignored.
struct sparse_data {
  index_span lengths{};
  any_view values{};   ///< A vector or a matrix.
  any_view weights{};  ///< Optional, with a row for each of those.
};

/// Segments of rows that an operator writes.
struct mutable_sparse_data {
  mutable_index_span lengths{};
  any_mutable_view values{};  ///< With room for at least the rows that the call gives.
  any_mutable_view weights{};
};

/// What any operator may take. On CUDA, all of it is memory that the device can reach.
struct options {
  /// Scratch of `ops::workspace_bytes(exec, entries)`, where no array of lengths, offsets or
  /// indices has more entries.
  std::span<std::byte> workspace{};
  /// Receives the first fault in the data, or none. On CUDA, an operator that checks data requires
  /// it.
  fault_record* first_fault = nullptr;
  /// Receives the rows of an output whose size depends on the data, even if they do not fit.
  std::int64_t* size = nullptr;
  /// Stops once `size` is written. The outputs' values may then be empty.
  bool measure_only = false;
};

}  // namespace rowpool::ops
