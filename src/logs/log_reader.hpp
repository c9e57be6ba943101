#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <rowpool/io/requests.hpp>

namespace rowpool::bench {

enum class header_mode { automatic, yes, no };

/// What an id carries. `automatic` is `id`, but refuses what looks like one of the others.
enum class id_form { automatic, id, id_value, id_label, field_id, field_id_value };
inline constexpr std::array id_form_names{"auto",     "id",       "id:value",
                                          "id-label", "field:id", "field:id:value"};

/// Columns are given by name, or by number from 1.
struct log_options {
  std::string
      columns{};  ///< With commas between, and ranges. By default, all that have no other use.
  header_mode header = header_mode::automatic;
  std::string separator{};  ///< Detected if empty.
  bool line_bags = false;   ///< One feature, whose bag is all the chosen fields.
  std::string group_by{};   ///< A bag for each value of this column, rather than for each line.
  std::string weights{};
  bool tokens_are_rows = false;  ///< Otherwise each feature numbers its tokens as they appear.
  std::optional<bool> quotes{};
  std::vector<std::string> list_marks{};  ///< What separates the ids in a field, if it is given.
  std::string whole{};  ///< Columns in which each field is one id, whatever it holds.
  bench::id_form id_form = id_form::automatic;
  std::string skipped_lines{};
  std::string kept_lines{};  ///< They are samples, however they look.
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

/// Parses a plain or gzipped file. Throws `error`, naming the file, the line and the cause.
parsed_log read_log(const std::filesystem::path& path, const log_options& options);

}  // namespace rowpool::bench
