#include <algorithm>

#include "kernels/cuda/list_features.cuh"
#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {
namespace {

constexpr int large_parameters_version = 12010;

template <int OldestArchitecture, int Capacity>
const void* kernel_if_possible() {
  if constexpr (Capacity == few_features ||
                (CUDART_VERSION >= large_parameters_version && OldestArchitecture >= 700)) {
    return reinterpret_cast<const void*>(&list_features<Capacity>);
  } else {
    return nullptr;
  }
}

constexpr int oldest = std::min({__CUDA_ARCH_LIST__});

}  // namespace

const void* listing_kernel(int capacity) {
  if (capacity == few_features) {
    return kernel_if_possible<oldest, few_features>();
  }
  // A newer toolkit's code runs on driver r525 too, but only with 4 KB of parameters.
  int driver = 0;
  const bool takes_large =
      cudaDriverGetVersion(&driver) == cudaSuccess && driver >= large_parameters_version;
  return !takes_large                ? nullptr
         : capacity == more_features ? kernel_if_possible<oldest, more_features>()
                                     : kernel_if_possible<oldest, many_features>();
}

}  // namespace rowpool::detail::gpu
