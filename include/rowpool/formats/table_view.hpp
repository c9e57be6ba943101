#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/formats/remap.hpp>
#include <rowpool/formats/row_format.hpp>

namespace rowpool {

/// `float`, `float16` or `bfloat16`, const or not.
template <class T>
concept float_type = std::same_as<const T, const float> || std::same_as<const T, const float16> ||
    std::same_as<const T, const bfloat16>;

namespace detail {

template <float_type T>
inline constexpr row_format format_of = std::is_same_v<const T, const float>     ? row_format::fp32
                                        : std::is_same_v<const T, const float16> ? row_format::fp16
                                                                                 : row_format::bf16;

}  // namespace detail

/// The rows of one embedding table, in memory that someone else owns. Trivially copyable.
/// Use it as `table_view` or `mutable_table_view`.
template <class Byte>
struct basic_table_view {
  using pointer = std::conditional_t<std::is_const_v<Byte>, const void*, void*>;

  Byte* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t width = 0;          ///< Values in a row.
  std::int64_t row_stride = 0;     ///< Bytes from one row to the next.
  std::int64_t column_stride = 1;  ///< Values from one column to the next. Calls accept only 1.
  row_layout layout{};
  Byte* scales = nullptr;         ///< With `scale_placement::separate`: row 0's scale,
  Byte* biases = nullptr;         ///< its bias,
  std::int64_t scale_stride = 0;  ///< and the bytes from one row's to the next, in both arrays.
  row_remap remap{};              ///< Applied by lookups. Other calls keep it or refuse it.

  basic_table_view() = default;

  /// Views encoded rows that follow each other without padding. Set `row_stride` if they do not.
  basic_table_view(pointer first_row, std::int64_t row_count, std::int64_t row_width,
                   const row_layout& encoding)
      : data(static_cast<Byte*>(first_row)),
        rows(row_count),
        width(row_width),
        row_stride(row_width > 0 && row_width <= max_width ? row_bytes(encoding, row_width) : 0),
        layout(encoding) {}

  /// Views a matrix of floats.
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
      : data(other.data),
        rows(other.rows),
        width(other.width),
        row_stride(other.row_stride),
        column_stride(other.column_stride),
        layout(other.layout),
        scales(other.scales),
        biases(other.biases),
        scale_stride(other.scale_stride),
        remap(other.remap) {}

  /// The same codes, with `float` or `float16` scales and biases in arrays of their own, `stride`
  /// elements apart. The view's layout must say `scale_placement::separate`.
  template <float_type T>
  [[nodiscard]] basic_table_view with_scales(T* scale_array, T* bias_array,
                                             std::int64_t stride = 1) const {
    static_assert(detail::format_of<T> != row_format::bf16, "scales are float or float16");
    basic_table_view copy = *this;
    copy.layout.scale_type = sizeof(T) == 2 ? scale_type::fp16 : scale_type::fp32;
    copy.scales = static_cast<Byte*>(static_cast<pointer>(scale_array));
    copy.biases = static_cast<Byte*>(static_cast<pointer>(bias_array));
    copy.scale_stride = stride * static_cast<std::int64_t>(sizeof(T));
    return copy;
  }

  /// The same rows, reached through `mapping`.
  [[nodiscard]] basic_table_view with_remap(const row_remap& mapping) const {
    basic_table_view copy = *this;
    copy.remap = mapping;
    return copy;
  }

  /// The `count` stored rows from `first` on, without any remapping. Unchecked.
  [[nodiscard]] basic_table_view slice(std::int64_t first, std::int64_t count) const {
    basic_table_view part = with_remap({});
    part.rows = count;
    if (count != 0) {
      part.data = row(first);
      if (detail::keeps_scales(layout, scale_placement::separate)) {
        part.scales = scale(first);
        part.biases = bias(first);
      }
    }
    return part;
  }

  /// Valid indices are below this.
  [[nodiscard]] ROWPOOL_HOST_DEVICE std::int64_t ids() const {
    return remap.kind == remap_kind::none ? rows : remap.ids;
  }

  /// Where a stored row, its codes, its scale and its bias start. Unchecked.
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* row(std::int64_t r) const {
    return data + r * row_stride;
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* codes(std::int64_t r) const {
    return row(r) + detail::code_offset(layout);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* scale(std::int64_t r) const {
    return layout.scales == scale_placement::separate
               ? scales + r * scale_stride
               : row(r) + detail::scale_offset(layout, width);
  }
  [[nodiscard]] ROWPOOL_HOST_DEVICE Byte* bias(std::int64_t r) const {
    return layout.scales == scale_placement::separate ? biases + r * scale_stride
                                                      : scale(r) + detail::scale_bytes(layout);
  }

  /// The widest row that calls accept.
  static constexpr std::int64_t max_width = (std::int64_t{1} << 31) - 1;
};

/// For rows that are only read, and for rows that may be written.
using table_view = basic_table_view<const std::byte>;
using mutable_table_view = basic_table_view<std::byte>;

}  // namespace rowpool
