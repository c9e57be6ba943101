#include "kernels/cuda/score.cuh"
#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* score_kernel() { return reinterpret_cast<const void*>(&score_slices<all_formats>); }

}  // namespace rowpool::detail::gpu
