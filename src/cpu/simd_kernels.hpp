#pragma once

#include <string_view>

#include <rowpool/backend/executors.hpp>
#include <rowpool/tables/detail/host/kernel_set.hpp>
#include <rowpool/train/detail/host/gradient_kernels.hpp>

namespace rowpool::detail::simd {

/// Null unless the build has kernels for `set` and this processor runs them.
const host::kernel_set* kernels_for(cpu::isa set);

/// The backward pass's kernels that go with the `kernel_set` of this name.
const host::gradient_kernels& gradient_kernels_for(std::string_view name);

}  // namespace rowpool::detail::simd
