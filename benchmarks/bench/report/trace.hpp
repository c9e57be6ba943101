#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace rowpool::bench {

/// What each caller did when, in the JSON that Chrome and Perfetto show.
class trace {
 public:
  /// An empty path records nothing.
  explicit trace(std::string path) : path_(std::move(path)) {}

  /// Records a call that has just ended. Thread-safe.
  void add(std::string_view name, int caller, double seconds);

  /// Throws `error`.
  void save() const;

 private:
  using clock = std::chrono::steady_clock;

  struct event {
    std::string name;
    int caller;
    double end;
    double seconds;
  };

  std::string path_;
  clock::time_point start_ = clock::now();
  std::mutex mutex_;
  std::vector<event> events_;
};

}  // namespace rowpool::bench
