#include <rowpool/borrowed_pool.hpp>

#include <algorithm>

#include <rowpool/core/detail/fork.hpp>

#include "src/cpu/task_board.hpp"

namespace rowpool::cpu {

struct borrowed_pool::board : detail::host::task_board {
  detail::fork_detector made;
};

borrowed_pool::borrowed_pool(int threads, submitter submit)
    : threads_(std::max(threads, 1)),
      submit_(std::move(submit)),
      board_(new board, detail::delete_in_parent()) {}

void borrowed_pool::run(int tasks, task_ref work) {
  if (board_->made.in_child()) {
    detail::host::task_batch{work, tasks}.run_tasks();
    return;
  }
  board_->run(tasks, work, [&] {
    try {
      for (int helper = 1; helper < std::min(tasks, threads_); ++helper) {
        submit_([shared = board_] { shared->help([](std::unique_lock<std::mutex>& /*lock*/) {}); });
      }
    } catch (...) {
      // A pool that is full or stopping leaves the caller to finish alone.
    }
  });
}

}  // namespace rowpool::cpu
