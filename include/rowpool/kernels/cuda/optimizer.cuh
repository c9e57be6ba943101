#pragma once

// Include this in a .cu file that calls `update` with an optimizer of your own. It is part of the
// API.

#include <rowpool/cuda.hpp>
#include <rowpool/kernels/cuda/detail/backward.cuh>

template <class Optimizer>
const void* rowpool::detail::gpu::own_update_kernel() {
  return reinterpret_cast<const void*>(&update_rows<Optimizer>);
}
