#pragma once

// Splits a log into records of fields, however an editor or a spreadsheet saved it.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/logs/number_ranges.hpp"

namespace rowpool::bench {

/// Room for a bag of a million ids. Each field takes many times its bytes in memory.
inline constexpr std::size_t most_line_bytes = std::size_t{16} << 20;

struct record {
  std::int64_t line = 0;  ///< Counted from 1, as an editor shows it.
  std::vector<std::string> fields;

  /// Whether it has only separators.
  [[nodiscard]] bool is_bare() const { return std::ranges::all_of(fields, &std::string::empty); }
};

struct dialect {
  std::string separator{};       ///< If empty, the first lines show which it is.
  std::optional<bool> quotes{};  ///< Whether they enclose fields. By default the separator decides.
  line_set skipped{};
  bool is_ragged = false;  ///< Whether lines may have any number of fields.
};

/// A copy reads on from the same place. Throws `error`, naming the line.
class delimited_reader {
 public:
  /// `text` must outlive the reader.
  explicit delimited_reader(std::string_view text, dialect form = {});

  /// Reads the next line that is neither blank nor skipped. Returns false at the end.
  bool next(record& into);

  /// Up to `most` of the records to come.
  [[nodiscard]] std::vector<record> peek(std::size_t limit) const;

  [[nodiscard]] const std::string& separator() const { return form_.separator; }

  /// For messages, such as "tabs".
  [[nodiscard]] std::string separator_name() const;

 private:
  void check_encoding();
  void take_separator_line();
  [[nodiscard]] std::vector<std::string> first_lines_unquoted() const;
  [[nodiscard]] std::string_view detect_separator() const;

  [[nodiscard]] bool at(char wanted) const { return !rest_.empty() && rest_.front() == wanted; }
  [[nodiscard]] bool at_line_end() const { return rest_.empty() || at('\n') || at('\r'); }
  [[nodiscard]] bool splits_at(char only) const {
    return separator().size() == 1 && separator()[0] == only;
  }
  void skip_padding();
  void skip_line_end();
  bool find_line();
  [[nodiscard]] bool hides_fields(std::string_view quoted);
  bool read_quoted(std::string& field);
  void read_field(std::string& field);

  std::string_view rest_;
  dialect form_;
  std::int64_t line_ = 1;
  const char* line_start_ = nullptr;
  std::size_t fields_before_ = 0;       ///< Of the last record.
  std::size_t fields_if_unquoted_ = 0;  ///< Of this line, once they are counted.
};

/// The number that is the whole of `field`, if it is one.
std::optional<double> parse_number(std::string_view field);

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/// Whether a field has nothing that could make it a list or give it parts, as most have not.
inline bool is_plain(std::string_view field) {
  static constexpr auto plain = [] {
    std::array<bool, 256> all{};
    for (char c = 0; c < 127; ++c) {
      all[static_cast<unsigned char>(c)] = is_digit(c) || is_letter(c) || c == '.' || c == '-';
    }
    return all;
  }();
  return std::ranges::all_of(field, [](unsigned char c) { return plain[c]; });
}

/// Whether text has a digit, or is a hash that happens to have none.
bool is_code(std::string_view text);

std::string lower_case(std::string_view text);

/// A field as it appears in a message: in quotes, and short.
std::string excerpt(std::string_view field);

}  // namespace rowpool::bench
