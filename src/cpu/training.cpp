#include "src/cpu/training.hpp"

#include <rowpool/train/detail/host/backward.hpp>
#include <rowpool/train/detail/host/grouping.hpp>

namespace rowpool::detail::simd {

status group(train::grouping_job& job, cpu::scheduler* threads) {
  return host::group(job, threads);
}

status backward(const train::trainer_state& model, const train::backward_call& call,
                fault_record* record, const host::erased_optimizer& how, cpu::scheduler* threads) {
  return host::backward(model, call, record, how, threads);
}

}  // namespace rowpool::detail::simd
