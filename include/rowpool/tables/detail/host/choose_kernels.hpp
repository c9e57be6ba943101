#pragma once

#include <rowpool/backend/detail/host_device.hpp>
#include <rowpool/tables/detail/host/portable_kernels.hpp>

namespace rowpool::detail::host {

inline result<const kernel_set*> choose_kernels(const cpu::executor& exec) {
  const result<cpu::isa> set = exec.instruction_set();
  ROWPOOL_TRY(set.status());
  const cpu_library* library = find_cpu_library();
  return library != nullptr ? library->kernels_for(*set) : &portable_kernels();
}

}  // namespace rowpool::detail::host
