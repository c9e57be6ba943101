#include "kernels/cuda/group.cuh"
#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

const void* begin_grouping_kernel() { return reinterpret_cast<const void*>(&begin_grouping<>); }
const void* group_request_kernel(bool pooled) {
  return reinterpret_cast<const void*>(pooled ? &group_request<true> : &group_request<false>);
}
const void* group_sparse_kernel() { return reinterpret_cast<const void*>(&group_sparse<>); }

}  // namespace rowpool::detail::gpu
