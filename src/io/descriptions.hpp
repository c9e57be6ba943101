#pragma once

// Reads and writes the JSON objects that describe tensors, tables and models.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "src/io/format.hpp"
#include "src/support/json_tree.hpp"

namespace rowpool::io::detail {

/// A parsed level or value takes many times the memory of its text, so both are counted first.
inline status check_json_size(std::string_view text) {
  constexpr std::int64_t most_levels = 64;
  constexpr std::int64_t most_values = std::int64_t{1} << 24;
  std::int64_t level = 0;
  std::int64_t values = 1;
  bool quoted = false;
  char last = 0;  // Outside strings, and but for spaces.
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted) {
      i += c == '\\' ? 1 : 0;
      quoted = c != '"';
      continue;
    }
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      continue;
    }
    const bool closes = c == ']' || c == '}';
    level += c == '[' || c == '{' ? 1 : closes ? -1 : 0;
    if (level > most_levels) {
      return malformed("it is nested more than ", most_levels, " levels deep");
    }
    // A value starts after each comma, and after each bracket that is not closed at once.
    if ((last == ',' || ((last == '[' || last == '{') && !closes)) && ++values > most_values) {
      return malformed("it has more than ", most_values, " values");
    }
    quoted = c == '"';
    last = c;
  }
  return {};
}

inline status parse_object(std::string_view what, std::string_view text, json_tree& object) {
  ROWPOOL_TRY(about(check_json_size(text), what));
  return object.parse(text) && object.root().is_object() ? status{}
                                                         : malformed(what, " is not a JSON object");
}

inline result<std::string> text_of(const nlohmann::json& description) {
  try {
    return description.dump();
  } catch (const nlohmann::json::type_error&) {
    return invalid("a name is not UTF-8");
  }
}

inline status read_number(const nlohmann::json& description, const char* key, std::int64_t most,
                          std::int64_t& number) {
  const auto found = description.find(key);
  if (found == description.end() || !found->is_number_unsigned() ||
      found->get<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
    return malformed("its description has no '", key, "' from 0 to ", most);
  }
  number = found->get<std::int64_t>();
  return {};
}

inline status read_text(const nlohmann::json& description, const char* key, std::string& text) {
  const auto found = description.find(key);
  if (found == description.end() || !found->is_string()) {
    return malformed("its description has no '", key, "'");
  }
  text = found->get<std::string>();
  return {};
}

template <class Enum, std::size_t Count>
status read_name(const nlohmann::json& description, const char* key,
                 const std::array<std::string_view, Count>& names, Enum& value) {
  std::string text;
  ROWPOOL_TRY(read_text(description, key, text));
  const auto parsed = rowpool::detail::parse_name<Enum>(text, key, names);
  ROWPOOL_TRY(parsed.status());
  value = *parsed;
  return {};
}

}  // namespace rowpool::io::detail
