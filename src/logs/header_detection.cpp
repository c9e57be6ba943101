#include "src/logs/header_detection.hpp"

#include <algorithm>

#include "src/logs/errors.hpp"

namespace rowpool::bench {
namespace {

enum class evidence { none, resembles_data, is_data, is_name };

bool has_digit(std::string_view field) {
  return field.find_first_of("0123456789") != std::string_view::npos;
}

bool is_hex(std::string_view field) {
  return field.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

bool is_number(std::string_view field) { return parse_number(field).has_value(); }

/// Such as "10 11", "[a7]" or "3:1", which no column is named.
bool is_list_of_codes(std::string_view field) {
  constexpr std::string_view marks = " \t\r\n,;|:=[]{}()";
  const bool has_marks = field.find_first_of(marks) != std::string_view::npos;
  while (has_marks && !field.empty()) {
    const std::string_view piece = field.substr(0, field.find_first_of(marks));
    if (!piece.empty() && !is_code(piece)) {
      return false;
    }
    field.remove_prefix(std::min(piece.size() + 1, field.size()));
  }
  return has_marks;
}

std::string_view before_digits(std::string_view field) {
  return field.substr(0, field.find_first_of("0123456789"));
}

evidence judge(std::string_view first, const std::vector<std::string_view>& below) {
  if (first.empty()) {
    return evidence::none;
  }
  if (is_number(first) || std::ranges::find(below, first) != below.end()) {
    return evidence::is_data;
  }
  if (below.empty()) {
    return evidence::none;
  }
  const auto all = [&](auto holds) { return std::ranges::all_of(below, holds); };
  const bool one_length =
      all([&](std::string_view value) { return value.size() == below[0].size(); });
  const bool same_length = one_length && first.size() == below[0].size();
  if (is_list_of_codes(first)) {
    return evidence::resembles_data;
  }
  // As "u1" is above "u2". Beside it, a word above numbers may be a missing value.
  if (has_digit(first) && !before_digits(first).empty() &&
      all([&](std::string_view value) { return before_digits(value) == before_digits(first); })) {
    return evidence::is_data;
  }
  // Hashed ids may happen to have no digit, or no letter.
  constexpr std::size_t shortest_hash = 6;
  if (is_hex(first) && all(is_hex) &&
      (first.size() >= shortest_hash || (same_length && has_digit(first)))) {
    return same_length && first.size() >= shortest_hash ? evidence::is_data
                                                        : evidence::resembles_data;
  }
  const bool hashes = all(is_hex) && one_length && below[0].size() >= shortest_hash;
  if (all(is_number) || hashes || (all(has_digit) && !has_digit(first))) {
    return evidence::is_name;
  }
  return same_length || has_digit(first) ? evidence::resembles_data : evidence::none;
}

/// Whether the fields count up from 0 or 1 behind one prefix, as in "C1,C2" or pandas' "0,1,2,...",
/// and the next record's do not start like that.
bool numbers_the_columns(std::span<const record> sample) {
  const std::vector<std::string>& names = sample[0].fields;
  const std::string prefix(before_digits(names[0]));
  // A few bare numbers in a row are as likely to be ids.
  if (sample.size() < 2 || names.size() < (prefix.empty() ? 8 : 2) ||
      sample[1].fields.size() != names.size()) {
    return false;
  }
  std::size_t number = names[0] == prefix + "0" ? 0 : 1;
  return std::ranges::all_of(
             names,
             [&](const std::string& name) { return name == prefix + std::to_string(number++); }) &&
         (prefix.empty() || !sample[1].fields[0].starts_with(prefix));
}

[[noreturn]] void ask_about(const record& first) {
  refuse("line {}: cannot tell whether it is a header; pass --header yes or --header no",
         first.line);
}

}  // namespace

bool starts_with_header(std::span<const record> sample) {
  if (sample.empty()) {
    return false;
  }
  const record& first = sample.front();
  if (numbers_the_columns(sample)) {
    if (is_number(first.fields[0])) {
      ask_about(first);
    }
    return true;
  }
  std::vector<evidence> columns;
  for (std::size_t c = 0; c < first.fields.size(); ++c) {
    std::vector<std::string_view> below;
    for (const record& later : sample.subspan(1)) {
      // Joined files repeat their header.
      if (c < later.fields.size() && !later.fields[c].empty() && later.fields != first.fields) {
        below.push_back(later.fields[c]);
      }
    }
    columns.push_back(judge(first.fields[c], below));
  }
  const auto any = [&](evidence kind) { return std::ranges::find(columns, kind) != columns.end(); };
  if (any(evidence::is_name) != any(evidence::is_data)) {
    return any(evidence::is_name);
  }
  const bool plain_words = std::ranges::none_of(first.fields, has_digit) &&
                           !std::ranges::all_of(first.fields, &std::string::empty);
  if (!any(evidence::is_name) && (any(evidence::resembles_data) || !plain_words)) {
    return false;
  }
  ask_about(first);
}

}  // namespace rowpool::bench
