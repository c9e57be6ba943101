#pragma once

// Jagged tensors, to and from padded ones.
//
// Values are [rows] or [rows, columns]. Their dense form is [batch, a length for each level] or
// that and [columns]: its shape says how much of each segment is kept, and the offsets' `ends`
// which part. An output of values is written in full, with zeros standing in for whatever the dense
// tensor or the offsets do not cover.
//
// A dense operand `y` may have a batch of 1. Every sample then takes it, as it would a table of
// positions.

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/jagged_views.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Copies jagged values of any depth to a dense `out`, whose other places get the padding.
ROWPOOL_COMPILED status jagged_to_padded_dense(const any_executor& exec, const any_view& values,
                                               const jagged_offsets& offsets,
                                               const any_mutable_view& out,
                                               const options& options = {},
                                               any_number padding = {});

/// Copies jagged values [rows, columns] to `out` [batch, max length, columns], padded with zeros.
inline status jagged_2d_to_dense(const any_executor& exec, const any_view& values,
                                 index_span offsets, const any_mutable_view& out,
                                 const options& options = {}) {
  return jagged_to_padded_dense(exec, values, offsets, out, options);
}

/// Copies jagged values [rows] to `out` [batch, max length], whose other places get the padding.
inline status jagged_1d_to_dense(const any_executor& exec, const any_view& values,
                                 index_span offsets, const any_mutable_view& out,
                                 const options& options = {}, any_number padding = {}) {
  return jagged_to_padded_dense(exec, values, offsets, out, options, padding);
}

/// Copies a dense tensor to jagged values. Writes their number, the last offset, to
/// `*options.size`.
ROWPOOL_COMPILED status dense_to_jagged(const any_executor& exec, const any_view& dense,
                                        const jagged_offsets& offsets, const any_mutable_view& out,
                                        const options& options = {});

/// The backward of `jagged_to_padded_dense` and its 1-D and 2-D forms. It also gives the gradient
/// of `x` of `jagged_dense_elementwise_add`, whose `y` has the output's own gradient.
inline status jagged_to_padded_dense_backward(const any_executor& exec, const any_view& gradient,
                                              const jagged_offsets& offsets,
                                              const any_mutable_view& of_values,
                                              const options& options = {}) {
  return dense_to_jagged(exec, gradient, offsets, of_values, options);
}

/// The backward of `dense_to_jagged`. It also gives the gradient of `y` of
/// `jagged_dense_elementwise_add_jagged_output`, whose `x` has the output's own gradient.
inline status dense_to_jagged_backward(const any_executor& exec, const any_view& gradient,
                                       const jagged_offsets& offsets,
                                       const any_mutable_view& of_dense,
                                       const options& options = {}) {
  return jagged_to_padded_dense(exec, gradient, offsets, of_dense, options);
}

/// Adds jagged `x` and dense `y` into a dense `out`.
ROWPOOL_COMPILED status jagged_dense_elementwise_add(const any_executor& exec, const any_view& x,
                                                     const jagged_offsets& offsets,
                                                     const any_view& y, const any_mutable_view& out,
                                                     const options& options = {});

/// Adds jagged `x` and dense `y` into an `out` like `x`, which may be `x` itself.
ROWPOOL_COMPILED status jagged_dense_elementwise_add_jagged_output(
    const any_executor& exec, const any_view& x, const jagged_offsets& offsets, const any_view& y,
    const any_mutable_view& out, const options& options = {});

/// The gradient of a `y` with a batch of 1 in either addition: the sum over the batch of
/// `gradient`, which is jagged or dense as the addition's output was.
ROWPOOL_COMPILED status jagged_dense_broadcast_backward(const any_executor& exec,
                                                        const any_view& gradient,
                                                        const jagged_offsets& offsets,
                                                        const any_mutable_view& of_y,
                                                        const options& options = {});

/// Multiplies jagged `x` by dense `y` into an `out` like `x`, which may be `x` itself.
ROWPOOL_COMPILED status jagged_dense_elementwise_mul(const any_executor& exec, const any_view& x,
                                                     const jagged_offsets& offsets,
                                                     const any_view& y, const any_mutable_view& out,
                                                     const options& options = {});

/// The backward of `jagged_dense_elementwise_mul`. `of_x` and `of_y` have the shapes of `x` and
/// `y`.
ROWPOOL_COMPILED status jagged_dense_elementwise_mul_backward(
    const any_executor& exec, const any_view& gradient, const any_view& x,
    const jagged_offsets& offsets, const any_view& y, const any_mutable_view& of_x,
    const any_mutable_view& of_y, const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/jagged.ipp>
#endif
