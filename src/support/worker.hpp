#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace rowpool::detail {

/// One thread that runs jobs in the order given. It finishes them all before it is destroyed. Jobs
/// must not throw.
class worker {
 public:
  worker() : thread_([this] { run(); }) {}
  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;
  ~worker();

  /// Returns the job's number, from 1.
  std::int64_t add(std::function<void()> job);
  [[nodiscard]] std::int64_t last_added() const;
  void wait_for(std::int64_t job) const;

 private:
  void run();

  mutable std::mutex mutex_;
  std::condition_variable added_;
  mutable std::condition_variable finished_;
  std::deque<std::function<void()>> jobs_;
  std::int64_t last_added_ = 0;
  std::int64_t last_finished_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

inline worker::~worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  added_.notify_one();
  thread_.join();
}

inline std::int64_t worker::add(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  added_.notify_one();
  return ++last_added_;
}

inline std::int64_t worker::last_added() const {
  const std::lock_guard lock(mutex_);
  return last_added_;
}

inline void worker::wait_for(std::int64_t job) const {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return last_finished_ >= job; });
}

inline void worker::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    added_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return;
    }
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    ++last_finished_;
    finished_.notify_all();
  }
}

}  // namespace rowpool::detail
