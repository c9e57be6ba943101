#pragma once

// All that differs between rowpool::c and rowpool::c_cuda.

#include <cstdint>
#include <memory>

#include <rowpool/rowpool.hpp>

struct rowpool_executor {
  std::unique_ptr<rowpool::cpu::thread_pool> pool;  ///< Null for CUDA.
  std::unique_ptr<rowpool::detail::device> device;
};

namespace rowpool::c {

/// A null handle is the calling thread.
const detail::device& executor_of(const rowpool_executor* handle);

/// Fails unless this library and this machine have CUDA.
result<std::unique_ptr<detail::device>> make_cuda_device(void* stream);

enum class direction { to_device, to_host };

result<table> copy_table(const rowpool_executor* handle, const table_view& from, direction where);

/// Words that the host writes and, if `pinned`, a device can read.
result<std::shared_ptr<std::int64_t>> allocate_words(std::int64_t count, bool pinned);

}  // namespace rowpool::c
