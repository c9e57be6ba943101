#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include <rowpool/train/update.hpp>

namespace rowpool::dist::detail {

/// An optimizer of any type, with the options of one backward pass.
struct update_rule {
  rowpool::detail::train::erased_optimizer optimizer;
  bool elementwise;
  std::span<const std::byte> settings;  ///< Those that ranks can compare.
  backward_options options;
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
update_rule rule_of(const Optimizer& optimizer, const backward_options& options) {
  // Any other may have padding.
  constexpr bool all_floats = rowpool::detail::built_in_optimizers::number_of<Optimizer>() >= 0 &&
                              !std::is_empty_v<Optimizer>;
  return {rowpool::detail::train::erase<Executor>(optimizer), is_elementwise<Optimizer>(),
          std::as_bytes(std::span(&optimizer, all_floats ? 1 : 0)), options};
}

}  // namespace rowpool::dist::detail
