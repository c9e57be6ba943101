#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "benchmarks/bench/report/trace.hpp"
#include "benchmarks/bench/runners/backend.hpp"

namespace rowpool::bench {

struct timings {
  double p50 = 0;
  double p99 = 0;
  double calls_per_second = 0;  ///< Of one caller, at the median. Of several, over the whole run.
  int iterations = 0;           ///< Of each caller.
  int callers = 1;

  /// Summarizes the times of one caller's calls.
  static timings of(std::vector<double> seconds);
};

/// Repeats calls as the flags ask: warmed up, with caches flushed, from several threads, and
/// traced.
class timer {
 public:
  /// Makes a caller's call of that number, and returns its seconds. Number 0 is left for the check.
  using call = std::function<double(int caller, std::size_t number)>;

  timer(const backend& device, const command_options& options, int usual_iterations);

  /// With --output, the call that is checked is the only one.
  [[nodiscard]] bool runs_once() const { return once_; }
  [[nodiscard]] int iterations() const { return iterations_; }

  /// How many different requests to cycle through.
  [[nodiscard]] int requests() const;

  timings time(std::string_view name, const call& run, int callers = 1);

  /// Like `time`, after a checked call that took `first_seconds`. With --output, that call is the
  /// only one.
  timings time_after_check(std::string_view name, double first_seconds, const call& run,
                           int callers = 1);

  /// The best median of several ways to do as little as possible.
  double floor_seconds(const std::vector<std::function<double(std::size_t number)>>& ways);

  /// One call, after a flush and with a trace if the flags ask for them.
  double measure(std::string_view name, int caller, const std::function<double()>& run);

  /// Writes the trace, if one is wanted.
  void finish() const { trace_.save(); }

 private:
  const timing_flags& flags_;
  bool once_;
  int iterations_;
  int warm_up_;
  std::function<double()> flush_;
  trace trace_;
};

}  // namespace rowpool::bench
