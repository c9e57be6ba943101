#include "benchmarks/cli/log_columns.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <limits>

#include <fmt/ranges.h>

#include "benchmarks/cli/errors.hpp"
#include "benchmarks/cli/header_detection.hpp"

namespace rowpool::bench {
namespace {

constexpr std::size_t open_end = std::numeric_limits<std::size_t>::max();

bool is_numbered(std::string_view item) {
  return item.find_first_not_of("0123456789-") == std::string_view::npos;
}

std::size_t column_number(std::string_view digits, std::string_view item) {
  std::size_t number = 0;
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (problem != std::errc{} || end != digits.data() + digits.size() || number == 0) {
    refuse("{} is no column: numbers count from 1, and ranges look like 15-40 or 2-",
           excerpt(item));
  }
  return number;
}

std::vector<std::string> split_list(std::string_view list) {
  record items;
  delimited_reader(list, ',').next(items);
  return items.fields;
}

bool same_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

}  // namespace

log_columns::log_columns(delimited_reader& reader, const log_options& options)
    : line_bags_(options.line_bags) {
  const std::vector<record> sample = reader.peek(200);
  if (sample.empty()) {
    refuse("it has no samples");
  }
  first_ = sample.front();
  const std::vector<std::string> items = split_list(options.columns);
  const bool by_name = !std::ranges::all_of(items, is_numbered) || !is_numbered(options.group_by) ||
                       !is_numbered(options.weights);
  has_header_ = options.header == header_mode::automatic ? by_name || starts_with_header(sample)
                                                         : options.header == header_mode::yes;
  if (has_header_) {
    reader.next(first_);
  }
  for (const std::string& item : items) {
    ranges_.push_back(find(item));
  }
  group_ = find_one(options.group_by, "--group-by");
  weight_ = find_one(options.weights, "--weights");
  if (features() == 0) {
    refuse("line {}: no column is left for a feature", first_.line);
  }
}

log_columns::range log_columns::find(std::string_view item) const {
  if (!is_numbered(item)) {
    const std::size_t column = find_name(item);
    return {column, column + 1};
  }
  const std::size_t dash = item.find('-');
  const std::size_t first = column_number(item.substr(0, dash), item);
  std::size_t last = first;
  if (dash != std::string_view::npos) {
    last = dash + 1 == item.size() ? open_end : column_number(item.substr(dash + 1), item);
  }
  if (last < first) {
    refuse("the columns {} run backwards", excerpt(item));
  }
  if (const std::size_t needed = last == open_end ? first : last;
      !line_bags_ && needed > first_.fields.size()) {
    refuse("line {}: there is no column {}; it has {} fields", first_.line, needed,
           first_.fields.size());
  }
  return {first - 1, last};
}

std::size_t log_columns::find_name(std::string_view name) const {
  if (!has_header_) {
    refuse("the column {} is given by name, which needs a header", excerpt(name));
  }
  const auto& names = first_.fields;
  const bool exact = std::ranges::find(names, name) != names.end();
  const auto matches = [&](std::string_view own) {
    return exact ? own == name : same_but_for_case(own, name);
  };
  if (const auto count = std::ranges::count_if(names, matches); count != 1) {
    std::vector<std::string> shown(std::min<std::size_t>(names.size(), 12));
    std::transform(names.begin(), names.begin() + std::ssize(shown), shown.begin(), excerpt);
    refuse("line {}: {} columns are named {}; the header has {}{}", first_.line,
           count == 0 ? "no" : "several", excerpt(name), fmt::join(shown, ", "),
           shown.size() < names.size() ? ", ..." : "");
  }
  return static_cast<std::size_t>(std::ranges::find_if(names, matches) - names.begin());
}

std::optional<std::size_t> log_columns::find_one(std::string_view item,
                                                 std::string_view flag) const {
  if (item.empty()) {
    return std::nullopt;
  }
  const range found = find(item);
  if (found.end != found.first + 1) {
    refuse("{} is {}; expected one column", flag, excerpt(item));
  }
  return found.first;
}

void log_columns::check(const record& line) const {
  const std::size_t has = line.fields.size();
  if (line_bags_) {
    if (const std::size_t needed = std::max(group_.value_or(0), weight_.value_or(0));
        needed >= has) {
      refuse("line {}: there is no column {}; it has {} fields", line.line, needed + 1, has);
    }
    return;
  }
  // A spreadsheet may pad a line with separators, but a short line has lost a field, perhaps any.
  const std::size_t expected = first_.fields.size();
  if (has < expected || !std::all_of(line.fields.begin() + std::ssize(first_.fields),
                                     line.fields.end(), std::mem_fn(&std::string::empty))) {
    refuse(
        "line {}: it has {} fields, but line {} has {}; for lines of any length, pass --line-bags",
        line.line, has, first_.line, expected);
  }
}

std::vector<std::size_t> log_columns::chosen(std::size_t fields) const {
  const std::size_t limit = line_bags_ ? fields : first_.fields.size();
  std::vector<std::size_t> columns;
  for (const range& each : ranges_) {
    for (std::size_t c = each.first; c < std::min(each.end, limit); ++c) {
      columns.push_back(c);
    }
  }
  for (std::size_t c = 0; ranges_.empty() && c < limit; ++c) {
    if (c != group_ && c != weight_) {
      columns.push_back(c);
    }
  }
  return columns;
}

}  // namespace rowpool::bench
