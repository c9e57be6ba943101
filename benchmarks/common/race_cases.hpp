#pragma once

// The results of a race, and the JSON that all races write.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace rowpool::bench {

struct race_case {
  std::string group;
  std::string name;
  std::int64_t indices;
  double rowpool_s;
  double peer_s;
  std::optional<double> floor_s{};
  std::string settings{};  ///< Those that the race chose as the best.

  [[nodiscard]] double ratio() const { return peer_s / rowpool_s; }
};

/// Refuses a file that cannot be written, before a race spends its time. An empty name is no file.
void check_case_file(const std::string& file);
void write_cases(const std::string& file, std::span<const race_case> cases);

}  // namespace rowpool::bench
