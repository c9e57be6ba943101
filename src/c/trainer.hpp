#pragma once

#include <rowpool/train.h>

#include "src/c/boundary.hpp"

struct rowpool_trainer {
  rowpool::trainer trainer;
  rowpool_plan plan;
};

struct rowpool_grouping {
  rowpool::grouping rows;
};

namespace rowpool::c {

static_assert(sizeof(rowpool_training_step) == sizeof(training_step));
static_assert(ROWPOOL_LARS == detail::built_in_optimizers::number_of<lars>());

/// Returns `body(optimizer)`, with the defaults of a kind.
template <class Body>
status with_optimizer(std::int32_t kind, const Body& body) {
  status outcome;
  return detail::built_in_optimizers::with(kind, [&](auto each) { outcome = body(each); })
             ? outcome
             : invalid("the optimizer's kind is ", kind, "; expected an enumerator");
}

/// The same, with the settings given.
template <class Body>
status with_settings(const rowpool_optimizer* optimizer, const Body& body) {
  ROWPOOL_TRY(check_structs(optimizer, 1, "optimizer"));
  const rowpool_optimizer& o = *optimizer;
  const detail::optimizer_settings settings{o.epsilon,      o.beta1,    o.beta2,
                                            o.weight_decay, o.l2_decay, o.decoupled_decay,
                                            o.max_norm,     o.momentum, o.trust};
  return with_optimizer(o.kind, [&](auto each) { return body(settings.applied_to(each)); });
}

/// Runs `body(exec, options)`.
template <class Body>
rowpool_status backward(const rowpool_executor* executor, const rowpool_grouping* grouping,
                        const rowpool_backward_args* args, const Body& body) {
  return guarded([&]() -> status {
    ROWPOOL_TRY(require(grouping, "grouping"));
    ROWPOOL_TRY(check_structs(args, args != nullptr ? 1 : 0, "args"));
    const auto options = args != nullptr ? backward_options{args->max_gradient,
                                                            args->round_to_nearest == 0, args->seed}
                                         : backward_options{};
    return with_executor(executor, [&](const auto& exec) { return body(exec, options); });
  });
}

}  // namespace rowpool::c
