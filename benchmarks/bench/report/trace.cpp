#include "benchmarks/bench/report/trace.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "src/support/files.hpp"

namespace rowpool::bench {

void trace::add(std::string_view name, int caller, double seconds) {
  if (!path_.empty()) {
    const std::chrono::duration<double> now = clock::now() - start_;
    const std::lock_guard lock(mutex_);
    events_.push_back({std::string(name), caller, now.count(), seconds});
  }
}

void trace::save() const {
  if (path_.empty()) {
    return;
  }
  std::string text = R"({"traceEvents": [)";
  for (const event& each : events_) {
    text += fmt::format("{}\n", &each == events_.data() ? "" : ",");
    text += fmt::format(
        R"({{"name": "{}", "ph": "X", "pid": {}, "tid": {}, "ts": {:.3f}, "dur": {:.3f}}})",
        each.name, getpid(), each.caller, 1e6 * (each.end - each.seconds), 1e6 * each.seconds);
  }
  text += "]}\n";
  rowpool::detail::replace_file(path_, [&](std::FILE* file) {
    return std::fputs(text.c_str(), file) >= 0;
  }).throw_if_error();
}

}  // namespace rowpool::bench
