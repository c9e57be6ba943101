#pragma once

// The second half of a backward pass: what is done with a `grouping`, once its gradient is filled.
//
// A row's gradient is summed in the order of its occurrences, so results have the same bits on
// every run and with any threads. A refused call changes nothing. Nothing here allocates.

#include <cstdint>
#include <span>

#include <rowpool/train/detail/run_update.hpp>
#include <rowpool/train/grouping.hpp>
#include <rowpool/train/optimizers.hpp>
#include <rowpool/train/trainer.hpp>

namespace rowpool {

/// What belongs to one use of a grouping.
struct backward_options {
  /// If not 0, each element of the grouping's gradient is first clamped to plus or minus this.
  float max_gradient = 0;
  /// For FP16 and BF16 weights, which otherwise round to nearest even and lose small updates.
  bool stochastic_rounding = true;
  /// With the step, table, row and column, it decides each rounding.
  std::uint64_t seed = 0;
  /// Whether `update` and `accumulate` refuse a gradient that would bring NaN or infinity to a row,
  /// with `errc::not_representable`. The check reads the gradient once more.
  bool check_finite = true;
};

/// Sums each row's gradient and updates the row once, without storing the sum. Adds 1 to the step's
/// count first. Rows that the grouping lacks, and their state, stay as they are.
template <executor Executor, optimizer Optimizer>
status update(const Executor& exec, const grouping& grouping, const Optimizer& optimizer,
              training_step* step, const backward_options& options = {}) {
  return detail::train::run_update(detail::device_of(exec), grouping,
                                   detail::train::erase<Executor>(optimizer), step, options, false);
}

/// Appends the distinct rows, in ascending order, and their gradients. `to` must not be what was
/// grouped. If it has no room for them all, it gets none.
ROWPOOL_COMPILED status accumulate(const any_executor& exec, const grouping& grouping,
                                   const sparse_gradient& to, const backward_options& options = {});

/// Adds each row's gradient to its place in `to`.
ROWPOOL_COMPILED status accumulate(const any_executor& exec, const grouping& grouping,
                                   const dense_gradient& to, const backward_options& options = {});

/// Writes the gradient of a pooled request's per-sample weights, one for each index, with the spans
/// of its features end to end. It reads the rows, so call it before `update`.
ROWPOOL_COMPILED status weight_gradient(const any_executor& exec, const grouping& grouping,
                                        std::span<float> out, const backward_options& options = {});

}  // namespace rowpool

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/train/detail/update.ipp>
#endif
