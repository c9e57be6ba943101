// What operators need of the CUDA runtime, apart from their kernels.

#include <algorithm>
#include <memory>

#include <rowpool/cuda.hpp>
#include <rowpool/ops/detail/backend.hpp>

#include "src/cuda/copies.hpp"
#include "src/cuda/runtime.hpp"
#include "src/cuda/scan_and_sort.hpp"

namespace rowpool::detail::ops {
namespace {

using gpu::checked;
using on_cuda = backend<cuda::executor>;

/// The current one, for memory that is no device's own.
result<int> device_with(const void* data) {
  const result<cudaPointerAttributes> found = gpu::attributes_of(data);
  ROWPOOL_TRY(found.status());
  return found->type == cudaMemoryTypeDevice ? found->device : gpu::current_device_number();
}

struct device_stream {
  int device;
  cudaStream_t stream;
};

/// Leaves either device current. An event may be destroyed while it is awaited.
status link(const device_stream& first, const device_stream& second) {
  cudaEvent_t made = nullptr;
  ROWPOOL_TRY(checked(cudaSetDevice(first.device), "use a CUDA device"));
  ROWPOOL_TRY(checked(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "make an event"));
  const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event(made, cudaEventDestroy);
  ROWPOOL_TRY(checked(cudaEventRecord(made, first.stream),
                      "mark a stream, which must be of its matrix's device"));
  ROWPOOL_TRY(checked(cudaSetDevice(second.device), "use a CUDA device"));
  return checked(cudaStreamWaitEvent(second.stream, made), "have one stream wait for another");
}

}  // namespace

result<std::int64_t> on_cuda::own_bytes(std::int64_t items, bool sorts) {
  std::size_t bytes = 0;
  ROWPOOL_TRY(sorts ? gpu::queue_sort({}, items, 64, bytes, nullptr)
                    : gpu::queue_scan(nullptr, items + 1, nullptr, bytes, nullptr));
  return static_cast<std::int64_t>(std::max<std::size_t>(bytes, 1));
}

status on_cuda::check_reach(const cuda::executor& exec, std::string_view name, const void* data) {
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  return gpu::reach{*device, exec.stream()}.check(name, data);
}

status on_cuda::clear(const cuda::executor& exec, fault_record* record) {
  const auto device = gpu::current_device_state();
  ROWPOOL_TRY(device.status());
  ROWPOOL_TRY((gpu::reach{*device, exec.stream()}.check_registered("first_fault", record)));
  return gpu::clear(exec.stream(), record);
}

result<bool> on_cuda::is_remote(const void* data) {
  const result<int> device = device_with(data);
  ROWPOOL_TRY(device.status());
  const result<int> current = gpu::current_device_number();
  return current && *device != *current;
}

status on_cuda::order(const cuda::executor& exec, CUstream_st* other, const void* data,
                      bool other_first) {
  const result<int> device = device_with(data);
  ROWPOOL_TRY(device.status());
  const result<int> current = gpu::current_device_number();
  ROWPOOL_TRY(current.status());
  const device_stream own{*current, exec.stream()};
  const device_stream theirs{*device, other};
  if (own.device == theirs.device && own.stream == theirs.stream) {
    return {};
  }
  const status linked = other_first ? link(theirs, own) : link(own, theirs);
  const status restored = checked(cudaSetDevice(own.device), "use a CUDA device");
  return linked ? restored : linked;
}

status on_cuda::copy(const cuda::executor& exec, const strided_copy& rows) {
  const result<cudaPointerAttributes> from = gpu::attributes_of(rows.from);
  ROWPOOL_TRY(from.status());
  const result<cudaPointerAttributes> to = gpu::attributes_of(rows.to);
  ROWPOOL_TRY(to.status());
  if (from->devicePointer == rows.from || to->type == cudaMemoryTypeUnregistered) {
    return gpu::queue_copy(exec.stream(), rows);
  }
  const result<int> to_device = device_with(rows.to);
  ROWPOOL_TRY(to_device.status());
  return gpu::queue_peer_copy(exec.stream(), rows, *to_device, from->device);
}

}  // namespace rowpool::detail::ops
