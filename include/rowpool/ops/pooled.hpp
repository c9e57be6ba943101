#pragma once

// Reorders the columns of pooled outputs. Rows may be any distance apart. Nothing here reads data
// that could be bad, so nothing needs a workspace or a fault record.

#include <span>

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/ops/regrouping.hpp>
#include <rowpool/ops/views.hpp>

namespace rowpool::ops {

/// Copies the blocks of `inputs` into `outputs`. All are matrices with a row for each sample.
ROWPOOL_COMPILED status regroup(const any_executor& exec, const regrouping& plan,
                                std::span<const any_view> inputs,
                                std::span<const any_mutable_view> outputs);

/// The backward of `regroup`: from the gradients of the outputs to those of the inputs. A key that
/// repeats gets their sum, and one that was left out gets zeros.
ROWPOOL_COMPILED status regroup_backward(const any_executor& exec, const regrouping& plan,
                                         std::span<const any_view> gradients,
                                         std::span<const any_mutable_view> of_inputs);

/// Reorders the blocks of columns of one matrix, by a plan from `make_permutation`.
inline status permute_pooled_embs(const any_executor& exec, const regrouping& plan,
                                  const any_view& input, const any_mutable_view& out) {
  return regroup(exec, plan, std::span(&input, 1), std::span(&out, 1));
}

/// The backward of `permute_pooled_embs`: from the gradient of the output to that of the input.
inline status permute_pooled_embs_backward(const any_executor& exec, const regrouping& plan,
                                           const any_view& gradient,
                                           const any_mutable_view& of_input) {
  return regroup_backward(exec, plan, std::span(&gradient, 1), std::span(&of_input, 1));
}

}  // namespace rowpool::ops

#if !defined(ROWPOOL_HAS_CPU)
#include <rowpool/ops/detail/pooled.ipp>
#endif
