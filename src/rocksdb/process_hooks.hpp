#pragma once

// Keeps RocksDB's background threads and static objects from meeting a `fork` or an `exit`.

#include <functional>
#include <mutex>

#include <rowpool/core/detail/fork.hpp>

namespace rowpool::storage::detail::rocks {

/// While it is locked a `fork` waits, so that its child finds none of RocksDB's mutexes locked.
inline rowpool::detail::fork_barrier delay_forks;

/// Lets a writer act before each `fork` and at `exit`, while it holds its mutex. Neither function
/// may throw. Make and destroy this outside the `fork_barrier`.
class process_hooks {
 public:
  /// The mutex stays locked until the `fork` is over, and in the child for good.
  process_hooks(std::mutex& mutex, std::function<void()> before_fork,
                std::function<void()> at_exit);
  process_hooks(const process_hooks&) = delete;
  process_hooks& operator=(const process_hooks&) = delete;
  ~process_hooks();

  /// Call it once a database has been opened, so that the hooks run before RocksDB's static objects
  /// are destroyed.
  static void watch_exit();
  /// From then on, no database may be opened or closed.
  static bool is_exiting();

 private:
  struct registry;

  std::mutex& mutex_;
  std::function<void()> before_fork_;
  std::function<void()> at_exit_;
};

}  // namespace rowpool::storage::detail::rocks
