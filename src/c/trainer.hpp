#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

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

template <>
inline constexpr std::size_t first_size<rowpool_backward_args> = offsetof(rowpool_backward_args,
                                                                          skip_finite_check);

using setting = float detail::optimizer_settings::*;

/// Whether a change of the setting makes another optimizer.
template <class Optimizer>
bool has_setting(setting which) {
  if constexpr (std::is_empty_v<Optimizer>) {
    return false;
  } else {
    using bits = std::array<std::byte, sizeof(Optimizer)>;
    detail::optimizer_settings settings;
    const auto before = std::bit_cast<bits>(settings.applied_to(Optimizer{}));
    settings.*which += 1;
    return std::bit_cast<bits>(settings.applied_to(Optimizer{})) != before;
  }
}

/// Refuses a setting that `Optimizer` does not have, unless it is 0 or has its default.
template <class Optimizer>
status check_settings_apply(const detail::optimizer_settings& given) {
  using all = detail::optimizer_settings;
  constexpr std::array<std::pair<const char*, setting>, 9> named{
      {{"epsilon", &all::epsilon},
       {"beta1", &all::beta1},
       {"beta2", &all::beta2},
       {"weight_decay", &all::weight_decay},
       {"l2_decay", &all::l2_decay},
       {"decoupled_decay", &all::decoupled_decay},
       {"max_norm", &all::max_norm},
       {"momentum", &all::momentum},
       {"trust", &all::trust}}};
  static_assert(sizeof(all) == named.size() * sizeof(float));
  const all usual;
  for (const auto& [name, which] : named) {
    if (given.*which != 0 && given.*which != usual.*which && !has_setting<Optimizer>(which)) {
      return invalid("the optimizer's ", name, " is ", given.*which, ", but ", Optimizer::name,
                     " has no such setting");
    }
  }
  return {};
}

/// Returns `body(optimizer)`, with the defaults of a kind.
template <class Body>
status with_optimizer(std::int32_t kind, const Body& body) {
  status outcome;
  return detail::built_in_optimizers::with(kind, [&](auto each) { outcome = body(each); })
             ? outcome
             : invalid("the optimizer's kind is ", kind, "; expected an enumerator");
}

/// Returns `body(optimizer)`, with the settings given.
template <class Body>
status with_settings(const rowpool_optimizer* optimizer, const Body& body) {
  ROWPOOL_TRY(check_structs(optimizer, 1, "optimizer"));
  const rowpool_optimizer& o = *optimizer;
  const detail::optimizer_settings settings{o.epsilon,      o.beta1,    o.beta2,
                                            o.weight_decay, o.l2_decay, o.decoupled_decay,
                                            o.max_norm,     o.momentum, o.trust};
  return with_optimizer(o.kind, [&](auto each) -> status {
    ROWPOOL_TRY(check_settings_apply<decltype(each)>(settings));
    return body(settings.applied_to(each));
  });
}

/// Runs `body(exec, options)`.
template <class Body>
rowpool_status backward(const rowpool_executor* executor, const rowpool_grouping* grouping,
                        const rowpool_backward_args* args, const Body& body) {
  return guarded([&]() -> status {
    ROWPOOL_TRY(require(grouping, "grouping"));
    ROWPOOL_TRY(check_structs(args, args != nullptr ? 1 : 0, "args"));
    const rowpool_backward_args given = args != nullptr ? copy_of(args) : rowpool_backward_args{};
    const backward_options options{given.max_gradient, given.round_to_nearest == 0, given.seed,
                                   given.skip_finite_check == 0};
    return body(executor_of(executor), options);
  });
}

}  // namespace rowpool::c
