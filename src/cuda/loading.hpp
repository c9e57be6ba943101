#pragma once

#include <rowpool/core/status.hpp>

namespace rowpool::detail::gpu {

/// Loads every kernel on the current device, whose `number` this is, unless that has been done.
/// CUDA would load each on its first use, which can wait for the device.
status load_kernels(int number);

}  // namespace rowpool::detail::gpu
