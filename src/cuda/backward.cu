#include <rowpool/kernels/cuda/optimizer.cuh>

#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* scan_gradient_kernel() { return reinterpret_cast<const void*>(&scan_gradient<>); }
const void* check_rows_kernel() { return reinterpret_cast<const void*>(&check_rows<>); }
const void* begin_backward_kernel() { return reinterpret_cast<const void*>(&begin_backward<>); }
const void* walk_bags_kernel() { return reinterpret_cast<const void*>(&walk_bags<>); }
const void* long_rows_kernel() { return reinterpret_cast<const void*>(&sum_long_rows<>); }
const void* accumulate_kernel() { return reinterpret_cast<const void*>(&accumulate_rows<>); }

const void* built_in_update_kernel(int number) {
  const void* kernel = nullptr;
  built_in_optimizers::with(number,
                            [&](auto each) { kernel = own_update_kernel<decltype(each)>(); });
  return kernel;
}

}  // namespace rowpool::detail::gpu
