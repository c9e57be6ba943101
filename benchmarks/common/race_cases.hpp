#pragma once

// What all races share: their results, the JSON of those, and how they end.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <rowpool/core/detail/bits.hpp>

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

/// The 64-bit id of a row of a hashed table.
inline std::int64_t key_of(std::int64_t row) {
  return static_cast<std::int64_t>(detail::mix(static_cast<std::uint64_t>(row)));
}

/// The `main` of `./build.sh compare SUITE`. It reports what `race` throws.
int race_main(const char* suite, int (*race)(int, char**), int argc, char** argv);

}  // namespace rowpool::bench
