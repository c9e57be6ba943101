#pragma once

// The compiled kernels, as `cudaLaunchKernel` takes them. Only their files need nvcc.

#include <vector>

#include <rowpool/formats/row_format.hpp>

namespace rowpool::detail::gpu {

const void* pool_kernel();
const void* long_bag_kernel();
const void* sequence_check_kernel();
const void* sequence_kernel();
const void* convert_kernel();
const void* score_kernel();
const void* pin_kernel();
const void* unpin_kernel();
const void* broadcast_kernel();
const void* count_kernel();

/// Each is null for rows that have no lean kernels.
const void* lean_pool_kernel(row_format format, int load_bytes);
const void* lean_weighted_kernel(row_format format, int load_bytes);
const void* lean_sequence_kernel(row_format format, int load_bytes);

/// Null if the toolkit, the driver or one of the architectures is too old for so many features'
/// arguments.
const void* listing_kernel(int capacity);

const void* begin_grouping_kernel();
const void* group_request_kernel(bool pooled);
const void* group_sparse_kernel();
const void* walk_bags_kernel();
const void* prepare_rows_kernel();
const void* number_rows_kernel();
const void* begin_backward_kernel();
const void* accumulate_kernel();

/// Null after the last.
const void* built_in_update_kernel(int number);

const void* joined_kernel();
const void* clearing_kernel();

/// The kernels of all passes, among nulls.
std::vector<const void*> pass_kernels();

}  // namespace rowpool::detail::gpu
