#pragma once

// Moves data between the host and an executor's memory, for tiered and sharded tables.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <rowpool/backend/detail/device.hpp>
#include <rowpool/core/tensor_view.hpp>

namespace rowpool::storage::detail {

/// Moves run on a queue of their own, beside the caller's lookups. They wait for the caller's queue
/// only up to the last `fence`. Any thread may call.
class ROWPOOL_API mover {
 public:
  using device = rowpool::detail::device;
  using shared_bytes = rowpool::detail::shared_bytes;
  using rows = tensor_view<std::byte, 2>;

  /// The queue of `caller` must outlive the mover.
  static result<std::shared_ptr<mover>> make(const device& caller);

  [[nodiscard]] bool is_device() const { return !moves_->is_host(); }

  [[nodiscard]] const device& caller() const { return *caller_; }
  /// For short work that waits for nothing of the caller's.
  [[nodiscard]] const device& side_queue() const { return *side_; }

  /// Zeroed memory of the executor.
  [[nodiscard]] result<shared_bytes> allocate(std::size_t bytes) const;
  /// Host memory that moves may start or end in.
  [[nodiscard]] result<shared_bytes> allocate_staging(std::size_t bytes) const;

  /// Comes first on a thread that the library has started for its moves.
  void adopt_thread() const { moves_->adopt_thread(); }

  /// Has the next `fence` cover what `user` has queued so far.
  status follow(const device& user) const;
  /// Has later moves wait for all that the caller has queued so far, and for the queues followed.
  status fence();

  /// Has `queue` wait for what the last fence covered.
  status order_after_fence(const device& queue) const { return queue.order_after(*joined_); }

  /// Refuses `what` if the caller's queue is being captured.
  status check_not_capturing(std::string_view what);
  /// Waits until the host may read one of the caller's arrays, and refuses one that it cannot.
  status await(std::string_view name, const void* data) const;
  /// Copies one of the caller's arrays to the host, after the work that may be writing it.
  status fetch(void* to, const void* from, std::size_t bytes) const;

  /// Has finished when it returns.
  status copy(void* to, const void* from, std::size_t bytes) const;

  /// Queues a copy of row i of `staged` to row `slots[i]` of `cached`.
  status put(rows cached, std::span<const std::int32_t> slots, rows staged) const;
  /// Queues a copy of row `slots[i]` of `cached` to row i of `staged`.
  status select(rows staged, rows cached, std::span<const std::int32_t> slots) const;
  status wait() const { return moves_->wait(); }

 private:
  mover() = default;

  std::shared_ptr<device> caller_;
  std::shared_ptr<device> moves_;
  std::shared_ptr<device> side_;
  /// Runs nothing, and waits for each queue that has used the slots. So none of those has to
  /// outlive its work.
  std::shared_ptr<device> joined_;
  std::atomic<bool> fence_is_partial_ = false;  ///< The last could not cover the caller's queue.
};

}  // namespace rowpool::storage::detail
