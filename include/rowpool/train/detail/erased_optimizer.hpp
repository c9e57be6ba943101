#pragma once

#include <string_view>

#include <rowpool/backend/detail/host_device.hpp>
#include <rowpool/core/status.hpp>
#include <rowpool/train/detail/built_in_optimizers.hpp>

namespace rowpool::detail::train {

/// All that is compiled for each optimizer. Only the host has a second kernel, for AVX2.
struct update_kernels {
  const void* general = nullptr;
  const void* wide = nullptr;
};

/// Refers to an optimizer of any type.
struct erased_optimizer {
  const void* settings = nullptr;
  std::string_view name{};
  state_layout state{};
  status (*check)(const void* settings) = nullptr;  ///< Null if it has no `check()`.
  int built_in = -1;                                ///< Its number in `built_in_optimizers`.
  update_kernels kernels{};  ///< A library that has a built-in one uses its own.
};

/// A back end specializes this for its `target`, with a static `update_kernels get()`.
template <class Target, class Optimizer>
struct own_kernels;

/// A user's own optimizer is compiled here, so it needs the executor's own type.
template <class Executor, optimizer Optimizer>
erased_optimizer erase(const Optimizer& given) {
  constexpr int built_in = built_in_optimizers::number_of<Optimizer>();
  erased_optimizer erased{&given, Optimizer::name, Optimizer::state, nullptr, built_in};
  if constexpr (requires { given.check(); }) {
    erased.check = [](const void* settings) -> status {
      return static_cast<const Optimizer*>(settings)->check();
    };
  }
  if constexpr (built_in < 0) {
    erased.kernels = own_kernels<typename device_for<Executor>::target, Optimizer>::get();
  }
#if !defined(ROWPOOL_HAS_CPU)
  if constexpr (built_in >= 0) {
    erased.kernels = own_kernels<host_target, Optimizer>::get();
  }
#endif
  return erased;
}

}  // namespace rowpool::detail::train
