#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <rowpool/cache/detail/ways.hpp>
#include <rowpool/core/detail/checks.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool::cache::detail {

struct byte_rows {
  std::byte* data;
  std::int64_t rows;
  std::int64_t bytes;
  std::int64_t stride;

  [[nodiscard]] ROWPOOL_HOST_DEVICE std::byte* row(std::int64_t r) const {
    return data + r * stride;
  }
  [[nodiscard]] std::int64_t size() const { return bytes > 0 ? rows : 0; }
};

template <class T>
result<byte_rows> rows_of(std::string_view name, const tensor_view<T, 2>& given, access use) {
  constexpr std::int64_t element = sizeof(T);
  if (given.shape[0] < 0 || given.shape[1] < 0 || !product_fits(given.shape[1], element) ||
      !product_fits(magnitude(given.strides[0]), element) ||
      (given.strides[1] != 1 && given.shape[1] > 1)) {
    return invalid(name, " is ", given.shape[0], " x ", given.shape[1], " with a column stride of ",
                   given.strides[1], "; expected a row-major matrix");
  }
  const byte_rows made{
      reinterpret_cast<std::byte*>(const_cast<std::remove_const_t<T>*>(given.data)), given.shape[0],
      element * given.shape[1], element * given.strides[0]};
  ROWPOOL_TRY(check_stride(name, made.stride, made.bytes, made.rows, use));
  return made;
}

}  // namespace rowpool::cache::detail
