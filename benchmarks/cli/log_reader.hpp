#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io/requests.hpp>

namespace rowpool::bench {

enum class header_mode { automatic, yes, no };

/// Columns are given by name, or by number from 1.
struct log_options {
  std::string
      columns{};  ///< With commas between, and ranges. By default, all that have no other use.
  header_mode header = header_mode::automatic;
  std::optional<char> separator{};
  bool line_bags = false;  ///< One feature, whose bag is all the chosen fields.
  std::string group_by{};  ///< A bag for each value of this column, rather than for each line.
  std::string weights{};
  bool tokens_are_rows = false;  ///< Otherwise each feature numbers its tokens as they appear.
};

struct parsed_log {
  io::stored_request request;
  /// By feature: its distinct tokens, or 0 if tokens are rows.
  std::vector<std::int64_t> rows;
  /// What the reader took the file to be, for its owner to confirm.
  std::string reading;
};

/// Throws `error`, naming the line and the cause.
parsed_log parse_log(std::string_view text, const log_options& options);

/// The same, naming the file too.
parsed_log read_log(const std::filesystem::path& path, const log_options& options);

}  // namespace rowpool::bench
