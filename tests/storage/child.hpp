#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <stdexcept>

namespace rowpool::test {

/// Starts a process that exits with 0 if `body` returns true. The caller must have no other threads
/// that could hold a lock.
template <class Body>
pid_t start_child(const Body& body) {
  const pid_t child = ::fork();
  if (child < 0) {
    throw std::runtime_error("cannot fork");
  }
  if (child == 0) {
    try {
      ::_exit(body() ? 0 : 1);
    } catch (const std::exception& failure) {
      static_cast<void>(std::fprintf(stderr, "the child failed: %s\n", failure.what()));
      ::_exit(2);
    }
  }
  return child;
}

/// The exit code, or minus the signal.
inline int wait_for_child(pid_t child) {
  int ending = 0;
  ::waitpid(child, &ending, 0);
  return WIFSIGNALED(ending) ? -WTERMSIG(ending) : WEXITSTATUS(ending);
}

}  // namespace rowpool::test
