#include <rowpool/borrowed_pool.hpp>

#include <algorithm>

#include "src/cpu/job_board.hpp"

namespace rowpool::cpu {

borrowed_pool::borrowed_pool(int threads, submitter submit)
    : threads_(std::max(threads, 1)),
      submit_(std::move(submit)),
      board_(std::make_shared<detail::host::job_board>()) {}

void borrowed_pool::run(int tasks, task_ref work) {
  board_->run(tasks, work, [&] {
    try {
      for (int helper = 1; helper < std::min(tasks, threads_); ++helper) {
        submit_([board = board_] { board->help([](std::unique_lock<std::mutex>& /*lock*/) {}); });
      }
    } catch (...) {
      // A pool that is full or stopping leaves the caller to finish alone.
    }
  });
}

}  // namespace rowpool::cpu
