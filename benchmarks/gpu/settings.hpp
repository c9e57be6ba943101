#pragma once

// The command line of rowpool-gpu-cases.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rowpool::gpu_cases {

struct settings {
  std::string command;  ///< `time`, `sweep` or `card`.
  std::int64_t batch = 65536;
  std::int64_t mebibytes = 16384;
  std::int64_t iterations = 21;
  std::int64_t skip = 0;  ///< Cases that an earlier process has recorded.
  std::string only;
  std::vector<std::string> varied;  ///< Each is CHOICE or CHOICE=VALUE,VALUE...
  std::string json_file;
  bool lists = false;
  bool hides_times = false;  ///< For a simulator, whose clock means nothing.
};

/// Throws `errc::invalid_argument`, as do the two below.
settings parse_settings(std::span<char*> words);

std::int64_t parse_number(std::string_view what, std::string_view text, std::int64_t least,
                          std::int64_t most);

/// Whether an extended regular expression matches some of `name`. An empty one does.
bool matches(const std::string& pattern, const std::string& name);

}  // namespace rowpool::gpu_cases
