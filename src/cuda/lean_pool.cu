#include "kernels/cuda/lean_pool.cuh"
#include "src/cuda/lean_kernels.cuh"

namespace rowpool::detail::gpu {

const void* lean_pool_kernel(row_format format, int load_bytes) {
  return find_lean_kernel(format, load_bytes, []<class Reader>(Reader /*reader*/) {
    using kernel = void (*)(device_lookup);
    if constexpr (has_row_scales(Reader::format) && !Reader::has_bias) {
      return kernel{};
    } else {
      return kernel{&pool_lean<Reader, false>};
    }
  });
}

}  // namespace rowpool::detail::gpu
