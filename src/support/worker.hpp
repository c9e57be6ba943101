#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace rowpool::detail {

/// One thread that runs tasks in the order given. It finishes them all before it is destroyed.
/// Tasks must not throw.
class worker {
 public:
  worker() : thread_([this] { run(); }) {}
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;

  ~worker() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    added_.notify_one();
    thread_.join();
  }

  /// Returns the task's number, from 1.
  std::int64_t add(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    added_.notify_one();
    return ++last_added_;
  }

  [[nodiscard]] std::int64_t last_added() const {
    const std::lock_guard lock(mutex_);
    return last_added_;
  }

  void wait_for(std::int64_t task) const {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return last_finished_ >= task; });
  }

 private:
  void run() {
    std::unique_lock lock(mutex_);
    while (true) {
      added_.wait(lock, [&] { return stopping_ || !tasks_.empty(); });
      if (tasks_.empty()) {
        return;
      }
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      ++last_finished_;
      finished_.notify_all();
    }
  }

  mutable std::mutex mutex_;
  std::condition_variable added_;
  mutable std::condition_variable finished_;
  std::deque<std::function<void()>> tasks_;
  std::int64_t last_added_ = 0;
  std::int64_t last_finished_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace rowpool::detail
