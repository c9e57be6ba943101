#pragma once

// Running sums, positions within segments, and sums of segments.

#include <cstdint>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Turns lengths into offsets: {3, 0, 2} gives {0, 3, 3, 5}. In all cumulative sums, `out` may be
/// wider or narrower than `values`, and a sum that it cannot hold is `not_representable`.
ROWPOOL_COMPILED status complete_cumsum(const any_executor& exec, index_span values,
                                        mutable_index_span out, const options& options = {});

/// Writes the sum through each value: {3, 0, 2} gives {3, 3, 5}.
ROWPOOL_COMPILED status inclusive_cumsum(const any_executor& exec, index_span values,
                                         mutable_index_span out, const options& options = {});

/// Writes the sum before each value: {3, 0, 2} gives {0, 3, 3}.
ROWPOOL_COMPILED status exclusive_cumsum(const any_executor& exec, index_span values,
                                         mutable_index_span out, const options& options = {});

/// Writes the `complete_cumsum` of each of the `rows` rows of a matrix.
ROWPOOL_COMPILED status batched_complete_cumsum(const any_executor& exec, std::int64_t rows,
                                                index_span values, mutable_index_span out,
                                                const options& options = {});

/// Gives each entry of `out` its position in its segment: `starts` {0, 2, 2} and five entries give
/// {0, 1, 0, 1, 2}. The first segment must start at 0, and the last ends with `out`.
ROWPOOL_COMPILED status offsets_range(const any_executor& exec, index_span starts,
                                      mutable_index_span out, const options& options = {});

/// Gives each entry of `out` its position in its segment: `lengths` {2, 0, 3} give {0, 1, 0, 1, 2}.
/// Writes their sum to `*options.size`.
ROWPOOL_COMPILED status lengths_range(const any_executor& exec, index_span lengths,
                                      mutable_index_span out, const options& options = {});

/// `out[i]` is the sum of `values` from `batch_size * offsets[i]` up to `batch_size * offsets[i +
/// 1]`. Integers wrap round.
ROWPOOL_COMPILED status segment_sum_csr(const any_executor& exec, std::int64_t batch_size,
                                        index_span offsets, const any_view& values,
                                        const any_mutable_view& out, const options& options = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/scans.ipp>
#endif
