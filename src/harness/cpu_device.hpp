#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include <rowpool/core/detail/tasks.hpp>
#include <rowpool/rowpool.hpp>

#include "src/harness/timing.hpp"

namespace rowpool::bench {

/// See `device_memory`.
struct cpu_device {
  static constexpr bool is_host = true;
  cpu::executor exec;

  [[nodiscard]] cpu_device another() const { return *this; }

  static void copy(void* to, const void* from, std::size_t bytes) {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  void queue_copy(std::byte* to, const std::byte* from, std::size_t bytes) const {
    const int tasks = bytes < (1 << 18) ? 1 : detail::host::concurrency_of(exec.tasks());
    const auto start = [&](int task) {
      return bytes * static_cast<std::size_t>(task) / static_cast<std::size_t>(tasks);
    };
    detail::host::run_tasks(exec.tasks(), tasks, [&](int task) {
      copy(to + start(task), from + start(task), start(task + 1) - start(task));
    });
  }

  template <class Calls>
  static double seconds(const Calls& calls) {
    return seconds_of(calls);
  }

  [[nodiscard]] table take(const table_view& from) const {
    return quantize(exec, from, from.layout).value();
  }
  [[nodiscard]] table bring(const table_view& from) const { return take(from); }

  static std::shared_ptr<std::int64_t> host_words(std::int64_t count) {
    const auto made = std::make_shared<std::vector<std::int64_t>>(count);
    return {made, made->data()};
  }
};

}  // namespace rowpool::bench
