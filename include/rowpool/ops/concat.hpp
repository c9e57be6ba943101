#pragma once

// Joins two jagged tensors sample by sample, and splits them again. Values are [rows] or [rows,
// columns], and rows past the last segment are neither read nor written.

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// How many rows each sample has on one side.
struct segments {
  index_span offsets{};     ///< From 0, with one entry more than the batch.
  std::int64_t length = 0;  ///< Of every sample, if there are no offsets.
};

/// A joined sample has the right's first `prefix` rows, or all if it has fewer. Then come the
/// left's rows, and the rest of the right's.
struct concat_layout {
  segments left;
  segments right;
  std::int64_t prefix = 0;
};

/// Writes the joined rows to `out`, their number to `*options.size`, and their offsets to
/// `out_offsets` unless that is empty. If neither side has offsets, `left` and `right` give the
/// batch.
ROWPOOL_COMPILED status jagged_concat(const any_executor& exec, const any_view& left,
                                      const any_view& right, const concat_layout& layout,
                                      const any_mutable_view& out,
                                      const mutable_index_span& out_offsets = {},
                                      const options& options = {});

/// The inverse of `jagged_concat`.
ROWPOOL_COMPILED status jagged_split(const any_executor& exec, const any_view& joined,
                                     const concat_layout& layout, const any_mutable_view& left,
                                     const any_mutable_view& right, const options& options = {});

/// The backward of `jagged_concat`.
inline status jagged_concat_backward(const any_executor& exec, const any_view& gradient,
                                     const concat_layout& layout, const any_mutable_view& of_left,
                                     const any_mutable_view& of_right,
                                     const options& options = {}) {
  return jagged_split(exec, gradient, layout, of_left, of_right, options);
}

/// The backward of `jagged_split`.
inline status jagged_split_backward(const any_executor& exec, const any_view& of_left,
                                    const any_view& of_right, const concat_layout& layout,
                                    const any_mutable_view& of_joined,
                                    const options& options = {}) {
  return jagged_concat(exec, of_left, of_right, layout, of_joined, {}, options);
}

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/concat.ipp>
#endif
