#pragma once

// Copies of a call's arrays as they are now, for another thread to collect on the host.

#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/status.hpp>

namespace rowpool {
namespace cuda {
class executor;
}

namespace detail {

using array_list = std::span<const std::span<const std::byte>>;
using array_copies = std::vector<std::vector<std::byte>>;

/// Call it once; it may wait for the device. It is empty if no copy can be made now.
using pending_copies = std::function<result<array_copies>()>;

template <class Executor>
result<pending_copies> start_copies(const Executor& /*exec*/, array_list arrays) {
  [[maybe_unused]] const needs_host<Executor> checked;
  array_copies made;
  for (const std::span<const std::byte> each : arrays) {
    made.emplace_back(each.begin(), each.end());
  }
  return pending_copies([copies = std::move(made)]() mutable { return std::move(copies); });
}

/// Queues the copies on the stream, and does not wait.
ROWPOOL_API result<pending_copies> start_copies(const cuda::executor& exec, array_list arrays);

}  // namespace detail
}  // namespace rowpool
