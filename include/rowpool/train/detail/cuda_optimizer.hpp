#pragma once

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/train/detail/erased_optimizer.hpp>

namespace rowpool::detail {

namespace gpu {

/// If this is undefined, include <rowpool/kernels/cuda/optimizer.cuh> where `update` is called.
template <class Optimizer>
const void* own_update_kernel();

}  // namespace gpu

template <class Optimizer>
struct train::own_kernels<cuda_target, Optimizer> {
  static update_kernels get() { return {gpu::own_update_kernel<Optimizer>()}; }
};

}  // namespace rowpool::detail
