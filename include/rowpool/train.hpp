#pragma once

// The second half of a backward pass: what is done with a `grouping`, once its gradient is filled.
//
// A row's gradient is summed in the order of its occurrences, so results have the same bits on
// every run and with any threads. A refused call changes nothing. Nothing here allocates.

#include <cstdint>
#include <span>

#include <rowpool/grouping.hpp>
#include <rowpool/optimizers.hpp>
#include <rowpool/trainer.hpp>

namespace rowpool {

/// What belongs to one use of a grouping.
struct backward_options {
  /// If not 0, each element of the grouping's gradient is first clamped to plus or minus this.
  float max_gradient = 0;
  /// For FP16 and BF16 weights, which otherwise round to nearest even and lose small updates.
  bool stochastic_rounding = true;
  /// With the step, table, row and column, it decides each rounding.
  std::uint64_t seed = 0;
};

namespace detail::train {

inline result<backward_call> call_for(const grouping& rows, backward_call::kind what,
                                      const backward_options& options, bool through_tiers = false) {
  if (!rows.state().trainer) {
    return invalid("the grouping is a placeholder; expected one from group_pooled() or the like");
  }
  if (rows.state().trainer->in_slots && !through_tiers &&
      what != backward_call::kind::weight_gradient) {
    return invalid("the grouping is of tiered tables; expected it in their own update()");
  }
  ROWPOOL_TRY(check_settings({{"max_gradient", options.max_gradient}}));
  backward_call call{};
  call.all = rows.state().all;
  call.what = what;
  call.limit = options.max_gradient;
  call.rounding = {options.stochastic_rounding, options.seed};
  return call;
}

template <optimizer Optimizer>
status check_optimizer(const Optimizer& given, const trainer_state& model) {
  if constexpr (requires { given.check(); }) {
    ROWPOOL_TRY(about(given.check(), Optimizer::name));
  }
  for (const trained_table& each : model.given) {
    const std::int64_t needed = Optimizer::state.columns(each.weights().width);
    if (!each.is_frozen() && each.state().shape[1] != needed) {
      return invalid("table ", &each - model.given.data(), " has ", each.state().shape[1],
                     " columns of state; ", Optimizer::name, " needs ", needed);
    }
  }
  return {};
}

template <class Executor, class Optimizer>
status run_update(const Executor& exec, const grouping& rows, const Optimizer& how,
                  training_step* step, const backward_options& options, bool through_tiers) {
  auto call = call_for(rows, backward_call::kind::update, options, through_tiers);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(check_optimizer(how, *rows.state().trainer));
  ROWPOOL_TRY(check_array("step", step, 1, alignof(training_step)));
  call->step = step;
  return training_backend<Executor>::update(exec, *rows.state().trainer, *call,
                                            rows.state().first_fault, how);
}

}  // namespace detail::train

/// Sums each row's gradient and updates the row once, without storing the sum. Adds 1 to the step's
/// count first. Rows that the grouping lacks, and their state, stay as they are.
template <executor Executor, optimizer Optimizer>
status update(const Executor& exec, const grouping& rows, const Optimizer& how, training_step* step,
              const backward_options& options = {}) {
  return detail::train::run_update(exec, rows, how, step, options, false);
}

/// Appends the distinct rows, in ascending order, and their gradients. `to` must not be what was
/// grouped. If it has no room for them all, it gets none.
template <executor Executor>
status accumulate(const Executor& exec, const grouping& rows, const sparse_gradient& to,
                  const backward_options& options = {}) {
  auto call =
      detail::train::call_for(rows, detail::train::backward_call::kind::add_sparse, options);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(detail::train::check_sparse(to, call->all.widest));
  call->values = to.values.data;
  call->value_stride = to.values.strides[0];
  call->entry_rows = to.rows.data();
  call->entry_count = to.count;
  call->entry_capacity = std::ssize(to.rows);
  return detail::training_backend<Executor>::backward(exec, *rows.state().trainer, *call,
                                                      rows.state().first_fault);
}

/// Adds each row's gradient to its place in `to`.
template <executor Executor>
status accumulate(const Executor& exec, const grouping& rows, const dense_gradient& to,
                  const backward_options& options = {}) {
  auto call = detail::train::call_for(rows, detail::train::backward_call::kind::add_dense, options);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(detail::train::check_dense(to, rows.state().trainer->dense_size));
  call->values = to.values.data();
  return detail::training_backend<Executor>::backward(exec, *rows.state().trainer, *call,
                                                      rows.state().first_fault);
}

/// The gradient of a pooled request's per-sample weights, one for each index, with the spans of its
/// features end to end. It reads the rows, so call it before `update`.
template <executor Executor>
status weight_gradient(const Executor& exec, const grouping& rows, std::span<float> out,
                       const backward_options& options = {}) {
  auto call =
      detail::train::call_for(rows, detail::train::backward_call::kind::weight_gradient, options);
  ROWPOOL_TRY(call.status());
  if (call->all.kind != detail::train::gradient_kind::pooled) {
    return detail::invalid(
        "the grouping has no per-sample weights; expected one from group_pooled()");
  }
  if (std::ssize(out) != call->all.positions) {
    return detail::invalid("out has ", out.size(), " entries; expected ", call->all.positions,
                           ", one for each index");
  }
  ROWPOOL_TRY(detail::check_array("out", out.data(), std::ssize(out), sizeof(float)));
  call->values = out.data();
  return detail::training_backend<Executor>::backward(exec, *rows.state().trainer, *call,
                                                      rows.state().first_fault);
}

}  // namespace rowpool
