#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <utility>

#include "benchmarks/bench/report/report.hpp"

namespace rowpool::bench {

/// Shows on stderr how far a long activity is: as one changing line on a terminal, and otherwise
/// every 10 seconds.
class progress {
 public:
  enum audience : std::uint8_t { anywhere, only_on_terminal };

  progress(std::string_view activity, std::int64_t total, std::string unit = "rows",
           audience where = anywhere)
      : activity_(printable(activity)),
        unit_(std::move(unit)),
        total_(total),
        silent_(where == only_on_terminal && !on_terminal_) {}
  progress(const progress&) = delete;
  progress& operator=(const progress&) = delete;
  ~progress() { static_cast<void>(std::fputs(shown_ && on_terminal_ ? "\r\033[K" : "", stderr)); }

  void add(std::int64_t count) {
    done_ += count;
    if (silent_ || clock::now() < due_) {
      return;
    }
    due_ = clock::now() + std::chrono::milliseconds(on_terminal_ ? 200 : 10'000);
    shown_ = true;
    fmt::print(stderr, "{}: {} of {} {} ({:.0f}%){}", activity_, grouped(done_), grouped(total_),
               unit_, 100 * static_cast<double>(done_) / static_cast<double>(total_),
               on_terminal_ ? "\r" : "\n");
  }

 private:
  using clock = std::chrono::steady_clock;

  std::string activity_;
  std::string unit_;
  std::int64_t total_;
  std::int64_t done_ = 0;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool silent_;
  bool shown_ = false;
  clock::time_point due_ = clock::now() + std::chrono::seconds(1);
};

}  // namespace rowpool::bench
