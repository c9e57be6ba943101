#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/formats/detail/row_geometry.hpp>
#include <rowpool/formats/remap.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool {

/// `float`, `float16` or `bfloat16`, const or not.
template <class T>
concept float_type = std::same_as<const T, const float> || std::same_as<const T, const float16> ||
    std::same_as<const T, const bfloat16>;

/// The rows of one embedding table, in host or device memory that the caller owns and keeps alive.
/// Use it as `table_view` or `mutable_table_view`.
///
/// A view is trivially copyable and never touches the rows itself, so threads may share one. Rows
/// may have any alignment. Nothing is checked here: a call that is given an inconsistent view
/// returns `errc::invalid_argument`.
template <class Byte>
struct basic_table_view {
  /// `const void*` for a read-only view, and `void*` for a mutable one.
  using pointer = std::conditional_t<std::is_const_v<Byte>, const void*, void*>;

  Byte* data = nullptr;            ///< The start of row 0.
  std::int64_t rows = 0;           ///< Stored rows. With a remapping there may be more ids.
  std::int64_t width = 0;          ///< Values in a row.
  std::int64_t row_stride = 0;     ///< Bytes from one row to the next.
  std::int64_t column_stride = 1;  ///< Values from one column to the next. Calls accept only 1.
  row_layout layout{};             ///< How each row is encoded.
  Byte* scales = nullptr;          ///< With `scale_placement::separate`, row 0's scales.
  Byte* biases = nullptr;          ///< Likewise its bias, if the format has one.
  std::int64_t scale_stride = 0;   ///< Bytes from one row's entry to the next, in both arrays.
  row_remap remap{};               ///< Applied by lookups. Other calls keep it or refuse it.

  /// A view of nothing, whose members are still to be set.
  basic_table_view() = default;

  /// Views encoded rows that follow each other without padding. Set `row_stride` if they do not.
  basic_table_view(pointer first_row, std::int64_t row_count, std::int64_t row_width,
                   const row_layout& encoding)
      : data(static_cast<Byte*>(first_row)),
        rows(row_count),
        width(row_width),
        row_stride(row_width > 0 && row_width <= max_width ? row_bytes(encoding, row_width) : 0),
        layout(encoding) {}

  /// Views a [rows, width] matrix of `float`, `float16` or `bfloat16`, and keeps its strides.
  template <float_type T>
  requires std::convertible_to<T*, pointer> basic_table_view(const tensor_view<T, 2>& matrix)
      : basic_table_view(matrix.data, matrix.shape[0], matrix.shape[1], {detail::format_of<T>}) {
    constexpr std::int64_t size = sizeof(T);
    const bool fits = detail::product_fits(detail::magnitude(matrix.strides[0]), size);
    row_stride = fits ? matrix.strides[0] * size : detail::int64_max;
    column_stride = matrix.strides[1];
  }

  /// A mutable view converts to a read-only one.
  template <class Other>
  requires std::same_as<const Other, Byte> basic_table_view(const basic_table_view<Other>& other)
      : data(other.data),  // NOLINT(clang-analyzer-core.uninitialized.Assign): a result has it.
        rows(other.rows),
        width(other.width),
        row_stride(other.row_stride),
        column_stride(other.column_stride),
        layout(other.layout),
        scales(other.scales),
        biases(other.biases),
        scale_stride(other.scale_stride),
        remap(other.remap) {}

  /// Returns a copy of this view that takes each row's scale and bias from two borrowed arrays of
  /// `float` or `float16`, whose entries are `stride` elements apart. The layout's `scale_type`
  /// follows `T`, and its placement must already be `scale_placement::separate`.
  template <float_type T>
  [[nodiscard]] basic_table_view with_scales(T* scale_array, T* bias_array,
                                             std::int64_t stride = 1) const {
    basic_table_view copy = *this;
    copy.layout.scale_type = detail::scale_type_of<T>;
    copy.scales = static_cast<Byte*>(static_cast<pointer>(scale_array));
    copy.biases = static_cast<Byte*>(static_cast<pointer>(bias_array));
    copy.scale_stride = stride * static_cast<std::int64_t>(sizeof(T));
    return copy;
  }

  /// The same for a format with one scale a row and no bias, which may also be `bfloat16`. With a
  /// `stride` of 0, one scale serves the whole table.
  template <float_type T>
  [[nodiscard]] basic_table_view with_row_scales(T* scale_array, std::int64_t stride = 1) const {
    return with_scales(scale_array, static_cast<T*>(nullptr), stride);
  }

  /// The same for a format with a byte beside each block, from a dense [rows, blocks] matrix.
  [[nodiscard]] basic_table_view with_block_scales(pointer scale_matrix) const {
    basic_table_view copy = *this;
    copy.scales = static_cast<Byte*>(scale_matrix);
    copy.scale_stride = detail::scale_bytes(layout, width);
    return copy;
  }

  /// Returns a copy of this view whose lookups go through `mapping`. Pass `{}` for no remapping.
  [[nodiscard]] basic_table_view with_remap(const row_remap& mapping) const {
    basic_table_view copy = *this;
    copy.remap = mapping;
    return copy;
  }

  /// Returns a view of `count` stored rows from `first` on, without any remapping. The range is not
  /// checked.
  [[nodiscard]] basic_table_view slice(std::int64_t first, std::int64_t count) const {
    basic_table_view part = with_remap({});
    part.rows = count;
    if (count != 0) {
      part.data = row(first);
      if (detail::keeps_scales(layout, scale_placement::separate)) {
        part.scales = scale(first);
        part.biases = biases != nullptr ? bias(first) : nullptr;
      }
    }
    return part;
  }

  /// The number of ids that a lookup accepts: the remapping's if there is one, and otherwise
  /// `rows`.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t ids() const {
    return remap.kind == remap_kind::none ? rows : remap.ids;
  }

  /// Where stored row `r` starts. `r` is not checked.
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* row(std::int64_t r) const {
    return data + r * row_stride;
  }

  /// Where the values or codes of stored row `r` start, past any scale and bias in front.
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* codes(std::int64_t r) const {
    return row(r) + detail::code_offset(layout, width);
  }

  /// Where the scales of stored row `r` are, in a format that `has_scales`. They may be unaligned.
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* scale(std::int64_t r) const {
    return layout.scales == scale_placement::separate
               ? scales + r * scale_stride
               : row(r) + detail::scale_offset(layout, width);
  }

  /// Where the bias of stored row `r` is, in a format that has one. It may be unaligned.
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* bias(std::int64_t r) const {
    return layout.scales == scale_placement::separate ? biases + r * scale_stride
                                                      : scale(r) + detail::scale_bytes(layout);
  }

  /// The widest row that calls accept.
  static constexpr std::int64_t max_width = (std::int64_t{1} << 31) - 1;
};

/// A view of rows that are only read.
using table_view = basic_table_view<const std::byte>;

/// A view of rows that may be written. It converts to a `table_view`.
using mutable_table_view = basic_table_view<std::byte>;

}  // namespace rowpool
