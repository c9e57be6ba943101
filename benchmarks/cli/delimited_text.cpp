#include "benchmarks/cli/delimited_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <functional>

#include "benchmarks/cli/errors.hpp"

namespace rowpool::bench {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view no_break_space = "\xC2\xA0";

/// Likeliest first, when a file has several. Hive writes \x01, and semicolons go with decimal
/// commas.
constexpr std::string_view separators = "\t\x01;,|";

/// Room for a bag of a million ids. Each field takes many times its bytes in memory.
constexpr std::size_t most_line_bytes = std::size_t{16} << 20;

void check_line_lengths(std::string_view text) {
  // Each step goes to the last line end within reach, so it reads little of a text of short lines.
  for (std::size_t start = 0; text.size() - start > most_line_bytes;) {
    const std::size_t end = text.substr(start, most_line_bytes + 1).find_last_of("\r\n");
    if (end == std::string_view::npos) {
      refuse("line {}: it is longer than {} MiB",
             1 + std::ranges::count(text.substr(0, start), '\n'), most_line_bytes >> 20);
    }
    start += end + 1;
  }
}

/// The separators outside quotes on each of the first lines that are not blank.
std::vector<std::int64_t> count_by_line(std::string_view text, char separator) {
  constexpr std::size_t sample = 100;
  std::vector<std::int64_t> counts;
  std::int64_t count = 0;
  bool quoted = false;
  bool blank = true;
  for (std::size_t i = 0; i <= text.size() && counts.size() < sample; ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    if ((c == '\n' || c == '\r') && (!quoted || i == text.size())) {
      if (!blank) {
        counts.push_back(count);
      }
      count = 0;
      blank = true;
      continue;
    }
    // Only a quote that starts a field opens one; a doubled quote closes and reopens it.
    const bool opens =
        blank || std::string_view("\t;,| \"").find(text[i - 1]) != std::string_view::npos;
    quoted = c == '"' ? !quoted && opens : quoted;
    count += !quoted && c == separator ? 1 : 0;
    blank = blank && (c == ' ' || (c == '\t' && separator != '\t'));
  }
  return counts;
}

}  // namespace

delimited_reader::delimited_reader(std::string_view text, std::optional<char> separator)
    : rest_(text) {
  check_encoding();
  check_line_lengths(rest_);
  take_separator_line();
  if (separator) {
    separator_ = *separator;
  } else if (separator_ == '\0') {
    separator_ = detect_separator();
  }
}

void delimited_reader::check_encoding() {
  if (rest_.starts_with("\xFF\xFE") || rest_.starts_with("\xFE\xFF")) {
    refuse("line 1: the text is UTF-16; save it as UTF-8");
  }
  if (rest_.starts_with("\x1F\x8B")) {
    refuse("line 1: the file is compressed with gzip; unpack it first");
  }
  if (const std::size_t zero = rest_.find('\0'); zero != std::string_view::npos) {
    refuse("line {}: it holds a zero byte, so this is not UTF-8 text",
           1 + std::ranges::count(rest_.substr(0, zero), '\n'));
  }
  // Old Windows tools end a file with Ctrl-Z.
  if (rest_.ends_with('\x1A')) {
    rest_.remove_suffix(1);
  }
  skip_padding();
}

/// Spreadsheets name the separator in a first line such as "sep=;".
void delimited_reader::take_separator_line() {
  constexpr std::string_view prefix = "sep=";
  if (rest_.starts_with(prefix) && rest_.find_first_of("\r\n") == prefix.size() + 1) {
    separator_ = rest_[prefix.size()];
    rest_.remove_prefix(prefix.size() + 1);
    skip_line_end();
  }
}

char delimited_reader::detect_separator() const {
  char best = ' ';
  // Lines with equal counts beat merely many lines. Below half of the lines, it is part of a value.
  double best_score = 0.49;
  for (const char candidate : separators) {
    const std::vector<std::int64_t> counts = count_by_line(rest_, candidate);
    const auto present =
        std::ranges::count_if(counts, [](std::int64_t count) { return count > 0; });
    if (present == 0) {
      continue;
    }
    const bool regular = std::ranges::count(counts, counts[0]) == std::ssize(counts);
    double score =
        static_cast<double>(present) / static_cast<double>(counts.size()) + (regular ? 1 : 0);
    // Where bags are lines, most may have one id and so no separator at all.
    if (std::ranges::all_of(count_by_line(rest_, ' '), std::logical_not{})) {
      score = std::max(score, 0.5);
    }
    if (score > best_score) {
      best = candidate;
      best_score = score;
    }
  }
  return best;
}

void delimited_reader::skip_padding() {
  while (true) {
    // A byte order mark may also start a later line, where files were joined.
    const std::string_view mark = rest_.starts_with(utf8_mark) ? utf8_mark : no_break_space;
    if (rest_.starts_with(mark)) {
      rest_.remove_prefix(mark.size());
    } else if (at(' ') || (at('\t') && separator_ != '\t' && separator_ != '\0')) {
      rest_.remove_prefix(1);
    } else {
      return;
    }
  }
}

void delimited_reader::skip_line_end() {
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
  ++line_;
}

void delimited_reader::read_quoted(std::string& field) {
  const std::int64_t opened = line_;
  do {
    rest_.remove_prefix(1);
    const std::size_t close = rest_.find('"');
    if (close == std::string_view::npos) {
      refuse("line {}: a quote is never closed", opened);
    }
    field += rest_.substr(0, close);
    line_ += std::ranges::count(rest_.substr(0, close), '\n');
    rest_.remove_prefix(close + 1);
    if (at('"')) {
      field += '"';
    }
  } while (at('"'));
  if (separator_ != ' ') {
    skip_padding();
  }
  if (!at_line_end() && !at(separator_)) {
    refuse("line {}: text follows the closing quote of {}", opened, excerpt(field));
  }
}

void delimited_reader::read_field(std::string& field) {
  field.clear();
  skip_padding();
  if (at('"')) {
    read_quoted(field);
    return;
  }
  const auto* end = std::ranges::find_if(rest_, [&](char c) {
    return c == separator_ || c == '\n' || c == '\r' || (c == '\t' && separator_ == ' ');
  });
  std::string_view text(rest_.begin(), end);
  rest_.remove_prefix(text.size());
  while (text.ends_with(' ') || text.ends_with('\t') || text.ends_with(no_break_space)) {
    text.remove_suffix(text.ends_with(no_break_space) ? no_break_space.size() : 1);
  }
  field = text;
}

bool delimited_reader::next(record& into) {
  for (skip_padding(); at_line_end(); skip_padding()) {
    if (rest_.empty()) {
      return false;
    }
    skip_line_end();
  }
  into.line = line_;
  std::size_t count = 0;
  while (true) {
    into.fields.resize(std::max(into.fields.size(), count + 1));
    read_field(into.fields[count++]);
    // Any run of blanks separates once, and one at the end of a line not at all.
    if (separator_ == ' ') {
      skip_padding();
    }
    if (at_line_end()) {
      break;
    }
    if (separator_ != ' ') {
      rest_.remove_prefix(1);
    }
  }
  into.fields.resize(count);
  skip_line_end();
  return true;
}

std::vector<record> delimited_reader::peek(std::size_t most) const {
  delimited_reader ahead = *this;
  std::vector<record> records;
  for (record next; records.size() < most && ahead.next(next);) {
    records.push_back(next);
  }
  return records;
}

std::string delimited_reader::separator_name() const {
  return separator_ == '\t'     ? "tabs"
         : separator_ == ' '    ? "spaces"
         : separator_ == '\x01' ? "Ctrl-A"
                                : fmt::format("'{}'", separator_);
}

std::optional<double> parse_number(std::string_view field) {
  if (field.starts_with('+')) {
    field.remove_prefix(1);
  }
  double number = 0;
  const auto [end, problem] = std::from_chars(field.data(), field.data() + field.size(), number);
  const bool whole = problem == std::errc{} && end == field.data() + field.size();
  return whole && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::string excerpt(std::string_view field) {
  constexpr std::size_t longest = 40;
  std::string shown(field.substr(0, longest));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' '; }, ' ');
  return fmt::format("'{}{}'", shown, field.size() > longest ? "..." : "");
}

}  // namespace rowpool::bench
