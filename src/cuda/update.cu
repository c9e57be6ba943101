#include <rowpool/kernels/cuda/optimizer.cuh>

#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* built_in_update_kernel(int number) {
  const void* kernel = nullptr;
  built_in_optimizers::with(number,
                            [&](auto each) { kernel = own_update_kernel<decltype(each)>(); });
  return kernel;
}

}  // namespace rowpool::detail::gpu
