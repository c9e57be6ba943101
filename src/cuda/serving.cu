#include "kernels/cuda/broadcast.cuh"
#include "kernels/cuda/serving.cuh"
#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* pin_kernel() { return reinterpret_cast<const void*>(&pin_version<>); }
const void* unpin_kernel() { return reinterpret_cast<const void*>(&unpin_version<>); }
const void* broadcast_kernel() { return reinterpret_cast<const void*>(&broadcast_results<>); }
const void* count_kernel() { return reinterpret_cast<const void*>(&count_features<>); }

}  // namespace rowpool::detail::gpu
