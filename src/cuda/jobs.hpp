#pragma once

// What the CUDA device does with each job, and with passes.

#include <cuda_runtime_api.h>

#include <rowpool/backend/detail/pass_list.hpp>

namespace rowpool::detail::gpu {

status queue_job(cudaStream_t stream, plan_job& job);
status queue_job(cudaStream_t stream, const lookup_job& job);
status queue_job(cudaStream_t stream, lookup_size_job& job);
status queue_job(cudaStream_t stream, const convert_job& job);
status queue_job(cudaStream_t stream, scratch_size_job& job);
status queue_job(cudaStream_t stream, const pass_list& list);
status queue_job(cudaStream_t stream, ops::detail::score_job& job);
status queue_job(cudaStream_t stream, train::grouping_size_job& job);
status queue_job(cudaStream_t stream, const train::grouping_job& job);
status queue_job(cudaStream_t stream, const train::backward_job& job);

status queue_pass(cudaStream_t stream, const pass_ref& pass, fault_record* record);

}  // namespace rowpool::detail::gpu
