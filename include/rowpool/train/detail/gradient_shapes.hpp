#pragma once

#include <cstdint>

#include <rowpool/core/detail/checks.hpp>
#include <rowpool/train/gradients.hpp>

namespace rowpool::detail::train {

inline status check_sparse(const sparse_gradient& given, std::int64_t width) {
  const std::int64_t capacity = std::ssize(given.rows);
  const tensor_view<float, 2>& values = given.values;
  if (values.shape[0] != capacity || values.shape[1] < width ||
      (values.strides[1] != 1 && width > 1) || magnitude(values.strides[0]) > int64_max / 4) {
    return invalid("the sparse gradient's values are ", values.shape[0], " x ", values.shape[1],
                   "; expected a row-major matrix of ", capacity, " x ", width);
  }
  ROWPOOL_TRY(
      check_stride("sparse gradient's", 4 * values.strides[0], 4 * width, capacity, access::write));
  ROWPOOL_TRY(check_array("the sparse gradient's values", values.data, capacity, sizeof(float)));
  ROWPOOL_TRY(
      check_array("the sparse gradient's rows", given.rows.data(), capacity, sizeof(std::int64_t)));
  return check_array("the sparse gradient's count", given.count, 1, sizeof(std::int64_t));
}

inline status check_dense(const dense_gradient& given, std::int64_t size) {
  return std::ssize(given.values) == size
             ? check_array("the dense gradient", given.values.data(), size, sizeof(float))
             : invalid("the dense gradient has ", given.values.size(), " values; expected ", size);
}

}  // namespace rowpool::detail::train
