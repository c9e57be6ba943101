#pragma once

// Copies of tables between the host and a GPU. Needs the CMake target rowpool::cuda.

#include <rowpool/backend/cuda_executor.hpp>
#include <rowpool/tables/table.hpp>

namespace rowpool::cuda {

/// Copies a table in host memory, with its remapping, into a new one on the device. Waits for the
/// stream.
ROWPOOL_API result<table> copy_to_device(const executor& exec, const table_view& from,
                                         const table_options& options = {});

/// Copies a table that the device can reach, with its remapping, into a new one in host memory.
/// Waits for the stream.
ROWPOOL_API result<table> copy_to_host(const executor& exec, const table_view& from,
                                       const table_options& options = {});

}  // namespace rowpool::cuda
