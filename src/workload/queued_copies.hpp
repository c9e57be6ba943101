#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <rowpool/backend/detail/device.hpp>

namespace rowpool::workload::detail {

using array_list = std::span<const std::span<const std::byte>>;

/// Copies of a call's arrays as they are now, for another thread to collect on the host. The
/// caller's queue copies within its device, which is quick, and another queue brings them over.
class queued_copies {
 public:
  /// Does not wait. `caller` must not be capturing.
  status start(const rowpool::detail::device& caller, array_list arrays);

  /// Waits for the copies, which last as long as this object. Call it once, on a thread of the
  /// library's own.
  result<array_list> collect();

 private:
  /// Where the arrays are when they lie one after another from `first` on.
  void place_arrays(const std::byte* first);

  std::shared_ptr<rowpool::detail::device> queue_;
  rowpool::detail::shared_bytes memory_;  ///< After `queue_`, which it must not outlive.
  std::size_t bytes_ = 0;
  std::vector<std::byte> on_host_;
  std::vector<std::span<const std::byte>> arrays_;
};

}  // namespace rowpool::workload::detail
