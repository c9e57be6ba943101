#pragma once

// The executors of the host. That of CUDA is in <rowpool/cuda.hpp>.

#include <rowpool/backend/any_executor.hpp>
#include <rowpool/backend/cpu_executor.hpp>
#include <rowpool/backend/detail/host_device.hpp>
#include <rowpool/core/thread_pool.hpp>

namespace rowpool {
namespace portable {

/// Runs plain C++ on the calling thread. Its results are those of `cpu::executor`, within rounding.
struct executor {};

}  // namespace portable

/// The executor of calls that are given none.
using default_executor = cpu::executor;

template <>
class detail::device_for<portable::executor> : public device_for<cpu::executor> {
 public:
  explicit device_for(const portable::executor& /*exec*/)
      : device_for<cpu::executor>(cpu::executor().with_isa(cpu::isa::portable)) {}
};

}  // namespace rowpool
