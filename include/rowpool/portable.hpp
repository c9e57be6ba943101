#pragma once

// The header-only back end: plain C++, with no dependency.

#include <utility>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/lookup/detail/host/lookup.hpp>
#include <rowpool/lookup/detail/host/memory.hpp>
#include <rowpool/tables/detail/host/convert.hpp>
#include <rowpool/tables/detail/host/portable_kernels.hpp>
#include <rowpool/train/detail/host/backward.hpp>
#include <rowpool/train/detail/host/grouping.hpp>
#include <rowpool/train/detail/host/training.hpp>

namespace rowpool {
namespace portable {

/// Runs on the calling thread. Its results are those of `cpu::executor`, within rounding.
struct executor {};

}  // namespace portable

template <>
struct detail::backend<portable::executor> : host::memory_backend {
  static result<plan> prepare(const portable::executor& /*exec*/, plan_shape shape) {
    return host::make_plan(std::move(shape), host::portable_kernels());
  }
  static status lookup(const portable::executor& /*exec*/, const lookup_job& job) {
    return host::lookup(job, nullptr);
  }
  static status convert(const portable::executor& /*exec*/, const convert_job& job) {
    return host::convert(job, host::portable_kernels(), nullptr);
  }
};

template <>
struct detail::training_backend<portable::executor>
    : host::common_training<portable::executor, training_backend<portable::executor>> {
  static status group(const portable::executor& /*exec*/, train::grouping_job& job) {
    return host::group(job, nullptr);
  }
  static status run(const portable::executor& /*exec*/, const train::trainer_state& model,
                    const train::backward_call& call, fault_record* record,
                    const host::erased_optimizer& how) {
    return host::backward(model, call, record, how, nullptr);
  }
};

}  // namespace rowpool
