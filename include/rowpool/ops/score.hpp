#pragma once

// Dot products of queries with rows, straight from any format, and the ids of the best. A plan's
// feature says which table is read and how an id finds its row, so live plans and hashed ids work
// as they do in a lookup. These calls allocate nothing. docs/scoring.md describes them.

#include <cstddef>
#include <cstdint>
#include <span>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/backend/faults.hpp>
#include <rowpool/core/index_span.hpp>
#include <rowpool/core/tensor_view.hpp>
#include <rowpool/lookup/plan.hpp>

namespace rowpool::ops {

/// A list of ids for each query.
struct id_lists {
  index_span ids{};
  index_span offsets{};  ///< One entry more than there are queries.
};

/// On CUDA, all of this is memory that the device can reach.
struct score_options {
  int feature = 0;
  /// Scratch of `score_workspace_bytes`. `score` needs it only for a live plan on CUDA.
  std::span<std::byte> workspace{};
  /// Receives the first fault in the data, or none. CUDA requires it.
  fault_record* first_fault = nullptr;
};

/// The best ids of each query, best first. Equal scores are in the order of their ids, and NaN
/// comes last.
struct ranking {
  tensor_view<std::int64_t, 2> ids{};  ///< [queries, k]. Places that are left over get -1.
  tensor_view<float, 2> scores{};      ///< [queries, k], or left out. They get -infinity.
  std::span<std::int64_t> counts{};    ///< If given, how many places each query has filled.
};

/// The largest call that a workspace is to serve.
struct score_limits {
  std::int64_t queries = 0;
  std::int64_t k = 0;         ///< 0 for `score`.
  std::int64_t excluded = 0;  ///< Of all queries together.
};

/// The size of `score_options::workspace` for any call within `limits`.
ROWPOOL_COMPILED result<std::int64_t> score_workspace_bytes(const any_executor& exec,
                                                            const plan& plan,
                                                            const score_limits& limits);

/// Writes to `scores[i]` the dot product of candidate i's row with its query, a row of `queries`.
/// An id that reads no row scores 0. One that is out of range is an error, after which `scores` is
/// unspecified.
ROWPOOL_COMPILED status score(const any_executor& exec, const plan& plan,
                              tensor_view<const float, 2> queries, const id_lists& candidates,
                              std::span<float> scores, const score_options& options = {});

/// Ranks each query's candidates by the scores that `score` gives, without those that read no row
/// or are `excluded`. An id that is listed twice is ranked twice. After an error, `out` is
/// unchanged.
ROWPOOL_COMPILED status top_k(const any_executor& exec, const plan& plan,
                              tensor_view<const float, 2> queries, const id_lists& candidates,
                              const ranking& out, const score_options& options,
                              const id_lists& excluded = {});

/// The same, with every id that has a row as a candidate. The feature must have no transform.
ROWPOOL_COMPILED status top_k_of_table(const any_executor& exec, const plan& plan,
                                       tensor_view<const float, 2> queries, const ranking& out,
                                       const score_options& options, const id_lists& excluded = {});

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/score.ipp>
#endif
