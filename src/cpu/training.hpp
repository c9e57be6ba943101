#pragma once

// The training entries of `cpu_library`.

#include <rowpool/backend/executors.hpp>

namespace rowpool::detail::simd {

status group(train::grouping_job& job, cpu::scheduler* threads);
status backward(const train::trainer_state& model, const train::backward_call& call,
                fault_record* record, const host::erased_optimizer& how, cpu::scheduler* threads);
host::erased_optimizer erase_built_in(int number, const void* optimizer);

}  // namespace rowpool::detail::simd
