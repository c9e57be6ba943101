#pragma once

#include <functional>
#include <memory>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/scheduler.hpp>

namespace rowpool::cpu {

/// A scheduler on an engine's own thread pool. A call works on its own tasks, and waits only for
/// those that a helper has begun. So it may be made from that pool's workers, even from all of them
/// at once. Any number of callers may share it. In a child of `fork`, which has none of that pool's
/// threads, callers work alone. Needs `rowpool::cpu`.
class ROWPOOL_API borrowed_pool final : public scheduler {
 public:
  /// Queues a helper. That may run at any time, even after this scheduler is gone, or never. An
  /// exception counts as never.
  using submitter = std::function<void(std::function<void()> helper)>;

  /// A call uses up to `threads` threads, its own included.
  borrowed_pool(int threads, submitter submit);

  [[nodiscard]] int concurrency() const override { return threads_; }
  void run(int tasks, task_ref work) override;

 private:
  struct board;

  int threads_;
  submitter submit_;
  std::shared_ptr<board> board_;
};

}  // namespace rowpool::cpu
