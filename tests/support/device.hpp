#pragma once

// The real executor of the back end that a test is compiled for, with memory on its device.

#include "src/harness/device_memory.hpp"

#if defined(ROWPOOL_TEST_CUDA)
#include "src/harness/cuda_device.hpp"
#else
#include "src/harness/cpu_device.hpp"
#endif

namespace rowpool::test {

#if defined(ROWPOOL_TEST_CUDA)
using tested_device = bench::cuda_device;
#else
using tested_device = bench::cpu_device;
#endif

struct device_arrays : bench::device_memory<tested_device> {
  device_arrays() : device_memory({}) {}

  template <class T>
  [[nodiscard]] std::vector<T> read(std::span<T> from) const {
    std::vector<T> values(from.size());
    // NOLINTNEXTLINE(readability-static-accessed-through-instance): only the CPU's is static.
    device.copy(values.data(), from.data(), from.size_bytes());
    return values;
  }
};

}  // namespace rowpool::test
