#pragma once

#include <rowpool/core/scheduler.hpp>

namespace rowpool::detail::host {

inline int concurrency_of(const cpu::scheduler* threads) {
  return threads != nullptr ? threads->concurrency() : 1;
}

/// A single task stays on the calling thread. There is only one if `threads` is null.
template <class Work>
void run_tasks(cpu::scheduler* threads, int tasks, const Work& work) {
  if (tasks > 1 && threads != nullptr) {
    threads->run(tasks, cpu::task_ref(&work));
  } else {
    work(0);
  }
}

}  // namespace rowpool::detail::host
