#pragma once

#include <cstdint>
#include <span>

#include <rowpool/backend/detail/run_pass.hpp>
#include <rowpool/train/detail/gradient_shapes.hpp>
#include <rowpool/train/detail/host/backward.hpp>
#include <rowpool/train/detail/mark_changes.hpp>
#include <rowpool/train/update.hpp>  // NOLINT(misc-header-include-cycle)

namespace rowpool {

namespace detail::train {

ROWPOOL_COMPILED status run_on_host(const cpu::executor& exec, const backward_job& job) {
  return host::backward(job, exec.tasks());
}

inline result<backward_call> call_for(const grouping& grouping, backward_call::kind what,
                                      const backward_options& options, bool through_tiers = false) {
  const grouping_state& state = internals::state_of(grouping);
  if (!state.trainer) {
    return invalid("the grouping is a placeholder; expected one from group_pooled() or the like");
  }
  if (state.moves != state.trainer->moves) {
    return invalid("a hashed table has moved in memory since the grouping was made; group again");
  }
  if (state.trainer->in_slots && !through_tiers && what != backward_call::kind::weight_gradient) {
    if (state.trainer->plan().slots) {
      return invalid("the grouping is of tiered tables; expected it in their own update()");
    }
    if (what != backward_call::kind::update || state.all.kind == gradient_kind::dense) {
      return invalid(
          "the grouping is of cached tables, whose rows are slots; expected that of a request, in "
          "update()");
    }
  }
  if (const std::int64_t batch = state.batch;
      batch != 0 && !state.trainer->plan().slots->is_held(batch)) {
    return invalid("the grouping's batch has been released, so its slots may have other rows");
  }
  ROWPOOL_TRY(check_settings({{"max_gradient", options.max_gradient}}));
  backward_call call{};
  call.all = state.all;
  call.what = what;
  call.limit = options.max_gradient;
  call.checks_finite = options.check_finite && what != backward_call::kind::weight_gradient;
  call.waits = through_tiers;
  call.rounding = {options.stochastic_rounding, options.seed};
  return call;
}

inline status run_backward(const device& on, const grouping& grouping, const backward_call& call,
                           const erased_optimizer& optimizer = {}) {
  const grouping_state& state = internals::state_of(grouping);
  backward_job job{*state.trainer, call, state.first_fault, optimizer};
  return on.run(job);
}

ROWPOOL_COMPILED status check_optimizer(const erased_optimizer& optimizer,
                                        const trainer_state& trainer) {
  if (optimizer.check != nullptr) {
    ROWPOOL_TRY(about(optimizer.check(optimizer.settings), optimizer.name));
  }
  for (const trained_table& each : trainer.given) {
    const std::int64_t needed = optimizer.state.columns(each.weights().width);
    if (!each.is_frozen() && each.state().shape[1] != needed) {
      return invalid("table ", &each - trainer.given.data(), " has ", each.state().shape[1],
                     " columns of state; ", optimizer.name, " needs ", needed);
    }
  }
  return {};
}

ROWPOOL_COMPILED status check_gradient(const device& on, const grouping& grouping,
                                       state_layout state, training_step* step) {
  auto call = call_for(grouping, backward_call::kind::check, {}, true);
  ROWPOOL_TRY(call.status());
  call->step = step;
  call->squares_gradient = state.columns(1) > 0;
  call->waits = false;
  return run_backward(on, grouping, *call);
}

ROWPOOL_COMPILED status run_update(const device& on, const grouping& grouping,
                                   const erased_optimizer& optimizer, training_step* step,
                                   const backward_options& options, bool through_tiers) {
  auto call = call_for(grouping, backward_call::kind::update, options, through_tiers);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(check_optimizer(optimizer, *internals::state_of(grouping).trainer));
  ROWPOOL_TRY(check_array("step", step, 1, alignof(training_step)));
  call->step = step;
  call->squares_gradient = optimizer.state.columns(1) > 0;
  ROWPOOL_TRY(run_backward(on, grouping, *call, optimizer));
  return internals::state_of(grouping).trainer->tracks_changes
             ? run_pass(on, mark_changes::of(call->all, on.is_host()))
             : status{};
}

}  // namespace detail::train

ROWPOOL_COMPILED status accumulate(const any_executor& exec, const grouping& grouping,
                                   const sparse_gradient& to, const backward_options& options) {
  auto call =
      detail::train::call_for(grouping, detail::train::backward_call::kind::add_sparse, options);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(detail::train::check_sparse(to, call->all.widest));
  call->values = to.values.data;
  call->value_stride = to.values.strides[0];
  call->entry_rows = to.rows.data();
  call->entry_count = to.count;
  call->entry_capacity = std::ssize(to.rows);
  return detail::train::run_backward(detail::device_of(exec), grouping, *call);
}

ROWPOOL_COMPILED status accumulate(const any_executor& exec, const grouping& grouping,
                                   const dense_gradient& to, const backward_options& options) {
  auto call =
      detail::train::call_for(grouping, detail::train::backward_call::kind::add_dense, options);
  ROWPOOL_TRY(call.status());
  ROWPOOL_TRY(detail::train::check_dense(to, call->all.dense_size));
  call->values = to.values.data();
  return detail::train::run_backward(detail::device_of(exec), grouping, *call);
}

ROWPOOL_COMPILED status weight_gradient(const any_executor& exec, const grouping& grouping,
                                        std::span<float> out, const backward_options& options) {
  auto call = detail::train::call_for(grouping, detail::train::backward_call::kind::weight_gradient,
                                      options);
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
  return detail::train::run_backward(detail::device_of(exec), grouping, *call);
}

}  // namespace rowpool
