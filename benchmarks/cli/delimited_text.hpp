#pragma once

// Splits a log into records of fields, however an editor or a spreadsheet saved it.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rowpool::bench {

struct record {
  std::int64_t line = 0;  ///< Counted from 1, as an editor shows it.
  std::vector<std::string> fields;
};

/// Cheap to copy, and a copy reads on from the same place. Throws `error`, naming the line.
class delimited_reader {
 public:
  /// `text` must outlive the reader. Without a `separator`, the first lines show which it is.
  explicit delimited_reader(std::string_view text, std::optional<char> separator = {});

  /// Reads the next line that is not blank. Returns false at the end.
  bool next(record& into);

  /// Up to `most` of the records to come.
  [[nodiscard]] std::vector<record> peek(std::size_t most) const;

  /// For messages, such as "tabs".
  [[nodiscard]] std::string separator_name() const;

 private:
  void check_encoding();
  void take_separator_line();
  [[nodiscard]] char detect_separator() const;

  [[nodiscard]] bool at(char wanted) const { return !rest_.empty() && rest_.front() == wanted; }
  [[nodiscard]] bool at_line_end() const { return rest_.empty() || at('\n') || at('\r'); }
  void skip_padding();
  void skip_line_end();
  void read_field(std::string& field);
  void read_quoted(std::string& field);

  std::string_view rest_;
  std::int64_t line_ = 1;
  char separator_ = '\0';
};

/// The number that is the whole of `field`, if it is one.
std::optional<double> parse_number(std::string_view field);

/// A field as it appears in a message: in quotes, short and on one line.
std::string excerpt(std::string_view field);

}  // namespace rowpool::bench
