#include <rowpool/thread_pool.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

namespace rowpool::cpu {
namespace {

int usable_cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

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
struct job {
  task_ref work;
  int tasks;
  std::atomic<int> next_task{0};
  std::atomic<int> helpers{0};  ///< Workers that may still touch the job.
  job* next = nullptr;

  void run_tasks() {
    for (int task = next_task++; task < tasks; task = next_task++) {
      work(task);
    }
  }
};

}  // namespace

class thread_pool::workers {
 public:
  explicit workers(int count) {
    try {
      while (std::ssize(threads_) < count) {
        threads_.emplace_back([this] { serve(); });
      }
    } catch (const std::system_error&) {
      // The threads that did start will do, and concurrency() says how many they are.
    }
  }

  workers(const workers&) = delete;
  workers& operator=(const workers&) = delete;

  ~workers() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    work_arrived_.notify_all();
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  [[nodiscard]] int count() const { return static_cast<int>(threads_.size()); }

  void run(job& own) {
    offer(own);
    own.run_tasks();
    withdraw(own);
    const auto finished = [&] { return own.helpers == 0; };
    if (!spin_until(finished)) {
      std::unique_lock lock(mutex_);
      helper_left_.wait(lock, finished);
    }
  }

 private:
  /// The link that points to `target`, or the last link if it is not queued.
  job** link_to(const job* target) {
    job** link = &queue_;
    while (*link != nullptr && *link != target) {
      link = &(*link)->next;
    }
    return link;
  }

  void offer(job& own) {
    {
      const std::lock_guard lock(mutex_);
      *link_to(nullptr) = &own;
      has_work_ = true;
    }
    if (own.tasks > count()) {
      work_arrived_.notify_all();
      return;
    }
    for (int helper = 1; helper < own.tasks; ++helper) {
      work_arrived_.notify_one();
    }
  }

  /// Called once all of a job's tasks are taken, by everyone who worked on it.
  void withdraw(job& spent) {
    const std::lock_guard lock(mutex_);
    if (job** link = link_to(&spent); *link != nullptr) {
      *link = spent.next;
      has_work_ = queue_ != nullptr;
    }
  }

  /// Null when the pool is stopping.
  job* take() {
    spin_until([this] { return has_work_.load(); });
    std::unique_lock lock(mutex_);
    work_arrived_.wait(lock, [this] { return queue_ != nullptr || stopping_; });
    if (queue_ != nullptr) {
      ++queue_->helpers;
    }
    return queue_;
  }

  void serve() {
    while (job* taken = take()) {
      taken->run_tasks();
      withdraw(*taken);
      {
        // Under the lock, so that the caller cannot miss it between its test and its sleep.
        const std::lock_guard lock(mutex_);
        --taken->helpers;
      }
      helper_left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  job* queue_ = nullptr;
  std::atomic<bool> has_work_{false};
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

thread_pool::thread_pool(int threads)
    : workers_(std::make_unique<workers>((threads > 0 ? threads : usable_cores()) - 1)) {}

thread_pool::~thread_pool() = default;

int thread_pool::concurrency() const { return workers_->count() + 1; }

void thread_pool::run(int tasks, task_ref work) {
  job own{work, tasks};
  workers_->run(own);
}

}  // namespace rowpool::cpu
