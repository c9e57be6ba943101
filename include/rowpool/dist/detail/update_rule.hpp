#pragma once

// A backward pass needs the types of its optimizer and executor only for these few calls.

#include <functional>
#include <span>
#include <string_view>
#include <type_traits>

#include <rowpool/storage/tiered.hpp>

namespace rowpool::dist::detail {

/// An optimizer with its executor, and with both types erased.
struct update_rule {
  std::string_view name;
  bool elementwise;
  std::span<const std::byte> settings;  ///< Those that ranks can compare.
  backward_options options;
  std::function<status(const trainer&)> check;
  std::function<status(const grouping&, training_step*)> check_gradient;
  std::function<status(const grouping&, training_step*)> in_memory;
  std::function<status(const storage::tiered_tables&, const storage::batch&, const grouping&)>
      in_tiers;
};

template <class Optimizer>
constexpr bool is_elementwise() {
  if constexpr (requires { Optimizer::elementwise; }) {
    return Optimizer::elementwise;
  } else {
    return rowpool::detail::optimizer_list<sgd, adagrad, adam>::number_of<Optimizer>() >= 0;
  }
}

template <class Executor, class Optimizer>
update_rule rule_of(const Executor& exec, const Optimizer& optimizer,
                    const backward_options& options) {
  // Any other may have padding.
  constexpr bool all_floats = rowpool::detail::built_in_optimizers::number_of<Optimizer>() >= 0 &&
                              !std::is_empty_v<Optimizer>;
  // The rank that sends a gradient has clipped it, and all shards check it before any is updated.
  backward_options at_shards = options;
  at_shards.max_gradient = 0;
  at_shards.check_finite = false;
  return {Optimizer::name,
          is_elementwise<Optimizer>(),
          std::as_bytes(std::span(&optimizer, all_floats ? 1 : 0)),
          options,
          [&](const trainer& tables) {
            return rowpool::detail::train::check_optimizer(optimizer, *tables.state());
          },
          [&](const grouping& grouping, training_step* step) {
            return rowpool::detail::train::check_gradient(exec, grouping, Optimizer::state, step);
          },
          [&, at_shards](const grouping& grouping, training_step* step) {
            return update(exec, grouping, optimizer, step, at_shards);
          },
          [&, at_shards](const storage::tiered_tables& tiers, const storage::batch& held,
                         const grouping& grouping) {
            return tiers.update(exec, held, grouping, optimizer, at_shards);
          }};
}

}  // namespace rowpool::dist::detail
