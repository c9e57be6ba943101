// A CUDA stream as a `device`.

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include <rowpool/backend/cuda_executor.hpp>

#include "src/cuda/bound_device.hpp"
#include "src/cuda/copies.hpp"
#include "src/cuda/jobs.hpp"
#include "src/cuda/runtime.hpp"

namespace rowpool::detail {
namespace gpu {
namespace {

result<shared_bytes> allocate_zeroed(cudaStream_t stream, std::size_t bytes) {
  ROWPOOL_TRY(check_not_capturing(stream, "this call"));
  auto memory = allocate_on_device(bytes);
  ROWPOOL_TRY(memory.status());
  ROWPOOL_TRY(clear(stream, memory->get(), bytes));
  ROWPOOL_TRY(wait_for(stream));
  return memory;
}

/// Leaves either device current. An event may be destroyed while it is awaited.
status link(const queue_ref& first, const queue_ref& second, int current) {
  const auto use = [&](int number) {
    return std::exchange(current, number) != number
               ? checked(cudaSetDevice(number), "use a CUDA device")
               : status{};
  };
  cudaEvent_t made = nullptr;
  ROWPOOL_TRY(use(first.number));
  ROWPOOL_TRY(checked(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "make an event"));
  const std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event(made, cudaEventDestroy);
  ROWPOOL_TRY(checked(cudaEventRecord(made, static_cast<cudaStream_t>(first.stream)),
                      "mark a stream, which must be of its matrix's device"));
  ROWPOOL_TRY(use(second.number));
  return checked(cudaStreamWaitEvent(static_cast<cudaStream_t>(second.stream), made),
                 "have one stream wait for another");
}

}  // namespace
}  // namespace gpu

using cuda_device = device_for<cuda::executor>;

result<shared_bytes> cuda_device::allocate(std::size_t bytes, allocation use) const {
  switch (use) {
    case allocation::staging: return gpu::allocate_pinned(bytes);
    case allocation::transient: return gpu::allocate_in_order(stream_, bytes);
    default: return gpu::allocate_zeroed(stream_, bytes);
  }
}

status cuda_device::copy(const strided_copy& rows) const {
  if (rows.rows == 0 || rows.bytes == 0) {
    return {};
  }
  // A copy with pageable memory may itself wait.
  const gpu::relaxed_capture relaxed;
  const result<cudaPointerAttributes> from = gpu::attributes_of(rows.from);
  ROWPOOL_TRY(from.status());
  if (from->type != cudaMemoryTypeDevice || from->devicePointer == rows.from) {
    return gpu::queue_copy(stream_, rows);
  }
  const result<cudaPointerAttributes> to = gpu::attributes_of(rows.to);
  ROWPOOL_TRY(to.status());
  const result<int> current = gpu::current_device_number();
  ROWPOOL_TRY(current.status());
  if (to->type == cudaMemoryTypeUnregistered || from->device == *current) {
    return gpu::queue_copy(stream_, rows);
  }
  return gpu::queue_peer_copy(
      stream_, rows, to->type == cudaMemoryTypeDevice ? to->device : *current, from->device);
}

status cuda_device::clear(std::string_view name, void* data, std::size_t bytes) const {
  const auto state = gpu::current_device_state();
  ROWPOOL_TRY(state.status());
  ROWPOOL_TRY((gpu::reach{*state, stream_}.check_registered(name, data)));
  return gpu::clear(stream_, static_cast<std::byte*>(data), bytes);
}

result<memory_location> cuda_device::locate(const void* data) const {
  using kind = memory_location::kind;
  const result<cudaPointerAttributes> found = gpu::attributes_of(data);
  ROWPOOL_TRY(found.status());
  switch (found->type) {
    case cudaMemoryTypeDevice: return memory_location{kind::device, found->device};
    case cudaMemoryTypeManaged: return memory_location{kind::managed};
    case cudaMemoryTypeHost: return memory_location{kind::shared_host};
    default: break;
  }
  const auto state = gpu::current_device_state();
  ROWPOOL_TRY(state.status());
  return memory_location{data != nullptr && state->reads_pageable_memory ? kind::shared_host
                                                                         : kind::private_host};
}

status cuda_device::check_reach(std::string_view name, const void* data) const {
  if (data == nullptr) {
    return {};
  }
  const auto state = gpu::current_device_state();
  ROWPOOL_TRY(state.status());
  return gpu::reach{*state, stream_}.check_reach(name, data);
}

result<queue_ref> cuda_device::queue() const {
  const result<int> number = gpu::current_device_number();
  ROWPOOL_TRY(number.status());
  return queue_ref{stream_, *number};
}

status cuda_device::order(const queue_ref& first, const queue_ref& second) const {
  if (first.number == second.number && first.stream == second.stream) {
    return {};
  }
  const result<int> current = gpu::current_device_number();
  ROWPOOL_TRY(current.status());
  const status linked = gpu::link(first, second, *current);
  const bool moved = first.number != *current || second.number != *current;
  const status restored =
      moved ? gpu::checked(cudaSetDevice(*current), "use a CUDA device") : status{};
  return linked ? restored : linked;
}

status cuda_device::wait() const { return gpu::wait_for(stream_); }

bool cuda_device::is_capturing() const { return gpu::is_capturing(stream_); }

status cuda_device::check_can_wait(std::string_view what) const {
  return gpu::check_not_capturing(stream_, what);
}

result<std::shared_ptr<device>> cuda_device::bind() const {
  return gpu::bind_stream(gpu::shared_stream(gpu::shared_stream(), stream_));
}

result<std::shared_ptr<device>> cuda_device::open_queue() const {
  const result<gpu::shared_stream> stream = gpu::make_stream();
  ROWPOOL_TRY(stream.status());
  return gpu::bind_stream(*stream);
}

status cuda_device::run_job(const job_ref& job) const {
  return job.visit([this](auto& each) { return gpu::queue_job(stream_, each); });
}

status cuda_device::run_pass(const pass_ref& pass, fault_record* record) const {
  return gpu::queue_pass(stream_, pass, record);
}

}  // namespace rowpool::detail
