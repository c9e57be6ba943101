#pragma once

#include <memory>

#include <rowpool/core/detail/config.hpp>
#include <rowpool/core/scheduler.hpp>

namespace rowpool::cpu {

/// The built-in scheduler. Any number of callers may share it; each works on its own call, so a
/// busy pool delays nobody. Idle workers spin briefly, then sleep. In a child of `fork`, the first
/// call starts new workers. Needs `rowpool::cpu`.
class ROWPOOL_API thread_pool final : public scheduler {
 public:
  /// `threads` includes the caller. Below 1, it is the number of cores that the process may use, by
  /// its affinity and its cgroup's CPU quota. If the system refuses a thread, the pool makes do
  /// with fewer.
  explicit thread_pool(int threads = 0);

  /// No call may still be running.
  ~thread_pool() override;

  [[nodiscard]] int concurrency() const override;
  void run(int tasks, task_ref work) override;

 private:
  struct workers;
  std::unique_ptr<workers> workers_;
};

}  // namespace rowpool::cpu
