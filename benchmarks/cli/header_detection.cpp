#include "benchmarks/cli/header_detection.hpp"

#include <algorithm>

#include "benchmarks/cli/errors.hpp"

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
  // Hashed ids may happen to have no digit, or no letter.
  constexpr std::size_t shortest_hash = 6;
  if (is_hex(first) && all(is_hex) &&
      (first.size() >= shortest_hash || (same_length && has_digit(first)))) {
    return evidence::resembles_data;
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
  const std::string prefix = names[0].substr(0, names[0].find_first_of("0123456789"));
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
