#pragma once

// All that differs between rowpool::c and rowpool::c_cuda.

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

/// `gpu` must be from `make_cuda_device`.
result<table> copy_table(const detail::device& gpu, const table_view& from, direction where);

}  // namespace rowpool::c
