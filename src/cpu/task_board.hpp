#pragma once

// Where callers offer their tasks to other threads. A caller works on its own tasks, and waits only
// for those that another thread has begun, so it needs no help to finish.

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <rowpool/core/scheduler.hpp>

namespace rowpool::detail::host {

/// Waking a sleeping thread costs tens of microseconds, so a wait spins for about as long first.
template <class Condition>
bool spin_until(const Condition& holds) {
  using clock = std::chrono::steady_clock;
  const clock::time_point deadline = clock::now() + std::chrono::microseconds(100);
  while (!holds()) {
    if (clock::now() > deadline) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

/// One call's tasks. It lives on the caller's stack, so a run allocates nothing.
struct task_batch {
  cpu::task_ref work;
  int tasks;
  std::atomic<int> next_task{0};
  std::atomic<int> helpers{0};  ///< Workers that may still touch the batch.
  task_batch* next = nullptr;

  void run_tasks() {
    for (int task = next_task++; task < tasks; task = next_task++) {
      work(task);
    }
  }
};

class task_board {
 public:
  /// `invite()` asks for help, once the tasks are on offer.
  template <class Invite>
  void run(int tasks, cpu::task_ref work, const Invite& invite) {
    task_batch own{work, tasks};
    {
      const std::lock_guard lock(mutex_);
      *link_to(nullptr) = &own;
      has_work_ = true;
    }
    invite();
    own.run_tasks();
    withdraw(own);
    const auto finished = [&] { return own.helpers == 0; };
    if (!spin_until(finished)) {
      std::unique_lock lock(mutex_);
      helper_left_.wait(lock, finished);
    }
  }

  /// Works on one batch, once `wait(lock)` returns. False if there is none then.
  template <class Wait>
  bool help(const Wait& wait) {
    std::unique_lock lock(mutex_);
    wait(lock);
    task_batch* taken = queue_;
    if (taken == nullptr) {
      return false;
    }
    ++taken->helpers;
    lock.unlock();
    taken->run_tasks();
    withdraw(*taken);
    // Under the lock, so that the caller cannot miss it between its test and its sleep.
    lock.lock();
    --taken->helpers;
    lock.unlock();
    helper_left_.notify_all();
    return true;
  }

  [[nodiscard]] bool has_work() const { return has_work_; }
  std::mutex& mutex() { return mutex_; }

 private:
  /// The link that points to `target`, or the last link if it is not queued.
  task_batch** link_to(const task_batch* target) {
    task_batch** link = &queue_;
    while (*link != nullptr && *link != target) {
      link = &(*link)->next;
    }
    return link;
  }

  /// Called once all of a batch's tasks are taken, by everyone who worked on it.
  void withdraw(task_batch& spent) {
    const std::lock_guard lock(mutex_);
    if (task_batch** link = link_to(&spent); *link != nullptr) {
      *link = spent.next;
      has_work_ = queue_ != nullptr;
    }
  }

  std::mutex mutex_;
  std::condition_variable helper_left_;
  task_batch* queue_ = nullptr;
  std::atomic<bool> has_work_{false};
};

}  // namespace rowpool::detail::host
