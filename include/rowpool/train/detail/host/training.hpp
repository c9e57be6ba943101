#pragma once

#include <cstdint>

#include <rowpool/train/detail/host/sort.hpp>
#include <rowpool/train/detail/host/update_kernel.hpp>
#include <rowpool/train/detail/jobs.hpp>

namespace rowpool::detail::host {

/// The members of `training_backend` that are the same for every executor on the host. `Own` has
/// the rest: `group`, and `run`, which takes an `erased_optimizer`.
template <class Executor, class Own>
struct common_training {
  static status prepare(const Executor& /*exec*/, train::trainer_state& /*made*/) { return {}; }

  static result<std::int64_t> own_bytes(const Executor& /*exec*/, const train::trainer_state& model,
                                        const train::grouping_size& /*size*/) {
    ROWPOOL_TRY(model.forward.state()->check_device(host_device));
    return key_sorter::own_bytes;
  }

  static status backward(const Executor& exec, const train::trainer_state& model,
                         const train::backward_call& call, fault_record* record) {
    return Own::run(exec, model, call, record, {});
  }

  template <class Optimizer>
  static status update(const Executor& exec, const train::trainer_state& model,
                       const train::backward_call& call, fault_record* record,
                       const Optimizer& how) {
    return Own::run(exec, model, call, record, Own::erase(how));
  }

  template <class Optimizer>
  static erased_optimizer erase(const Optimizer& how) {
    return host::erase(how);
  }
};

}  // namespace rowpool::detail::host
