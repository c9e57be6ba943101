#include "src/c/device.hpp"

#if defined(ROWPOOL_HAS_CUDA)
#include <rowpool/backend/detail/cuda_resources.hpp>
#endif

namespace rowpool::c {
namespace {

status check_is_cuda(const rowpool_executor* handle) {
  return handle != nullptr && handle->stream
             ? status{}
             : detail::invalid(
                   "the executor is for the CPU; expected one from rowpool_executor_create_cuda()");
}

result<std::shared_ptr<std::int64_t>> allocate_pageable(std::int64_t count) {
  const auto memory =
      detail::allocate_on_host(static_cast<std::size_t>(count) * sizeof(std::int64_t), false);
  ROWPOOL_TRY(memory.status());
  return std::reinterpret_pointer_cast<std::int64_t>(*memory);
}

}  // namespace

#if defined(ROWPOOL_HAS_CUDA)

status check_cuda() { return cuda::current_device().status(); }

result<table> copy_table(const rowpool_executor* handle, const table_view& from, direction where) {
  ROWPOOL_TRY(check_is_cuda(handle));
  const cuda::executor exec(static_cast<cuda::stream_handle>(*handle->stream));
  return where == direction::to_device ? cuda::copy_to_device(exec, from)
                                       : cuda::copy_to_host(exec, from);
}

result<std::shared_ptr<std::int64_t>> allocate_words(std::int64_t count, bool pinned) {
  if (!pinned) {
    return allocate_pageable(count);
  }
  const auto memory =
      detail::gpu::allocate_pinned(static_cast<std::size_t>(count) * sizeof(std::int64_t));
  ROWPOOL_TRY(memory.status());
  return std::reinterpret_pointer_cast<std::int64_t>(*memory);
}

#else

status check_cuda() {
  return detail::fail(errc::unsupported,
                      "rowpool::c has no CUDA back end; link rowpool::c_cuda instead");
}

result<table> copy_table(const rowpool_executor* handle, const table_view& /*from*/,
                         direction /*where*/) {
  return check_is_cuda(handle);
}

result<std::shared_ptr<std::int64_t>> allocate_words(std::int64_t count, bool /*pinned*/) {
  return allocate_pageable(count);
}

#endif

}  // namespace rowpool::c
