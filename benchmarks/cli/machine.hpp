#pragma once

// What the commands run on.

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/cpu.hpp>

#include "benchmarks/cli/options.hpp"

namespace rowpool::bench {

/// The device and threads that the flags ask for. Throws `error` if they cannot be had.
class machine {
 public:
  explicit machine(const options& given);

  [[nodiscard]] const cpu::executor& executor() const { return executor_; }
  [[nodiscard]] int threads() const { return pool_.concurrency(); }

  /// Such as "cpu-avx2".
  [[nodiscard]] const std::string& backend() const { return backend_; }

 private:
  cpu::thread_pool pool_;
  cpu::executor executor_;
  std::string backend_;
};

/// Throws `error` if `bytes` exceed this machine's memory, rather than let the system kill the run.
void require_memory(double bytes, std::string_view what);

/// The median seconds of `run(i)`, for each i below `iterations`.
template <class Run>
double median_seconds(int iterations, const Run& run) {
  using clock = std::chrono::steady_clock;
  std::vector<double> seconds;
  for (int i = 0; i < iterations; ++i) {
    const clock::time_point start = clock::now();
    run(static_cast<std::size_t>(i));
    seconds.push_back(std::chrono::duration<double>(clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

}  // namespace rowpool::bench
