#pragma once

// Needs the CMake target rowpool::cuda, and neither nvcc nor a CUDA header.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <rowpool/backend/any_executor.hpp>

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

/// Queues kernels on a stream of the current device. Cheap to copy, and threads may share it.
///
/// Every array of a call must be within the device's reach: in device, managed or pinned memory.
/// Calls that allocate wait for the stream. Lookups never do, so a graph can capture them.
class executor {
 public:
  /// Uses the legacy default stream.
  executor() = default;

  /// The stream must outlive the calls that are queued on it.
  explicit executor(stream_handle stream) : stream_(stream) {}

  /// The stream that calls are queued on.
  [[nodiscard]] stream_handle stream() const { return stream_; }

 private:
  stream_handle stream_ = nullptr;
};

}  // namespace cuda

namespace detail {

/// The `target` of CUDA's executors.
struct cuda_target {};

template <>
class ROWPOOL_API device_for<cuda::executor> : public device {
 public:
  using target = cuda_target;

  explicit device_for(const cuda::executor& exec) : device(false), stream_(exec.stream()) {}

  [[nodiscard]] result<shared_bytes> allocate(std::size_t bytes, allocation use) const override;
  status copy(const strided_copy& rows) const override;
  status clear(std::string_view name, void* data, std::size_t bytes) const override;
  [[nodiscard]] result<memory_location> locate(const void* data) const override;
  status check_reach(std::string_view name, const void* data) const override;
  [[nodiscard]] result<queue_ref> queue() const override;
  status order(const queue_ref& first, const queue_ref& second) const override;
  status wait() const override;
  [[nodiscard]] bool is_capturing() const override;
  status check_can_wait(std::string_view what) const override;
  [[nodiscard]] result<std::shared_ptr<device>> bind() const override;
  [[nodiscard]] result<std::shared_ptr<device>> open_queue() const override;
  status run_job(const job_ref& job) const override;
  status run_pass(const pass_ref& pass, fault_record* record) const override;

 private:
  cuda::stream_handle stream_;
};

}  // namespace detail

}  // namespace rowpool
