#include "src/c/device.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

#if defined(ROWPOOL_HAS_CUDA)
#include <rowpool/cuda.hpp>
#endif

namespace rowpool::c {
namespace {

status check_is_cuda(const rowpool_executor* handle) {
  return !executor_of(handle).is_host()
             ? status{}
             : detail::invalid(
                   "the executor is for the CPU; expected one from rowpool_executor_create_cuda()");
}

result<std::shared_ptr<std::int64_t>> allocate_staging(const detail::device& on,
                                                       std::int64_t words) {
  const auto memory = on.allocate(static_cast<std::size_t>(words) * sizeof(std::int64_t),
                                  detail::allocation::staging);
  ROWPOOL_TRY(memory.status());
  return std::reinterpret_pointer_cast<std::int64_t>(*memory);
}

}  // namespace

const detail::device& executor_of(const rowpool_executor* handle) {
  // Never destroyed, so that calls at exit still work.
  alignas(detail::device_for<cpu::executor>) static std::byte
      room[sizeof(detail::device_for<cpu::executor>)];
  static const auto* const calling_thread = new (room) detail::device_for<cpu::executor>;
  return handle != nullptr ? *handle->device : *calling_thread;
}

#if defined(ROWPOOL_HAS_CUDA)

result<std::unique_ptr<detail::device>> make_cuda_device(void* stream) {
  ROWPOOL_TRY(cuda::current_device().status());
  return std::unique_ptr<detail::device>(std::make_unique<detail::device_for<cuda::executor>>(
      cuda::executor(static_cast<cuda::stream_handle>(stream))));
}

result<table> copy_table(const rowpool_executor* handle, const table_view& from, direction where) {
  ROWPOOL_TRY(check_is_cuda(handle));
  const result<detail::queue_ref> queue = handle->device->queue();
  ROWPOOL_TRY(queue.status());
  const cuda::executor exec(static_cast<cuda::stream_handle>(queue->stream));
  return where == direction::to_device ? cuda::copy_to_device(exec, from)
                                       : cuda::copy_to_host(exec, from);
}

result<std::shared_ptr<std::int64_t>> allocate_words(std::int64_t count, bool pinned) {
  return pinned ? allocate_staging(detail::device_of(cuda::executor()), count)
                : allocate_staging(executor_of(nullptr), count);
}

#else

result<std::unique_ptr<detail::device>> make_cuda_device(void* /*stream*/) {
  return detail::fail(errc::unsupported,
                      "rowpool::c has no CUDA back end; link rowpool::c_cuda instead");
}

result<table> copy_table(const rowpool_executor* handle, const table_view& /*from*/,
                         direction /*where*/) {
  return check_is_cuda(handle);
}

result<std::shared_ptr<std::int64_t>> allocate_words(std::int64_t count, bool /*pinned*/) {
  return allocate_staging(executor_of(nullptr), count);
}

#endif

}  // namespace rowpool::c
