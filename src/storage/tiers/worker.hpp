#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace rowpool::storage::detail {

/// One thread that runs jobs in the order given, which is what keeps a row from being read before
/// its last write. It finishes them all before it is destroyed. Jobs must not throw.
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

}  // namespace rowpool::storage::detail
