#include "src/c/device.hpp"

#include <cstddef>
#include <memory>

#if defined(ROWPOOL_HAS_CUDA)
#include <rowpool/cuda.hpp>
#endif

namespace rowpool::c {

const detail::device& executor_of(const rowpool_executor* handle) {
  // Never destroyed, so that calls at exit still work.
  alignas(detail::device_for<cpu::executor>) static std::byte
      room[sizeof(detail::device_for<cpu::executor>)];
  static const detail::device* const calling_thread = new (room) detail::device_for<cpu::executor>;
  return handle != nullptr ? *handle->device : *calling_thread;
}

#if defined(ROWPOOL_HAS_CUDA)

result<std::unique_ptr<detail::device>> make_cuda_device(void* stream) {
  ROWPOOL_TRY(cuda::current_device().status());
  return std::unique_ptr<detail::device>(std::make_unique<detail::device_for<cuda::executor>>(
      cuda::executor(static_cast<cuda::stream_handle>(stream))));
}

result<table> copy_table(const detail::device& gpu, const table_view& from, direction where) {
  const result<detail::queue_ref> queue = gpu.queue();
  ROWPOOL_TRY(queue.status());
  const cuda::executor exec(static_cast<cuda::stream_handle>(queue->stream));
  return where == direction::to_device ? cuda::copy_to_device(exec, from)
                                       : cuda::copy_to_host(exec, from);
}

#else

result<std::unique_ptr<detail::device>> make_cuda_device(void* /*stream*/) {
  return detail::fail(errc::unsupported,
                      "rowpool::c has no CUDA back end; link rowpool::c_cuda instead");
}

result<table> copy_table(const detail::device& /*gpu*/, const table_view& /*from*/,
                         direction /*where*/) {
  return make_cuda_device(nullptr).status();
}

#endif

}  // namespace rowpool::c
