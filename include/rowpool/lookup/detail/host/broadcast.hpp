#pragma once

// Copies the results of broadcast features from sample 0 to the others, once all tasks have ended.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/lookup/detail/broadcast.hpp>
#include <rowpool/tables/detail/host/tuning.hpp>

namespace rowpool::detail::host {

/// Sample by sample, so that the output is written front to back.
inline void copy_to_samples(const broadcast_copy& copy, std::int64_t first, std::int64_t end) {
  const std::span stretches(copy.stretches, static_cast<std::size_t>(copy.count));
  for (std::int64_t sample = first; sample < end; ++sample) {
    for (const broadcast_copy::stretch& each : stretches) {
      std::memcpy(each.first + sample * copy.stride, each.first,
                  static_cast<std::size_t>(each.bytes));
    }
  }
}

inline status broadcast(const lookup_job& job, cpu::scheduler* threads) {
  return for_each_broadcast_copy(job, [threads](const broadcast_copy& copy) {
    const std::int64_t others = copy.samples - 1;
    const int tasks =
        task_count(static_cast<double>(others * copy.sample_bytes), concurrency_of(threads));
    run_tasks(threads, tasks, [&](int task) {
      copy_to_samples(copy, 1 + others * task / tasks, 1 + others * (task + 1) / tasks);
    });
    return status{};
  });
}

}  // namespace rowpool::detail::host
