#include "kernels/cuda/lean_pool.cuh"
#include "src/cuda/lean_kernels.cuh"

namespace rowpool::detail::gpu {

const void* lean_pool_kernel(row_format format, int load_bytes) {
  return find_lean_kernel(format, load_bytes, []<class Reader>(Reader /*reader*/) {
    return &pool_lean<Reader, false>;
  });
}

}  // namespace rowpool::detail::gpu
