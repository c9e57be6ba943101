#pragma once

// The CUDA back end. Needs the CMake target rowpool::cuda, and neither nvcc nor a CUDA header.

#include <cstddef>
#include <cstdint>
#include <string>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/lookup/detail/lookup_job.hpp>
#include <rowpool/lookup/plan.hpp>
#include <rowpool/tables/detail/convert_job.hpp>
#include <rowpool/tables/table.hpp>
#include <rowpool/train/detail/jobs.hpp>

struct CUstream_st;

namespace rowpool {
namespace cuda {

/// A `cudaStream_t`.
using stream_handle = CUstream_st*;

/// What `current_device` finds.
struct device_info {
  int number;
  std::string name;
  int architecture;  ///< Such as 80, for compute capability 8.0.
  int multiprocessors;
};

/// The calling thread's current device. If there is no driver, no device, or no kernel for it in
/// this build, the error says which, and what to do.
ROWPOOL_API result<device_info> current_device();

/// Queues kernels on a stream of the current device. Cheap to copy.
///
/// Every array of a call must be within the device's reach: in device, managed or pinned memory.
/// Calls that allocate wait for the stream. Lookups never do, so a graph can capture them.
class executor {
 public:
  /// Uses the legacy default stream.
  executor() = default;
  explicit executor(stream_handle stream) : stream_(stream) {}

  [[nodiscard]] stream_handle stream() const { return stream_; }

 private:
  stream_handle stream_ = nullptr;
};

/// Copies a table in host memory, with its remapping, into a new one on the device.
ROWPOOL_API result<table> copy_to_device(const executor& exec, const table_view& from,
                                         const table_options& options = {});

/// The other way.
ROWPOOL_API result<table> copy_to_host(const executor& exec, const table_view& from,
                                       const table_options& options = {});

}  // namespace cuda

template <>
struct detail::backend<cuda::executor> {
  ROWPOOL_API static result<plan> prepare(const cuda::executor& exec, plan_shape shape);
  ROWPOOL_API static status lookup(const cuda::executor& exec, const lookup_job& job);
  ROWPOOL_API static status convert(const cuda::executor& exec, const convert_job& job);
  ROWPOOL_API static result<shared_bytes> allocate(const cuda::executor& exec, std::size_t bytes,
                                                   bool huge_pages);
  ROWPOOL_API static result<std::int64_t> workspace_bytes(const plan_state& run,
                                                          const request_limits& most);
};

namespace detail::gpu {

ROWPOOL_API const void* built_in_update_kernel(int number);

/// If this is undefined, include <rowpool/kernels/cuda/optimizer.cuh> where `update` is called.
template <class Optimizer>
const void* own_update_kernel();

}  // namespace detail::gpu

template <>
struct detail::training_backend<cuda::executor> {
  ROWPOOL_API static status prepare(const cuda::executor& exec, train::trainer_state& made);
  ROWPOOL_API static result<std::int64_t> own_bytes(const cuda::executor& exec,
                                                    const train::trainer_state& model,
                                                    const train::grouping_size& size);
  ROWPOOL_API static status group(const cuda::executor& exec, train::grouping_job& job);
  ROWPOOL_API static status run(const cuda::executor& exec, const train::trainer_state& model,
                                const train::backward_call& call, fault_record* record,
                                const void* update_kernel, const void* optimizer);

  static status backward(const cuda::executor& exec, const train::trainer_state& model,
                         const train::backward_call& call, fault_record* record) {
    return run(exec, model, call, record, nullptr, nullptr);
  }

  template <class Optimizer>
  static status update(const cuda::executor& exec, const train::trainer_state& model,
                       const train::backward_call& call, fault_record* record,
                       const Optimizer& how) {
    if constexpr (constexpr int number = built_in_optimizers::number_of<Optimizer>(); number >= 0) {
      return run(exec, model, call, record, gpu::built_in_update_kernel(number), &how);
    } else {
      return run(exec, model, call, record, gpu::own_update_kernel<Optimizer>(), &how);
    }
  }
};

}  // namespace rowpool
