#pragma once

#include <rowpool/train/detail/erased_optimizer.hpp>

namespace rowpool::detail::simd {

/// The kernels of an optimizer in `built_in_optimizers`, so that a caller's flags change neither
/// their bits nor their speed.
train::update_kernels built_in_kernels(int number);

}  // namespace rowpool::detail::simd
