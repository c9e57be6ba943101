#include "src/storage/tiers/worker.hpp"

namespace rowpool::storage::detail {

worker::~worker() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  added_.notify_one();
  thread_.join();
}

std::int64_t worker::add(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  added_.notify_one();
  return ++last_added_;
}

std::int64_t worker::last_added() const {
  const std::lock_guard lock(mutex_);
  return last_added_;
}

void worker::wait_for(std::int64_t job) const {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return last_finished_ >= job; });
}

void worker::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    added_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return;
    }
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
    ++last_finished_;
    finished_.notify_all();
  }
}

}  // namespace rowpool::storage::detail
