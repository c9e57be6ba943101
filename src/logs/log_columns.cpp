#include "src/logs/log_columns.hpp"

#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include "src/logs/errors.hpp"
#include "src/logs/header_detection.hpp"

namespace rowpool::bench {
namespace {

bool is_numbered(std::string_view item) {
  return item.find_first_not_of("0123456789-") == std::string_view::npos;
}

std::vector<std::string> split_list(std::string_view list) {
  record items;
  delimited_reader(list, {","}).next(items);
  return items.fields;
}

}  // namespace

log_columns::log_columns(delimited_reader& reader, const log_options& options, std::size_t filled)
    : line_bags_(options.line_bags) {
  const std::vector<record> sample = reader.peek(200);
  if (sample.empty()) {
    refuse("it has no samples");
  }
  first_ = sample.front();
  const std::vector<std::string> items = split_list(options.columns);
  const std::vector<std::string> whole = split_list(options.whole);
  const bool by_name = !std::ranges::all_of(items, is_numbered) ||
                       !std::ranges::all_of(whole, is_numbered) || !is_numbered(options.group_by) ||
                       !is_numbered(options.weights);
  has_header_ = options.header == header_mode::automatic ? by_name || starts_with_header(sample)
                                                         : options.header == header_mode::yes;
  if (has_header_) {
    reader.next(first_);
    for (std::size_t c = 0; c < first_.fields.size(); ++c) {
      by_name_.emplace(lower_case(first_.fields[c]), c);
    }
  }
  for (const std::string& item : items) {
    ranges_.push_back(find(item));
  }
  for (const std::string& item : whole) {
    whole_.push_back(find(item));
  }
  // Without a header, an empty last column inside a range may be a feature with only empty bags.
  last_column_ = filled > 0 && (has_header_ || items.empty()) ? filled : number_range::open_end;
  group_ = find_one(options.group_by, "--group-by");
  weight_ = find_one(options.weights, "--weights");
  if (features() == 0) {
    refuse("line {}: no column is left for a feature", first_.line);
  }
}

number_range log_columns::find(std::string_view item) const {
  if (!is_numbered(item)) {
    const std::size_t column = find_name(item);
    return {column, column + 1};
  }
  const number_range found = number_range::parse(item, "column");
  if (const std::size_t needed = found.end == number_range::open_end ? found.first + 1 : found.end;
      !line_bags_ && needed > first_.fields.size()) {
    refuse("line {}: there is no column {}; it has {} fields", first_.line, needed,
           first_.fields.size());
  }
  return found;
}

std::size_t log_columns::find_name(std::string_view name) const {
  if (!has_header_) {
    refuse("the column {} is given by name, which needs a header", excerpt(name));
  }
  const auto& names = first_.fields;
  std::vector<std::size_t> found;
  for (auto [each, end] = by_name_.equal_range(lower_case(name)); each != end; ++each) {
    found.push_back(each->second);
  }
  const auto is_inexact = [&](std::size_t column) { return names[column] != name; };
  if (!std::ranges::all_of(found, is_inexact)) {
    std::erase_if(found, is_inexact);
  }
  if (found.size() != 1) {
    std::vector<std::string> shown(std::min<std::size_t>(names.size(), 12));
    std::transform(names.begin(), names.begin() + std::ssize(shown), shown.begin(), excerpt);
    refuse("line {}: {} columns are named {}; the header has {}{}", first_.line,
           found.empty() ? "no" : "several", excerpt(name), fmt::join(shown, ", "),
           shown.size() < names.size() ? ", ..." : "");
  }
  return found[0];
}

std::optional<std::size_t> log_columns::find_one(std::string_view item,
                                                 std::string_view flag) const {
  if (item.empty()) {
    return std::nullopt;
  }
  const number_range found = find(item);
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
        "line {}: it has {} fields, but line {} has {}; pass --line-bags for lines of any "
        "length, or --skip-lines for a title or a note",
        line.line, has, first_.line, expected);
  }
}

bool log_columns::is_whole(std::size_t column) const {
  return std::ranges::any_of(whole_, [&](const number_range& each) { return each.has(column); });
}

std::vector<std::size_t> log_columns::chosen(std::size_t fields) const {
  const std::size_t limit = line_bags_ ? fields : first_.fields.size();
  std::vector<std::size_t> columns;
  for (const number_range& each : ranges_) {
    const std::size_t end =
        each.end == number_range::open_end && !line_bags_ ? last_column_ : each.end;
    for (std::size_t c = each.first; c < std::min(end, limit); ++c) {
      columns.push_back(c);
    }
  }
  for (std::size_t c = 0; ranges_.empty() && c < std::min(last_column_, limit); ++c) {
    if (c != group_ && c != weight_) {
      columns.push_back(c);
    }
  }
  return columns;
}

}  // namespace rowpool::bench
