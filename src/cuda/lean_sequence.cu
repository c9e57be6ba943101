#include "kernels/cuda/lean_sequence.cuh"
#include "src/cuda/lean_kernels.cuh"

namespace rowpool::detail::gpu {

const void* lean_sequence_kernel(row_format format, int load_bytes) {
  return find_lean_kernel(format, load_bytes,
                          []<class Reader>(Reader /*reader*/) { return &look_up_lean<Reader>; });
}

}  // namespace rowpool::detail::gpu
