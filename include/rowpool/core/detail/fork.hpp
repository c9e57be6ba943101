#pragma once

// Lets objects survive `fork`. A child has only the thread that forked, so it must not wait for any
// other, nor trust what another was changing.

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#if __has_include(<pthread.h>)
#include <pthread.h>

#include <rowpool/core/detail/config.hpp>
#endif

namespace rowpool::detail {

class fork_state;

// These are exported so that all shared libraries have one barrier, and can nest their uses of it.
ROWPOOL_API inline std::once_flag fork_state_made;
ROWPOOL_API inline fork_state* only_fork_state = nullptr;
ROWPOOL_API inline thread_local int fork_barrier_depth = 0;

/// What the `fork` handlers share. It is never destroyed.
class fork_state {
 public:
  static fork_state& get() {
    static fork_state* const only = [] {
      std::call_once(fork_state_made, make);
      return only_fork_state;
    }();
    return *only;
  }

 private:
  friend class fork_detector;
  friend class fork_hook;
  friend class fork_barrier;

  fork_state() = default;

  static void make() {
    only_fork_state = new fork_state;
#if __has_include(<pthread.h>)
    pthread_atfork([] { only_fork_state->prepare(); }, [] { only_fork_state->resume_parent(); },
                   [] { only_fork_state->resume_child(); });
#endif
  }

  void prepare() {
    ++forks_waiting_;
    while (threads_in_barrier_ > 0) {
      std::this_thread::yield();
    }
    hooks_mutex_.lock();
  }

  void resume_parent() {
    hooks_mutex_.unlock();
    --forks_waiting_;
  }

  void resume_child() {
    ++generation_;
    threads_in_barrier_ = 0;
    forks_waiting_ = 0;
    for (const std::function<void()>& hook : hooks_) {
      hook();
    }
    hooks_mutex_.unlock();
  }

  // The first is read by every call, and the last two are written, so they are a cache line apart.
  std::uint64_t generation_ = 0;
  std::mutex hooks_mutex_;
  std::list<std::function<void()>> hooks_;
  std::atomic<int> forks_waiting_ = 0;
  std::atomic<int> threads_in_barrier_ = 0;
};

/// Tells whether the process is a child of the one that made this object.
class fork_detector {
 public:
  [[nodiscard]] bool in_child() const { return state_->generation_ != generation_; }

 private:
  const fork_state* state_ = &fork_state::get();
  std::uint64_t generation_ = state_->generation_;
};

/// While it lives, each `fork` calls a function in the child, which must not allocate or wait.
class fork_hook {
 public:
  explicit fork_hook(std::function<void()> in_child) {
    const std::lock_guard lock(state_.hooks_mutex_);
    place_ = state_.hooks_.insert(state_.hooks_.end(), std::move(in_child));
  }
  fork_hook(const fork_hook&) = delete;
  fork_hook& operator=(const fork_hook&) = delete;
  ~fork_hook() {
    const std::lock_guard lock(state_.hooks_mutex_);
    state_.hooks_.erase(place_);
  }

 private:
  fork_state& state_ = fork_state::get();
  std::list<std::function<void()>>::iterator place_;
};

/// A `fork` waits while any thread is between `lock` and `unlock`. Any number of threads may be,
/// and calls may nest. There a thread must not run the user's code, or wait for a thread that is
/// not.
class fork_barrier {
 public:
  static void lock() {
    fork_state& state = fork_state::get();
    if (fork_barrier_depth++ > 0) {
      return;
    }
    for (++state.threads_in_barrier_; state.forks_waiting_ > 0; ++state.threads_in_barrier_) {
      --state.threads_in_barrier_;
      while (state.forks_waiting_ > 0) {
        std::this_thread::yield();
      }
    }
  }

  static void unlock() {
    if (--fork_barrier_depth == 0) {
      --fork_state::get().threads_in_barrier_;
    }
  }
};

/// A mutex that a child always finds unlocked. Its holder is inside the `fork_barrier`.
class fork_safe_mutex {
 public:
  void lock() {
    fork_barrier::lock();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    fork_barrier::unlock();
  }

 private:
  std::mutex mutex_;
};

/// Keeps a parent's object for good, where a leak checker can find it.
inline void abandon(const void* inherited) {
  struct node {
    const void* object;
    node* next;
  };
  static std::atomic<node*> newest = nullptr;
  if (auto* made = new (std::nothrow) node{inherited, nullptr}) {
    made->next = newest.exchange(made);
  }
}

/// Deletes an object only in the process that made it. In a child, its destructor could wait for a
/// thread that is not there, or undo what the parent still needs.
struct delete_in_parent {
  fork_detector made;

  template <class T>
  void operator()(T* object) const {
    if (made.in_child()) {
      abandon(object);
    } else {
      delete object;
    }
  }
};

/// An object with threads or locks, of which each process makes its own on first use.
template <class T>
class per_process {
 public:
  per_process() = default;
  per_process(const per_process&) = delete;
  per_process& operator=(const per_process&) = delete;
  ~per_process() {
    if (slot* last = current_) {
      delete_in_parent{last->made}(last);
    }
  }

  /// The arguments are for T's constructor. Any number of threads may call.
  template <class... Arguments>
  T& get(const Arguments&... arguments) {
    slot* found = current_;
    if (found != nullptr && !found->made.in_child()) {
      return found->value;
    }
    std::unique_ptr<slot> own(new slot{{}, T(arguments...)});
    if (!current_.compare_exchange_strong(found, own.get())) {
      return found->value;
    }
    if (found != nullptr) {
      abandon(found);
    }
    return own.release()->value;
  }

 private:
  struct slot {
    fork_detector made;
    T value;
  };

  std::atomic<slot*> current_ = nullptr;
};

}  // namespace rowpool::detail
