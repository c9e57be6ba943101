#include "kernels/cuda/backward_steps.cuh"
#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* walk_bags_kernel() { return reinterpret_cast<const void*>(&walk_bags<>); }
const void* prepare_rows_kernel() { return reinterpret_cast<const void*>(&prepare_rows<>); }
const void* number_rows_kernel() { return reinterpret_cast<const void*>(&number_rows<>); }
const void* begin_backward_kernel() { return reinterpret_cast<const void*>(&begin_backward<>); }
const void* accumulate_kernel() { return reinterpret_cast<const void*>(&accumulate_rows<>); }

}  // namespace rowpool::detail::gpu
