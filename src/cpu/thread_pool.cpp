#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include <rowpool/core/detail/fork.hpp>
#include <rowpool/core/thread_pool.hpp>

#include "src/cpu/task_board.hpp"
#include "src/support/cgroup.hpp"

#if defined(__linux__)
#include <sched.h>
#endif

namespace rowpool::cpu {
namespace {

int allowed_cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

/// More threads than a container's quota would only be throttled.
int usable_cores() {
  return static_cast<int>(std::min<double>(allowed_cores(), std::ceil(detail::cgroup_cores())));
}

class worker_threads {
 public:
  explicit worker_threads(int count) {
    try {
      while (std::ssize(threads_) < count) {
        threads_.emplace_back([this] { serve(); });
      }
    } catch (const std::system_error&) {
      // The threads that did start will do, and concurrency() says how many they are.
    }
  }

  worker_threads(const worker_threads&) = delete;
  worker_threads& operator=(const worker_threads&) = delete;

  ~worker_threads() {
    {
      const std::lock_guard lock(board_.mutex());
      stopping_ = true;
    }
    work_arrived_.notify_all();
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  [[nodiscard]] int count() const { return static_cast<int>(threads_.size()); }

  void run(int tasks, task_ref work) {
    board_.run(tasks, work, [&] {
      if (tasks > count()) {
        work_arrived_.notify_all();
        return;
      }
      for (int helper = 1; helper < tasks; ++helper) {
        work_arrived_.notify_one();
      }
    });
  }

 private:
  void serve() {
    const auto sleep = [this](std::unique_lock<std::mutex>& lock) {
      work_arrived_.wait(lock, [this] { return board_.has_work() || stopping_; });
    };
    do {
      detail::host::spin_until([this] { return board_.has_work(); });
    } while (board_.help(sleep));
  }

  detail::host::task_board board_;
  std::condition_variable work_arrived_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

struct thread_pool::workers {
  explicit workers(int wanted) : count(threads.get(wanted).count()) {}

  detail::per_process<worker_threads> threads;
  int count;
};

thread_pool::thread_pool(int threads)
    : workers_(std::make_unique<workers>((threads > 0 ? threads : usable_cores()) - 1)) {}

thread_pool::~thread_pool() = default;

int thread_pool::concurrency() const { return workers_->count + 1; }

void thread_pool::run(int tasks, task_ref work) {
  workers_->threads.get(workers_->count).run(tasks, work);
}

}  // namespace rowpool::cpu
