#pragma once

// The second half of a backward pass: what is done with a `grouping`, once its gradient is filled.
//
// A row's gradient is summed in the order of its occurrences, so results have the same bits on
// every run and with any threads. A refused call changes nothing. Nothing here allocates.

#include <cstdint>
#include <span>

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
  if (const std::int64_t batch = rows.state().batch;
      batch != 0 && !rows.state().trainer->forward.state()->slots->is_held(batch)) {
    return invalid("the grouping's batch has been released, so its slots may have other rows");
  }
  ROWPOOL_TRY(check_settings({{"max_gradient", options.max_gradient}}));
  backward_call call{};
  call.all = rows.state().all;
  call.what = what;
  call.limit = options.max_gradient;
  call.checks_finite = options.check_finite && what != backward_call::kind::weight_gradient;
  call.waits = through_tiers;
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

/// Refuses the gradients that an update with this step and such an optimizer would, and changes
/// nothing.
template <class Executor>
status check_gradient(const Executor& exec, const grouping& rows, state_layout state,
                      training_step* step) {
  auto call = call_for(rows, backward_call::kind::check, {}, true);
  ROWPOOL_TRY(call.status());
  call->step = step;
  call->squares_gradient = state.columns(1) > 0;
  call->waits = false;
  return training_backend<Executor>::backward(exec, *rows.state().trainer, *call,
                                              rows.state().first_fault);
}

template <class Executor, class Optimizer>
status run_update(const Executor& exec, const grouping& rows, const Optimizer& how,
                  training_step* step, const backward_options& options, bool through_tiers) {
  auto call = call_for(rows, backward_call::kind::update, options, through_tiers);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(check_optimizer(how, *rows.state().trainer));
  ROWPOOL_TRY(check_array("step", step, 1, alignof(training_step)));
  call->step = step;
  call->squares_gradient = Optimizer::state.columns(1) > 0;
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
  ROWPOOL_TRY(detail::train::check_dense(to, call->all.dense_size));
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
