#include "src/logs/delimited_text.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";
constexpr std::string_view no_break_space = "\xC2\xA0";

/// Likeliest first, when a file has several. Hive writes \x01, and semicolons go with decimal
/// commas.
constexpr std::array<std::string_view, 6> separators{"\t", "\x01", ";", ",", "::", "|"};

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

std::size_t count_in(std::string_view text, std::string_view part) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string_view::npos;
       at += part.size()) {
    ++count;
  }
  return count;
}

bool has_line_end(std::string_view text) {
  return text.find_first_of("\r\n") != std::string_view::npos;
}

/// From the quote that starts `text` through the one that closes it. Empty if none does.
std::string_view quoted_start(std::string_view text) {
  std::size_t close = text.find('"', 1);
  while (close != std::string_view::npos && text.substr(close).starts_with("\"\"")) {
    close = text.find('"', close + 2);
  }
  return text.substr(0, close == std::string_view::npos ? 0 : close + 1);
}

}  // namespace

delimited_reader::delimited_reader(std::string_view text, dialect form)
    : rest_(text), form_(std::move(form)) {
  check_encoding();
  check_line_lengths(rest_);
  take_separator_line();
  if (separator().empty()) {
    form_.separator = detect_separator();
  }
  // Only these have a convention for quotes. With others, a title may simply start with one.
  if (splits_at(',') || splits_at(';') || splits_at(' ')) {
    form_.quotes = form_.quotes.value_or(true);
  }
}

void delimited_reader::check_encoding() {
  if (rest_.starts_with("\xFF\xFE") || rest_.starts_with("\xFE\xFF")) {
    refuse("line 1: the text is UTF-16; save it as UTF-8");
  }
  if (const std::size_t zero = rest_.find('\0'); zero != std::string_view::npos) {
    refuse("line {}: it holds a zero byte, so this is not UTF-8 text, plain or gzipped",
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
    form_.separator = separator().empty() ? std::string(1, rest_[prefix.size()]) : separator();
    rest_.remove_prefix(prefix.size() + 1);
    skip_line_end();
  }
}

/// Each quoted field is cut to its first quote, whatever the separator turns out to be.
std::vector<std::string> delimited_reader::first_lines_unquoted() const {
  constexpr std::size_t sample = 100;
  constexpr std::string_view edges = "\t\x01;,:| \r\n";
  std::vector<std::string> lines;
  for (delimited_reader ahead = *this; lines.size() < sample && ahead.find_line();) {
    std::string& line = lines.emplace_back();
    while (!ahead.at_line_end()) {
      const bool opens = ahead.at('"') && form_.quotes.value_or(true) &&
                         (line.empty() || edges.find(line.back()) != std::string_view::npos);
      const std::string_view quoted = opens ? quoted_start(ahead.rest_) : "";
      const bool encloses =
          !quoted.empty() && edges.find(ahead.rest_.substr(quoted.size(), 1)) < edges.size() &&
          !(has_line_end(quoted) && count_in(quoted, "\t") + count_in(quoted, "::") > 0);
      line += ahead.rest_.front();
      ahead.line_ += encloses ? std::ranges::count(quoted, '\n') : 0;
      ahead.rest_.remove_prefix(encloses ? quoted.size() : 1);
    }
  }
  return lines;
}

std::string_view delimited_reader::detect_separator() const {
  const std::vector<std::string> lines = first_lines_unquoted();
  const auto lines_with = [&](std::string_view part) {
    return std::ranges::count_if(lines,
                                 [&](std::string_view line) { return count_in(line, part) > 0; });
  };
  std::string_view best = " ";
  // Lines with equal counts beat merely many lines. Below half of the lines, it is part of a value.
  double best_score = 0.49;
  for (const std::string_view candidate : separators) {
    const auto present = lines_with(candidate);
    if (present == 0) {
      continue;
    }
    const std::size_t in_first = count_in(lines[0], candidate);
    const bool regular = std::ranges::all_of(
        lines, [&](std::string_view line) { return count_in(line, candidate) == in_first; });
    double score =
        static_cast<double>(present) / static_cast<double>(lines.size()) + (regular ? 1 : 0);
    // Where bags are lines, most may have one id and so no separator at all.
    if (lines_with(" ") == 0) {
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
    } else if (at(' ') || (at('\t') && !splits_at('\t') && !separator().empty())) {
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

/// Goes to the next line that is neither blank nor skipped. Returns false at the end.
bool delimited_reader::find_line() {
  for (skip_padding(); at_line_end() || form_.skipped.has(line_); skip_padding()) {
    if (rest_.empty()) {
      return false;
    }
    rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
    skip_line_end();
  }
  return true;
}

/// Whether two quotes belong to different fields, since the lines that they are on are complete
/// without them. The text after them is next to be read.
bool delimited_reader::hides_fields(std::string_view quoted) {
  if (count_in(quoted, separator()) == 0) {
    return false;
  }
  const auto fields_from = [&](const char* start) {
    const std::string_view text(start, rest_.end());
    return 1 + count_in(text.substr(0, text.find_first_of("\r\n")), separator());
  };
  if (fields_if_unquoted_ == 0) {
    fields_if_unquoted_ = fields_from(line_start_);
  }
  if (!has_line_end(quoted)) {
    return fields_if_unquoted_ == fields_before_;
  }
  const std::size_t in_last = fields_from(quoted.data() + quoted.find_last_of("\r\n") + 1);
  return form_.is_ragged ||
         (fields_before_ == 0 ? in_last == fields_if_unquoted_
                              : std::min(in_last, fields_if_unquoted_) >= fields_before_);
}

/// Returns false, having read nothing, if the quote is part of the field's text.
bool delimited_reader::read_quoted(std::string& field) {
  const std::string_view start = rest_;
  const std::string_view quoted = quoted_start(start);
  rest_.remove_prefix(quoted.size());
  if (!splits_at(' ')) {
    skip_padding();
  }
  const bool ends_field = !quoted.empty() && (at_line_end() || rest_.starts_with(separator()));
  if (!form_.quotes.has_value() && (!ends_field || hides_fields(quoted))) {
    rest_ = start;
    return false;
  }
  if (!ends_field) {
    refuse("line {}: {}; if quotes are plain text, pass --quotes no", line_,
           quoted.empty() ? "a quote is never closed"
                          : "text follows the closing quote of " + excerpt(quoted));
  }
  for (std::size_t i = 1; i + 1 < quoted.size(); i += quoted[i] == '"' ? 2U : 1U) {
    field += quoted[i];
  }
  line_ += std::ranges::count(quoted, '\n');
  return true;
}

void delimited_reader::read_field(std::string& field) {
  field.clear();
  skip_padding();
  if (at('"') && form_.quotes.value_or(true) && read_quoted(field)) {
    return;
  }
  const char first = separator().front();
  const char* end = std::ranges::find_if(rest_, [&](const char& c) {
    return c == '\n' || c == '\r' || (c == '\t' && first == ' ') ||
           (c == first &&
            (splits_at(c) || std::string_view(&c, rest_.end()).starts_with(separator())));
  });
  std::string_view text(rest_.begin(), end);
  rest_.remove_prefix(text.size());
  while (text.ends_with(' ') || text.ends_with('\t') || text.ends_with(no_break_space)) {
    text.remove_suffix(text.ends_with(no_break_space) ? no_break_space.size() : 1);
  }
  field = text;
}

bool delimited_reader::next(record& into) {
  if (!find_line()) {
    return false;
  }
  into.line = line_;
  line_start_ = rest_.data();
  fields_if_unquoted_ = 0;
  std::size_t count = 0;
  while (true) {
    into.fields.resize(std::max(into.fields.size(), count + 1));
    read_field(into.fields[count++]);
    // Any run of blanks separates once, and one at the end of a line not at all.
    if (splits_at(' ')) {
      skip_padding();
    }
    if (at_line_end()) {
      break;
    }
    if (!splits_at(' ')) {
      rest_.remove_prefix(separator().size());
    }
  }
  into.fields.resize(count);
  fields_before_ = count;
  skip_line_end();
  return true;
}

std::vector<record> delimited_reader::peek(std::size_t limit) const {
  delimited_reader ahead = *this;
  std::vector<record> records;
  for (record next; records.size() < limit && ahead.next(next);) {
    records.push_back(next);
  }
  return records;
}

std::string delimited_reader::separator_name() const {
  return splits_at('\t')     ? "tabs"
         : splits_at(' ')    ? "spaces"
         : splits_at('\x01') ? "Ctrl-A"
                             : excerpt(separator());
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

bool is_code(std::string_view text) {
  constexpr std::size_t shortest_hash = 6;
  return std::ranges::any_of(text, is_digit) ||
         (text.size() >= shortest_hash &&
          text.find_first_not_of("abcdefABCDEF") == std::string_view::npos);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return lower;
}

std::string excerpt(std::string_view field) {
  constexpr std::size_t longest = 40;
  return fmt::format("'{}{}'", field.substr(0, longest), field.size() > longest ? "..." : "");
}

}  // namespace rowpool::bench
