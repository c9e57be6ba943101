#pragma once

// What a case found, as a line of JSON and a line for people.

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <rowpool/core/status.hpp>

namespace rowpool::gpu_cases {

class record {
 public:
  explicit record(bool hides_times) : hides_times_(hides_times) {}

  void text(std::string_view key, std::string_view value) {
    std::string quoted = "\"";
    for (const char each : detail::escape_controls(value)) {
      quoted += each == '"' || each == '\\' ? std::string{'\\', each} : std::string{each};
    }
    add(key, quoted + '"');
  }

  template <class Number>
  void number(std::string_view key, Number value) {
    add(key, detail::concat(value));
  }

  void numbers(std::string_view key, std::span<const std::int64_t> values) {
    std::string list;
    for (const std::int64_t each : values) {
      list += detail::concat(list.empty() ? "" : ", ", each);
    }
    add(key, detail::concat("[", list, "]"));
  }

  /// A figure that comes from the clock.
  void measured(std::string_view key, double value) {
    if (hides_times_ || !std::isfinite(value)) {
      add(key, "null");
      return;
    }
    const double rounded = std::round(value * 1000) / 1000;
    number(key, rounded);
    summary_ += detail::concat("  ", key, " ", rounded);
  }

  void target(double share, double least) {
    number("target_share", least);
    if (!hides_times_) {
      text("target", share >= least ? "met" : "missed");
      summary_ += share >= least ? "  met" : "  MISSED";
    }
  }

  /// Members, each after a comma.
  [[nodiscard]] const std::string& members() const { return members_; }
  [[nodiscard]] const std::string& summary() const { return summary_; }

 private:
  void add(std::string_view key, std::string_view json) {
    members_ += detail::concat(", \"", key, "\": ", json);
  }

  bool hides_times_;
  std::string members_;
  std::string summary_;
};

}  // namespace rowpool::gpu_cases
