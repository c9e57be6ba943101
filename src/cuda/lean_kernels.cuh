#pragma once

#include <rowpool/kernels/cuda/detail/row_reader.cuh>

#include "src/cuda/kernels.hpp"

namespace rowpool::detail::gpu {

/// Returns `kernel_of(reader)` for the reader of a format and a load, or null if those have
/// no lean kernels.
template <class KernelOf>
const void* find_lean_kernel(row_format format, int load_bytes, const KernelOf& kernel_of) {
  const auto of_format = listed_formats::table([&]<class Traits>(Traits /*traits*/) {
    const auto of_load =
        [&]<int Bytes>(std::integral_constant<int, Bytes> /*bytes*/) -> const void* {
      if constexpr (has_lean_kernels(Traits::format, Bytes)) {
        return reinterpret_cast<const void*>(kernel_of(reader_of<Traits::format, Bytes>{}));
      } else {
        return nullptr;
      }
    };
    return load_bytes == 16  ? of_load(std::integral_constant<int, 16>())
           : load_bytes == 8 ? of_load(std::integral_constant<int, 8>())
           : load_bytes == 4 ? of_load(std::integral_constant<int, 4>())
                             : nullptr;
  });
  return of_format[static_cast<std::size_t>(format)];
}

}  // namespace rowpool::detail::gpu
