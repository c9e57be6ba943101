#pragma once

// The compiled kernels, as `cudaLaunchKernel` takes them. Only their files need nvcc.

namespace rowpool::detail::gpu {

const void* pool_kernel();
const void* long_bag_kernel();
const void* sequence_check_kernel();
const void* sequence_kernel();
const void* convert_kernel();
const void* pin_kernel();
const void* unpin_kernel();
const void* broadcast_kernel();
const void* count_kernel();
const void* few_features_kernel();

/// Null if the toolkit, the driver or one of the architectures is too old for its arguments.
const void* many_features_kernel();

const void* group_request_kernel();
const void* group_sparse_kernel();
const void* number_positions_kernel();
const void* finish_grouping_kernel();
const void* scan_gradient_kernel();
const void* check_rows_kernel();
const void* begin_backward_kernel();
const void* walk_bags_kernel();
const void* long_rows_kernel();
const void* accumulate_kernel();
const void* built_in_update_kernel(int number);

}  // namespace rowpool::detail::gpu
