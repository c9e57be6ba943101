#pragma once

#include <concepts>

#include <rowpool/core/detail/config.hpp>

namespace rowpool::cpu {

/// A reference to the work of one call: `work(i)` runs task i, and never throws or blocks.
class task_ref {
 public:
  template <std::invocable<int> Work>
  explicit task_ref(const Work* work)
      : work_(work),
        call_([](const void* erased, int task) { (*static_cast<const Work*>(erased))(task); }) {}

  void operator()(int task) const { call_(work_, task); }

 private:
  const void* work_;
  void (*call_)(const void*, int);
};

/// Runs a call's numbered tasks. Derive from it to use an engine's own threads, or use
/// `thread_pool` or `borrowed_pool`. Results do not depend on the scheduler.
class ROWPOOL_API scheduler {
 public:
  scheduler() = default;
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;
  virtual ~scheduler() = default;

  /// How many tasks can usefully run at once.
  [[nodiscard]] virtual int concurrency() const = 0;

  /// Calls `work(i)` once for each i below `tasks`, in any order and on any threads, and returns
  /// when all have returned. Tasks do not wait for each other.
  virtual void run(int tasks, task_ref work) = 0;
};

}  // namespace rowpool::cpu
