#pragma once

#include <rowpool/backend/executors.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>

namespace rowpool::detail::simd {

/// Null unless the build has kernels for `set` and this processor runs them.
const host::kernel_set* kernels_for(cpu::isa set);

}  // namespace rowpool::detail::simd
