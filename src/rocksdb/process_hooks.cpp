#include "src/rocksdb/process_hooks.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <vector>

namespace rowpool::storage::detail::rocks {

/// It is never destroyed, since a store may be a static object.
struct process_hooks::registry {
  static registry& get() {
    static registry& only = *[] {
      // Handlers that are added later prepare earlier. These must run while the barrier is still
      // open, since a writer passes through it.
      rowpool::detail::fork_state::get();
      auto* made = new registry;
      ::pthread_atfork([] { get().prepare(); }, [] { get().resume_parent(); },
                       [] { get().resume_child(); });
      return made;
    }();
    return only;
  }

  void prepare() {
    mutex.lock();
    for (const process_hooks* each : writers) {
      each->mutex_.lock();
      each->before_fork_();
    }
  }

  void resume_parent() {
    for (const process_hooks* each : writers) {
      each->mutex_.unlock();
    }
    mutex.unlock();
  }

  void resume_child() {
    writers.clear();
    mutex.unlock();
  }

  /// It skips a busy writer, whose call may be the one that a signal handler is exiting from.
  void exit() {
    const std::lock_guard lock(mutex);
    for (const process_hooks* each : writers) {
      if (const std::unique_lock idle(each->mutex_, std::try_to_lock); idle) {
        each->at_exit_();
      }
    }
    exiting = true;
  }

  std::mutex mutex;
  std::vector<const process_hooks*> writers;
  std::atomic<bool> watches_exit = false;
  std::atomic<bool> exiting = false;
};

process_hooks::process_hooks(std::mutex& mutex, std::function<void()> before_fork,
                             std::function<void()> at_exit)
    : mutex_(mutex), before_fork_(std::move(before_fork)), at_exit_(std::move(at_exit)) {
  const std::lock_guard lock(registry::get().mutex);
  registry::get().writers.push_back(this);
}

process_hooks::~process_hooks() {
  const std::lock_guard lock(registry::get().mutex);
  std::erase(registry::get().writers, this);
}

void process_hooks::watch_exit() {
  if (!registry::get().watches_exit.exchange(true)) {
    registry::get().watches_exit = std::atexit([] { registry::get().exit(); }) == 0;
  }
}

bool process_hooks::is_exiting() { return registry::get().exiting; }

}  // namespace rowpool::storage::detail::rocks
