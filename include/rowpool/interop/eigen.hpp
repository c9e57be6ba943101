#pragma once

// Views between Eigen 3.4 and Rowpool. Nothing is copied or owned. Link Eigen yourself.

#include <Eigen/Core>
#include <span>
#include <type_traits>

#include <rowpool/core/float16.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/interop/detail/eigen_types.hpp>

namespace rowpool {

/// Views a matrix, array, map, reference or block, read-only if that is. `Eigen::half` and
/// `Eigen::bfloat16` become Rowpool's types. Fails unless each row's values are adjacent.
template <class Dense>
auto from_eigen(Dense&& matrix) {
  detail::check_viewable<Dense>();
  using element = detail::eigen_element<Dense>;
  using viewed = result<tensor_view<element, 2>>;
  if (matrix.size() > 0 && matrix.cols() > 1 && matrix.colStride() != 1) {
    return viewed(detail::invalid("the ", matrix.rows(), " x ", matrix.cols(),
                                  " Eigen matrix has its columns ", matrix.colStride(),
                                  " values apart; expected 1: make it Eigen::RowMajor, or view the "
                                  "transpose() of a column-major one"));
  }
  return viewed(view(reinterpret_cast<element*>(matrix.data()), matrix.rows(), matrix.cols(),
                     matrix.rowStride()));
}

/// Views a vector, or one row or column, as indices, offsets or weights. Fails if it has gaps.
template <class Dense>
auto span_from_eigen(Dense&& vector) {
  detail::check_viewable<Dense>();
  using element = detail::eigen_element<Dense>;
  using viewed = result<std::span<element>>;
  const Eigen::Index step = vector.cols() > 1 ? vector.colStride() : vector.rowStride();
  if (vector.size() > 1 && (step != 1 || (vector.rows() > 1 && vector.cols() > 1))) {
    return viewed(detail::invalid("the Eigen vector is ", vector.rows(), " x ", vector.cols(),
                                  " with its values ", step,
                                  " apart; expected one row or column of adjacent values"));
  }
  return viewed(std::span(reinterpret_cast<element*>(vector.data()),
                          static_cast<std::size_t>(vector.size())));
}

/// An `Eigen::Map` of a matrix in host memory. Fails if its columns are not adjacent, or if its
/// rows run backwards.
template <class T>
auto to_eigen(const tensor_view<T, 2>& matrix) {
  using element =
      detail::renamed<detail::renamed<T, float16, Eigen::half>, bfloat16, Eigen::bfloat16>;
  using plain =
      Eigen::Matrix<std::remove_const_t<element>, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const plain, plain>,
                         Eigen::Unaligned, Eigen::OuterStride<>>;
  const auto [rows, columns] = matrix.shape;
  if (rows < 0 || columns < 0 || (columns > 1 && matrix.strides[1] != 1) || matrix.strides[0] < 0) {
    return result<map>(detail::invalid("the view is ", rows, " x ", columns, " with strides ",
                                       matrix.strides[0], " and ", matrix.strides[1],
                                       "; expected rising rows of adjacent values"));
  }
  return result<map>(map(reinterpret_cast<element*>(matrix.data), rows, columns,
                         Eigen::OuterStride<>(matrix.strides[0])));
}

}  // namespace rowpool
