#pragma once

// Chooses and reorders segments. Any of them may be repeated or left out, and each call writes
// the sum of the chosen lengths to `*options.size`.
//
// A backward takes the gradient of the output's values or weights, and writes all of the input's:
// the sum of each segment's copies, in their order, and zeros where there is none.

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Output segment i is input segment `indices[i]`.
ROWPOOL_COMPILED status jagged_index_select(const any_executor& exec, index_span indices,
                                            const sparse_data& in, const mutable_sparse_data& out,
                                            const options& options = {});

/// The backward of `jagged_index_select`, given the input's `lengths`.
ROWPOOL_COMPILED status jagged_index_select_backward(const any_executor& exec, index_span indices,
                                                     index_span lengths, const any_view& gradient,
                                                     const any_mutable_view& out,
                                                     const options& options = {});

/// Lengths are [features][samples], and every feature gives the samples `indices`.
ROWPOOL_COMPILED status keyed_jagged_index_select(const any_executor& exec, index_span indices,
                                                  std::int64_t features, const sparse_data& in,
                                                  const mutable_sparse_data& out,
                                                  const options& options = {});

/// The backward of `keyed_jagged_index_select`, given the input's `lengths`.
ROWPOOL_COMPILED status keyed_jagged_index_select_backward(
    const any_executor& exec, index_span indices, std::int64_t features, index_span lengths,
    const any_view& gradient, const any_mutable_view& out, const options& options = {});

/// Output segment i is input segment `permute[i]`. Its backward is `jagged_index_select_backward`.
ROWPOOL_COMPILED status permute_1d_sparse_data(const any_executor& exec, index_span permute,
                                               const sparse_data& in,
                                               const mutable_sparse_data& out,
                                               const options& options = {});

/// Lengths are [features][samples], and output feature i is input feature `permute[i]`.
ROWPOOL_COMPILED status permute_2d_sparse_data(const any_executor& exec, index_span permute,
                                               std::int64_t features, const sparse_data& in,
                                               const mutable_sparse_data& out,
                                               const options& options = {});

/// The backward of `permute_2d_sparse_data`, given the input's `lengths`.
ROWPOOL_COMPILED status permute_2d_sparse_data_backward(
    const any_executor& exec, index_span permute, std::int64_t features, index_span lengths,
    const any_view& gradient, const any_mutable_view& out, const options& options = {});

/// Writes i to `out[permute[i]]`. Refuses what is not a permutation.
ROWPOOL_COMPILED status invert_permute(const any_executor& exec, index_span permute,
                                       mutable_index_span out, const options& options = {});

/// Turns a permutation of segments into one of their entries: output segment i counts up from
/// `in_offsets[permute[i]]`. `out_offsets` must fit those segments, and its last entry goes to
/// `*options.size`.
ROWPOOL_COMPILED status expand_into_jagged_permute(const any_executor& exec, index_span permute,
                                                   index_span in_offsets, index_span out_offsets,
                                                   mutable_index_span out,
                                                   const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/select.ipp>
#endif
