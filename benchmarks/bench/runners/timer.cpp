#include "benchmarks/bench/runners/timer.hpp"

#include <algorithm>
#include <future>

#include "benchmarks/bench/report/progress.hpp"

namespace rowpool::bench {

timings timings::of(std::vector<double> seconds) {
  if (seconds.empty()) {
    return {};
  }
  std::ranges::sort(seconds);
  const double p50 = seconds[seconds.size() / 2];
  return {p50, seconds[seconds.size() * 99 / 100], p50 > 0 ? 1 / p50 : 0,
          static_cast<int>(seconds.size())};
}

timer::timer(const backend& device, const command_options& options, int usual_iterations)
    : flags_(options.timing),
      once_(!options.output_file.empty()),
      iterations_(once_ ? 1 : flags_.iterations.value_or(usual_iterations)),
      warm_up_(once_ ? 0 : flags_.warm_up.value_or(0)),
      trace_(flags_.trace_file) {
  if (const std::int64_t mebibytes = flags_.flush_mebibytes.value_or(0); mebibytes > 0) {
    if (flags_.callers > 1) {
      refuse("--callers is {}; expected 1, since caches are flushed between calls", flags_.callers);
    }
    require_memory(0x1p21 * static_cast<double>(mebibytes), "flushing the caches");
    flush_ = device.copier(mebibytes << 20);
  }
}

int timer::requests() const {
  const std::int64_t calls = once_ ? 1 : 1 + std::int64_t{warm_up_ + iterations_} * flags_.callers;
  return static_cast<int>(std::min<std::int64_t>(calls, flags_.requests.value_or(1 << 30)));
}

double timer::measure(std::string_view name, int caller, const std::function<double()>& run) {
  if (flush_) {
    trace_.add("flush", caller, flush_());
  }
  const double seconds = run();
  trace_.add(name, caller, seconds);
  return seconds;
}

timings timer::time(std::string_view name, const call& run, int callers) {
  const auto number = [&](int caller, int turn) {
    return static_cast<std::size_t>(1 + std::int64_t{turn} * callers + caller);
  };
  progress shown(name, warm_up_ + iterations_, "calls", progress::only_on_terminal);
  for (int turn = 0; turn < warm_up_; ++turn, shown.add(1)) {
    for (int caller = 0; caller < callers; ++caller) {
      trace_.add("warm-up", caller, run(caller, number(caller, turn)));
    }
  }
  std::vector<double> seconds(static_cast<std::size_t>(iterations_) *
                              static_cast<std::size_t>(callers));
  const auto run_caller = [&](int caller) {
    for (int turn = 0; turn < iterations_; ++turn) {
      seconds[number(caller, turn) - 1] =
          measure(name, caller, [&] { return run(caller, number(caller, warm_up_ + turn)); });
      if (caller == 0) {
        shown.add(1);
      }
    }
  };
  const double whole_run = seconds_of([&] {
    std::vector<std::future<void>> others;
    for (int caller = 1; caller < callers; ++caller) {
      others.push_back(std::async(std::launch::async, run_caller, caller));
    }
    run_caller(0);
    std::ranges::for_each(others, &std::future<void>::get);
  });
  const timings all = timings::of(std::move(seconds));
  return callers == 1 ? all
                      : timings{all.p50, all.p99, all.iterations / whole_run, iterations_, callers};
}

timings timer::time_after_check(std::string_view name, double first_seconds, const call& run,
                                int callers) {
  if (once_) {
    trace_.add(name, 0, first_seconds);
    return timings::of({first_seconds});
  }
  return time(name, run, callers);
}

double timer::floor_seconds(const std::vector<std::function<double(std::size_t number)>>& ways) {
  std::size_t calls = 0;
  const auto median_of = [&](const auto& way, int limit) {
    return median_seconds(std::min(iterations_, limit), [&](std::size_t /*turn*/) {
      return measure("floor", 0, [&] { return way(++calls); });
    });
  };
  std::vector<double> trials(ways.size());
  for (std::size_t i = 0; ways.size() > 1 && i < ways.size(); ++i) {
    trials[i] = median_of(ways[i], 3);
  }
  return median_of(ways.data()[std::ranges::min_element(trials) - trials.begin()], 21);
}

}  // namespace rowpool::bench
